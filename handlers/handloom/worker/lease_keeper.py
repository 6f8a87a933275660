"""Renews a worker's lease, and interrupts the jobs that it no longer covers."""

import logging
from collections import Counter
from concurrent.futures import Future
from time import monotonic

from handloom.stores.records import Renewal
from handloom.worker.attempt import RunningAttempt
from handloom.worker.claim_loop import ClaimLoop
from handloom.worker.notifier import Notifier
from handloom.worker.progress import ProgressWriter
from handloom.worker.run import WorkerRun
from handloom.worker.watchdog import Watchdog

log = logging.getLogger("handloom.worker")

LONGEST_RENEWAL_INTERVAL = 1.0
"""A renewal is also how a worker learns that a job was cancelled."""

TRUSTED_PART = 0.8
"""Of a lease that could not be renewed. The rest is for its jobs to stop in."""

LEAST_STALL = 30.0
"""Seconds without progress, and at least a lease, after which the claim loop counts as stuck.

It is time enough for a call to meet its deadline and be made again on a new connection.
"""

TICK, IDLE_TICK = 0.1, 0.5
"""Seconds between checks. With no job to watch, more would only add up in a crowd of workers."""


class LeaseKeeper:
    """Runs on a thread of its own and never waits for the store, so its deadlines always hold.

    A worker that cannot renew does not know whether the store is down or only out of its reach,
    with its jobs about to run elsewhere. So it tells them to stop. But it keeps whatever they
    finish, and takes the signal back from those that never saw it if the lease proves to have held.
    """

    def __init__(self, run: WorkerRun, claim_loop: ClaimLoop) -> None:
        self._run = run
        self._claim_loop = claim_loop
        self._watchdog = Watchdog(run, claim_loop)
        self._progress = ProgressWriter(run.session)
        self._lease = run.settings.lease
        self._interval = min(self._lease / 4, LONGEST_RENEWAL_INTERVAL)
        self._notifier = Notifier()
        self._stopped = False
        self._renewal: Future[Renewal] | None = None
        self._refusal: BaseException | None = None
        self._asked_about: list[RunningAttempt] = []
        self._asked_at = float("-inf")
        self._renewed_at = self._store_was_away_at = monotonic()

    def stop(self) -> None:
        self._stopped = True
        self._notifier.notify()

    def run(self) -> None:
        try:
            self._keep()
        except Exception:
            # With no lease and no deadlines, its jobs would go on beside their reruns.
            log.exception("The lease can no longer be kept, so the worker stops")
            self._run.stop()
            for attempt in list(self._run.slots.running):
                attempt.interrupt("shutdown")
            if self._run.host:
                self._run.host.give_up(self._claim_loop.unsettled_ends())
            raise

    def _keep(self) -> None:
        while not self._stopped:
            running = list(self._run.slots.running)
            self._check_progress()
            self._check_lease(running)
            self._watchdog.check(running)
            self._progress.check(running)
            self._notifier.wait(min(TICK if running else IDLE_TICK, self._interval / 2))

    def _is_safe(self) -> bool:
        return monotonic() < self._renewed_at + self._lease * TRUSTED_PART

    def _check_progress(self) -> None:
        """Only time in which the store answers renewals counts against the claim loop."""
        now = monotonic()
        if self._refusal or (self._renewal and now - self._asked_at > self._interval):
            self._store_was_away_at = now
        stalled = now - max(self._claim_loop.progressed_at, self._store_was_away_at)
        is_stuck = stalled > max(self._lease, LEAST_STALL)
        if is_stuck and self._run.is_making_progress:
            log.error("The claim loop has been stuck for %.0fs; giving up its jobs", stalled)
        self._run.is_making_progress = not is_stuck

    def _check_lease(self, running: list[RunningAttempt]) -> None:
        if self._renewal and self._renewal.done():
            renewal, self._renewal = self._renewal, None
            self._refusal = renewal.exception()
            if self._refusal is None:
                self._apply(renewal.result())
        is_safe = self._is_safe()
        if is_safe != self._run.lease_is_safe:
            self._run.lease_is_safe = is_safe
            self._run.notifier.notify()
            if is_safe:
                log.warning("The lease is renewed")
            else:
                log.warning("The lease could not be renewed: %s", self._refusal or "no answer")
        if not is_safe:
            for attempt in running:
                attempt.interrupt("lease lost", for_certain=False)
        is_due = self._renewal is None and monotonic() >= self._asked_at + self._interval
        # A supervisor ends a stuck process and then records its outcomes, which needs the lease.
        if is_due and (self._run.is_making_progress or self._run.host):
            self._asked_at, self._asked_about = monotonic(), running
            self._renewal = self._run.session.renew([attempt.job for attempt in running])
            self._renewal.add_done_callback(lambda _: self._notifier.notify())

    def _apply(self, renewal: Renewal) -> None:
        # The new lease began some time after it was asked for, so this errs on the early side.
        self._renewed_at = self._asked_at
        lost, cancelled = Counter(renewal.lost), set(renewal.cancelled)
        asked_about, self._asked_about = self._asked_about, []
        # A job that was lost may have been claimed here again, and then has a later token too.
        for attempt in sorted(asked_about, key=lambda each: each.job.token):
            if lost.get(attempt.job.id):
                lost[attempt.job.id] -= 1
                attempt.interrupt("lease lost")
                continue
            if attempt.interrupted_at and self._is_safe():
                attempt.withdraw_lost_lease()
            if attempt.job.id in cancelled:
                attempt.interrupt("cancelled")
