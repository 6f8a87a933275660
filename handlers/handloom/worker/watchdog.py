"""Holds jobs to their deadlines, and has the process replaced or ended when nothing else helps."""

import logging
import math
from contextlib import suppress
from time import monotonic

from handloom._util.silence import Silence
from handloom.jobs.outcome import Outcome
from handloom.stores.records import Settlement
from handloom.worker.attempt import RunningAttempt
from handloom.worker.claim_loop import ClaimLoop
from handloom.worker.host import Host
from handloom.worker.outcomes import outcome_of_interruption
from handloom.worker.run import TIME_TO_OBEY, WorkerRun
from handloom.worker.settlements import settlement_of

log = logging.getLogger("handloom.worker")

TIMER_SLACK = 0.5
"""A timeout is the event loop's to signal. One that is this late shows that the loop is blocked."""

TIME_TO_UNWIND = 2.0
"""Seconds that a job may run on past its timeout. For other reasons, it has the grace period."""

LONGEST_GAP = 0.25
"""Seconds between two checks. Any more shows that the whole process was paused."""


class Watchdog:
    """Is called from the lease keeper's thread, which neither a job nor the store can hold up."""

    def __init__(self, run: WorkerRun, claim_loop: ClaimLoop) -> None:
        self._run = run
        self._claim_loop = claim_loop
        self._patience = max(run.settings.grace, TIME_TO_OBEY)
        self._named: set[RunningAttempt] = set()
        self._loop_silence = Silence(LONGEST_GAP)

    def check(self, running: list[RunningAttempt]) -> None:
        run, now = self._run, monotonic()
        self._loop_silence.look()
        for attempt in running:
            if attempt.times_out_at < now - TIMER_SLACK:
                attempt.interrupt("timeout")
            attempt.is_wanted_back = run.grace_ends_at < math.inf
            if now >= run.grace_ends_at:
                attempt.interrupt("shutdown")
        stuck = running if run.overdue else [each for each in running if self._is_stuck(each, now)]
        if unnamed := [each for each in stuck if each not in self._named]:
            action = "its process will be ended" if run.host else "waiting for it"
            for each in unnamed:
                log.warning("%s %s will not stop; %s", each.binding.name, each.job.id, action)
        self._named = set(stuck)
        if run.host:
            self._check_process(run.host, running, stuck)

    def _is_stuck(self, attempt: RunningAttempt, now: float) -> bool:
        if attempt.must_stop_since is None:
            return False
        patience = self._patience
        if attempt.times_out_at < now or attempt.cancellation.reason == "timeout":
            patience = min(patience, TIME_TO_UNWIND)
        return now - attempt.must_stop_since > patience

    def _check_process(
        self, host: Host, running: list[RunningAttempt], stuck: list[RunningAttempt]
    ) -> None:
        run = self._run
        host.report(run.session.id, run.is_making_progress)
        if not run.is_making_progress:
            run.retire("its claim loop is stuck")
            run.stop()
            if run.overdue:
                self._give_up(host, running)
        # A process that is too large from its start must still get some work done.
        elif run.slots.started and not run.stopping and host.is_too_large():
            run.retire("it has passed --max-memory")
        if not stuck:
            self._loop_silence.end()
            return
        run.retire("a job will not stop")
        # Every other job has ended, and the store has its outcome.
        if run.overdue or len(stuck) == len(running) == self._claim_loop.count_unsettled():
            self._give_up(host, running)
        with suppress(RuntimeError):  # The loop has closed.
            run.slots.loop.call_soon_threadsafe(self._loop_silence.end)
        # No other job can end while the stuck one blocks the loop.
        if self._loop_silence.seconds > min(self._patience, TIME_TO_UNWIND):
            run.stop()

    def _give_up(self, host: Host, running: list[RunningAttempt]) -> None:
        # By claim, since a job may end, or its end be collected, while these are read.
        ends = {(end.job.id, end.job.token): end for end in self._claim_loop.unsettled_ends()}
        unended = [each for each in running if (each.job.id, each.job.token) not in ends]
        host.give_up([*ends.values(), *map(_end_of, unended)])


def _end_of(attempt: RunningAttempt) -> Settlement:
    """Settle an attempt that its process will not live to finish."""
    if attempt.outcome and attempt.outcome.kind != "refired":
        return settlement_of(attempt, attempt.outcome)
    if attempt.committed and attempt.returned:
        outcome = Outcome("succeeded")
    else:
        outcome = outcome_of_interruption(attempt, None)
    attempt.save_data_after(outcome)
    return settlement_of(attempt, outcome, unreported=True)
