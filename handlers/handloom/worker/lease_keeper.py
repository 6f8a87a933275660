"""Renews a worker's lease, and interrupts the jobs that may not go on."""

import logging
from collections.abc import Iterable
from concurrent.futures import Future
from time import monotonic

from handloom.jobs.cancellation import Reason
from handloom.stores.records import Renewal
from handloom.worker.attempt import RunningAttempt
from handloom.worker.notifier import Notifier
from handloom.worker.outcomes import outcome_of_interruption
from handloom.worker.run import GiveUp, WorkerRun
from handloom.worker.settlements import settlement_of

log = logging.getLogger("handloom.worker")

LONGEST_RENEWAL_INTERVAL = 1.0
"""A renewal is also how a worker learns that a job was cancelled."""

TRUSTED_PART = 0.8
"""Of a lease that could not be renewed. The rest is for its jobs to stop in."""

TIMER_SLACK = 0.5
"""A timeout is the event loop's to signal. One that is this late shows that the loop is blocked."""

TICK = 0.1


class LeaseKeeper:
    """Runs on a thread of its own and never waits for the store, so its deadlines always hold."""

    def __init__(self, run: WorkerRun, give_up: GiveUp | None, replaceable: bool) -> None:
        self._run = run
        self._give_up = give_up
        self._replaceable = replaceable
        self._lease = run.settings.lease
        self._interval = min(self._lease / 4, LONGEST_RENEWAL_INTERVAL)
        self._notifier = Notifier()
        self._stopped = False
        self._has_warned = False
        self._renewal: Future[Renewal] | None = None
        self._refusal: BaseException | None = None
        self._asked_about: list[RunningAttempt] = []
        self._asked_at = float("-inf")
        self._renewed_at = monotonic()

    def stop(self) -> None:
        self._stopped = True
        self._notifier.notify()

    def run(self) -> None:
        while not self._stopped:
            running = list(self._run.slots.running)
            self._check_lease(running)
            late = monotonic() - TIMER_SLACK
            _interrupt((each for each in running if each.times_out_at < late), "timeout")
            self._check_shutdown(running)
            self._notifier.wait(min(TICK, self._interval / 2))

    def _check_lease(self, running: list[RunningAttempt]) -> None:
        if self._renewal and self._renewal.done():
            renewal, self._renewal = self._renewal, None
            self._refusal = renewal.exception()
            if self._refusal is None:
                self._apply(renewal.result())
        is_safe = monotonic() < self._renewed_at + self._lease * TRUSTED_PART
        if is_safe != self._run.lease_is_safe:
            self._run.lease_is_safe = is_safe
            self._run.notifier.notify()
            if is_safe:
                log.warning("The lease is renewed")
            else:
                log.warning("The lease could not be renewed: %s", self._refusal or "no answer")
        if not is_safe:
            _interrupt(running, "lease lost")
        if self._renewal is None and monotonic() >= self._asked_at + self._interval:
            self._asked_at, self._asked_about = monotonic(), running
            self._renewal = self._run.session.renew([attempt.job for attempt in running])
            self._renewal.add_done_callback(lambda _: self._notifier.notify())

    def _apply(self, renewal: Renewal) -> None:
        # The new lease began some time after it was asked for, so this errs on the early side.
        self._renewed_at = self._asked_at
        lost, cancelled = set(renewal.lost), set(renewal.cancelled)
        asked_about, self._asked_about = self._asked_about, []
        _interrupt((each for each in asked_about if each.job.id in cancelled), "cancelled")
        _interrupt((each for each in asked_about if each.job.id in lost), "lease lost")

    def _check_shutdown(self, running: list[RunningAttempt]) -> None:
        run, now = self._run, monotonic()
        grace = run.settings.grace
        if self._replaceable:
            stuck = [each for each in running if each.has_ignored_signal_for(max(grace, 1))]
            if stuck and not run.stopping:
                log.warning("%s will not stop, so this process must be replaced", _names(stuck))
            if stuck:
                run.stop(0 if len(stuck) == len(running) else grace)
        if now >= run.grace_ends_at:
            _interrupt(running, "shutdown")
        if not (running and run.overdue):
            return
        if not self._has_warned:
            self._has_warned = True
            action = "ending the process" if self._give_up else "waiting"
            log.warning("%s did not stop when told to; %s", _names(running), action)
        if self._give_up:
            ends = [settlement_of(each, outcome_of_interruption(each, None)) for each in running]
            self._give_up(run.session.id, ends)


def _interrupt(attempts: Iterable[RunningAttempt], reason: Reason) -> None:
    for attempt in attempts:
        attempt.interrupt(reason)


def _names(attempts: list[RunningAttempt]) -> str:
    return ", ".join(f"{attempt.binding.name} {attempt.job.id}" for attempt in attempts)
