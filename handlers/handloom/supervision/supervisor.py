"""Keeps worker processes running, and clears up after those that die."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import closing
from functools import partial
from multiprocessing import connection

from handloom._util.text import inert
from handloom._util.threads import in_thread
from handloom.stores.errors import StoreError
from handloom.stores.records import ClaimedJob, WorkerProfile
from handloom.stores.session import Session
from handloom.stores.store import Store
from handloom.supervision.child import Child
from handloom.supervision.messages import ChildConfig, EndedAttempt
from handloom.supervision.programs import reap_orphans
from handloom.supervision.supervised import Main
from handloom.worker.options import Settings
from handloom.worker.quarantine import split_off_group
from handloom.worker.run import TIME_TO_OBEY
from handloom.worker.stop_signals import on_stop_signals

log = logging.getLogger("handloom.worker")

POLL_INTERVAL = 0.1
"""How soon the supervisor notices a message, a stop or a change of source."""

RESTART_INTERVAL = 0.5
"""The least time between two rounds of starts, so that a crash loop leaves the CPU alone."""

LEAST_SILENCE = 3.0
"""However short the lease, a busy machine can keep a healthy process quiet for a while."""

TIME_TO_EXIT = 2.0
"""Seconds past a stop's last deadline for a process to exit, and as many to settle its jobs."""

ISOLATED_AT_ONCE = 2
"""Processes for suspects. With two, a long job holds up no search, and both halves run at once."""

TIME_TO_REPLACE = 60.0
"""Seconds for which a worker counts as healthy while it has too few processes."""


