"""Writes the progress of running jobs. An attempt's last report goes with its outcome."""

from concurrent.futures import Future
from time import monotonic

from handloom.stores.operations.progress import Report
from handloom.stores.session import Session
from handloom.worker.attempt import RunningAttempt

INTERVAL = 1.0
"""Seconds between writes, each of which has the news of all the worker's jobs."""


class ProgressWriter:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._sent: dict[RunningAttempt, Report] = {}
        self._sent_at = -INTERVAL
        self._writing: Future[None] | None = None

    def check(self, running: list[RunningAttempt]) -> None:
        """Start a write if one is due, and do not wait for it."""
        if monotonic() < self._sent_at + INTERVAL or (self._writing and not self._writing.done()):
            return
        if self._writing and self._writing.exception():  # The claim loop reports the store's ills.
            self._sent, self._writing = {}, None
        latest = {each: each.reported for each in running if each.reported}
        if news := [(x.job, report) for x, report in latest.items() if report != self._sent.get(x)]:
            self._writing, self._sent_at = self._session.save_progress(news), monotonic()
        self._sent = latest
