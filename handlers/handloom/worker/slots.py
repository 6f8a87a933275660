"""The event loop's part of a worker: a task for each claimed job, as slots come free."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Mapping
from contextvars import Context
from functools import partial
from time import monotonic

from handloom.dispatch.bindings import JobBinding
from handloom.jobs.outcome import Outcome
from handloom.jobs.wiring import Wiring
from handloom.stores.records import ClaimedJob, Settlement, successes
from handloom.worker.attempt import RunningAttempt
from handloom.worker.pipeline import Pipeline
from handloom.worker.settlements import settlement_of


class Slots:
    """Takes jobs from `waiting` and leaves their ends in `succeeded` and `settlements`.

    Other threads fill and empty those three, which need no lock as they are deques.
    """

    def __init__(
        self,
        wiring: Wiring,
        bindings: Mapping[str, JobBinding],
        pipeline: Pipeline,
        size: int,
        on_room: Callable[[], None],
        may_start: Callable[[ClaimedJob], bool],
    ) -> None:
        self.loop = asyncio.get_running_loop()
        self.size = size
        self.waiting: deque[ClaimedJob] = deque()
        self.running: set[RunningAttempt] = set()
        self.succeeded: deque[ClaimedJob] = deque()
        """Successes that leave nothing else to store."""
        self.settlements: deque[Settlement] = deque()
        self.busy_time = 0.0
        """Seconds that finished attempts have spent in slots, in all."""
        self.low_water = 0
        """`on_room` is called when a job ends and no more than this many are waiting."""
        self.started = 0
        self.most_starts = math.inf
        self.on_last_start: Callable[[], None] = on_room
        self._may_start = may_start
        self._wiring = wiring
        self._bindings = bindings
        self._pipeline = pipeline
        self._on_room = on_room
        self._owner = asyncio.current_task()

    def fill(self) -> None:
        while self.waiting and len(self.running) < self.size and self.started < self.most_starts:
            try:
                job = self.waiting.popleft()
            except IndexError:  # handed back in this very moment
                return
            self._start(self._attempt_at(job))
            self.started += 1
            if self.started == self.most_starts:
                self.on_last_start()

    def start_all(self, jobs: list[ClaimedJob]) -> None:
        for job in jobs:
            self._start(self._attempt_at(job))

    def _attempt_at(self, job: ClaimedJob) -> RunningAttempt:
        return RunningAttempt(self._wiring, self._bindings[job.name], job)

    def _start(self, attempt: RunningAttempt) -> None:
        attempt.started_at = monotonic()
        # A task of its own, and not one per slot: libraries keep state by `current_task()`.
        attempt.task = asyncio.Task(
            self._work(attempt), loop=self.loop, name=attempt.job.id, context=Context()
        )
        self.running.add(attempt)

    async def _work(self, attempt: RunningAttempt) -> None:
        try:
            # A refire goes on with a start that has been counted, however long ago.
            job = attempt.job
            if job.counted_start and not attempt.refire_count and not self._may_start(job):
                outcome = Outcome("released")
            else:
                outcome = await self._pipeline.run(attempt)
        except BaseException as error:  # from an observer, or a hook in a foreign job's decoding
            outcome = self._pipeline.outcome_of(attempt, error)
        self._end(attempt, outcome)

    def _end(self, attempt: RunningAttempt, outcome: Outcome) -> None:
        attempt.task = None
        self.running.remove(attempt)
        self.busy_time += monotonic() - attempt.started_at
        if outcome.kind == "refired":
            self._start(attempt.refired())
            return
        if outcome.kind != "succeeded":
            if isinstance(outcome.error, asyncio.CancelledError) and self._loop_is_closing(attempt):
                outcome = Outcome("released", reason="shutdown")
            self.settlements.append(settlement_of(attempt, outcome))
        elif attempt.stored_result or attempt.effects or attempt.follow_ups:
            self.settlements.append(settlement_of(attempt, outcome))
        else:
            self.succeeded.append(attempt.job)
        self.fill()
        if len(self.waiting) <= self.low_water:
            self._on_room()

    def ended(self) -> list[Settlement]:
        """Return the ends that the claim loop has not collected."""
        return [*self.settlements.copy(), *successes(self.succeeded.copy())]

    def _loop_is_closing(self, attempt: RunningAttempt) -> bool:
        """`asyncio.run` ends by cancelling all tasks at once, which is no job's failure."""
        return bool(self._owner and self._owner.cancelling() and not attempt.interrupted_at)

    def release_the_unstarted(self) -> None:
        """Account for tasks that were cancelled before their first step, and so never run."""

        def release(attempt: RunningAttempt, _: object) -> None:
            if attempt in self.running:
                self._end(attempt, Outcome("released"))

        for attempt in self.running:
            if attempt.task:
                attempt.task.add_done_callback(partial(release, attempt))