class Supervisor:
    """Runs `main`, which must be picklable, in several processes."""

    def __init__(self, main: Main, processes: int, config: ChildConfig, settings: Settings) -> None:
        self.store_url: str | None = None
        """Known once a process has loaded the app."""
        self.on_attempts: Callable[[list[EndedAttempt]], None] = lambda _: None
        """Hears, on any thread, of attempts that have ended."""
        self._main = main
        self._processes = self._wanted = processes
        self._config = config
        self._settings = settings
        self._children: list[Child] = []
        self._suspects: list[ClaimedJob] = []
        self._settling: list[Future[None]] = []
        self._signals = 0
        self._status = 0
        self._start_at = 0.0
        self._complete_at = time.monotonic()
        self._fault: str | None = "starting"
        """Stands until enough processes are serving again."""
        self._longest_silence = max(settings.lease, LEAST_SILENCE)

    def why_unhealthy(self) -> str | None:
        is_short = time.monotonic() - self._complete_at > TIME_TO_REPLACE and not self._signals
        return self._fault or ("too few processes are serving" if is_short else None)

    def run(self, changes: Iterator[object] | None = None) -> int:
        """Supervise until told to stop or no process is wanted, and return an exit status.

        With `changes`, start afresh whenever that yields a true value, and outlast any failure.
        """
        with on_stop_signals(self._note_signal):
            try:
                while not self._signals and (changes or self._wanted or self._children):
                    if changes and next(changes):
                        log.info("Source changed; restarting")
                        self._end_all()
                        self.store_url, self._wanted, self._status = None, self._processes, 0
                    elif self._status and not changes:
                        break
                    self._start_the_missing()
                    self._watch()
                    self._check_health()
                if self._signals:
                    log.info("Stopping")
            finally:
                self._end_all()
                wait(self._settling, TIME_TO_EXIT)
        return 0 if changes else self._status

    def _note_signal(self) -> None:
        self._signals += 1

    def _claiming(self) -> list[Child]:
        return [c for c in self._children if not (c.retiring or c.config.suspects)]

    def _check_health(self) -> None:
        serving = [child for child in self._children if child.worker_id and not child.finished]
        if any(not child.healthy for child in serving):
            self._fault = "the claim loop is stuck"
        elif any(child.silence() > self._longest_silence / 2 for child in serving):
            self._fault = "a process does not respond"
        elif sum(child.healthy for child in self._claiming()) >= self._wanted:
            self._fault, self._complete_at = None, time.monotonic()

    def _start_the_missing(self) -> None:
        claiming = self._claiming()
        # What is wrong with the app or the store is said once, by a process that starts alone.
        is_first = self.store_url is None
        missing = (min(self._wanted, 1) if is_first else self._wanted) - len(claiming)
        if missing > 0 and time.monotonic() >= self._start_at:
            self._start_at = time.monotonic() + (0 if is_first else RESTART_INTERVAL)
            for _ in range(missing):
                self._start(self._config._replace(announces=is_first))
        isolated = sum(bool(child.config.suspects) for child in self._children)
        if self._suspects and isolated < ISOLATED_AT_ONCE:
            group, self._suspects = split_off_group(self._suspects, self._settings.concurrency)
            self._start(self._config._replace(suspects=group, drain=False))

    def _start(self, config: ChildConfig) -> None:
        self._children.append(Child(self._main, config, self.on_attempts))

    def _watch(self) -> None:
        """Wait a moment, and then act on what has become of each process."""
        if not self._children:  # On Windows, a wait for nothing returns at once.
            time.sleep(POLL_INTERVAL)
        elif connection.wait([child.process.sentinel for child in self._children], POLL_INTERVAL):
            time.sleep(POLL_INTERVAL / 10)  # A process closes its files a little before it ends.
        reap_orphans([child.process.pid for child in self._children])
        for child in list(self._children):
            self.store_url = self.store_url or child.store_url
            while child.suspects:
                self._suspects += child.suspects.popleft()
            if child.finished or child.refusal:  # A thread or a clean-up may keep it from exiting.
                child.kill_within(self._settings.grace + TIME_TO_EXIT)
            if not child.process.is_alive():
                self._children.remove(child)
                self._clear_up_after(child)
            elif child.ends is not None:
                child.kill()
            elif time.monotonic() > child.kill_at:
                log.warning("Process %s did not exit in time; killing it", child.process.pid)
                child.kill()
            elif child.silence() > self._longest_silence and not child.finished:
                # Its jobs are about to run elsewhere.
                log.warning("Process %s does not respond; killing it", child.process.pid)
                child.kill()

    def _clear_up_after(self, child: Child) -> None:
        child.close()
        self.store_url = self.store_url or child.store_url
        if child.finished:
            if self._config.drain and not (child.retiring or child.config.suspects):
                self._wanted -= 1
        elif child.refusal:
            self._wanted, self._status = 0, child.refusal
        elif child.ends is None and (child.store_url or not self._signals):
            pid, status = child.process.pid, child.process.exitcode
            log.warning("Process %s ended with status %s", pid, status)
            if self.store_url is None:
                self._wanted, self._status = 0, 1
        if child.worker_id is None:  # It took none of them over.
            self._suspects += child.config.suspects
        elif child.store_url and not child.finished:
            self._settling = [each for each in self._settling if not each.done()]
            self._settling.append(in_thread("settle", partial(_settle, child, child.store_url)))

    def _end_all(self) -> None:
        self._stop_all(at_once=False)
        hurried = False
        while self._children:
            if self._signals > 1 and not hurried:
                hurried = True
                self._stop_all(at_once=True)
            self._watch()
        self._suspects = []  # The processes that had claimed them have handed them back.

    def _stop_all(self, *, at_once: bool) -> None:
        for child in self._children:
            child.stop(at_once=at_once)
            grace = 0 if at_once else self._settings.grace
            child.kill_within(grace + TIME_TO_OBEY + TIME_TO_EXIT)


def _settle(child: Child, store_url: str) -> None:
    """Record what became of a dead process's jobs, so that they need not wait out its lease."""
    try:
        with closing(Store(store_url, migrate=False)) as store:
            session = Session(store, WorkerProfile(()), id=child.worker_id)
            # A refusal names the contract of the code that made it. These are just handed back.
            if ends := [each for each in child.ends or () if each.verdict != "refused"]:
                session.exchange([], ends, 0).result()
            session.leave(crashed=child.ends is None).result()
    except Exception as error:
        problem, is_ours = inert(str(error)), not isinstance(error, StoreError)
        log.warning("Its jobs go back when its lease ends: %s", problem, exc_info=is_ours)
