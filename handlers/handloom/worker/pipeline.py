"""One attempt, from the listeners to the handler and back. Only steps need a store."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from inspect import isawaitable
from time import monotonic
from typing import Self

from handloom.declarations.names import MARK
from handloom.errors import HandloomError
from handloom.jobs.execution import running
from handloom.jobs.middleware import JobListener, JobMiddleware, JobNext
from handloom.jobs.outcome import Outcome, Veto
from handloom.jobs.wiring import Wiring
from handloom.worker import outcomes, scoping
from handloom.worker.attempt import RunningAttempt
from handloom.worker.default_executor import DefaultExecutor
from handloom.worker.host import Host
from handloom.worker.logs import add_job_fields, enable_loggers
from handloom.worker.options import Settings
from handloom.worker.settlements import settlement_of
from handloom.worker.steps import replay
from handloom.worker.task_factory import contain_task_exits
from handloom.worker.threads import JobThreads

log = logging.getLogger("handloom.worker")

LEFTOVER_POLL = 0.1


class Pipeline:
    def __init__(
        self,
        middleware: Sequence[JobMiddleware],
        listeners: Sequence[JobListener],
        refires: int,
        host: Host | None,
    ) -> None:
        self._middleware = middleware
        self._listeners = listeners
        self._max_refires = refires
        self._threads = JobThreads(single_call=not middleware)
        self._executor = DefaultExecutor.of_running_loop()
        self._host = host

    @classmethod
    async def of(cls, wiring: Wiring, settings: Settings, host: Host | None = None) -> Self:
        add_job_fields()
        enable_loggers()
        contain_task_exits()
        wiring.current_observer()  # Found now, it reports on the queues of a worker that is idle.
        listeners = [*await wiring.listeners(), *settings.listeners]
        return cls(await wiring.middleware(), listeners, settings.max_refires, host)

    def close(self) -> None:
        self._threads.close()
        self._executor.close_idle_pools()

    async def run(self, attempt: RunningAttempt) -> Outcome:
        """Make an attempt, in a task of its own with an empty `Context`."""
        running.set(attempt)
        may_be_foreign = attempt.job.contract != attempt.binding.contract or attempt.job.stored
        if may_be_foreign and (problem := attempt.why_unreadable()):
            return Outcome("refused", reason=problem)
        # Other code may have given it steps, though this code has none.
        may_have_steps = attempt.binding.uses_steps or (may_be_foreign and MARK in attempt.job.name)
        if may_have_steps and (problem := await replay.prepare(attempt)):
            return Outcome("refused", reason=problem)
        outcome = await self._tell_before(attempt) if self._listeners else None
        if outcome is None:
            if observer := attempt.wiring.current_observer():
                outcome = await observer.attempt(attempt, partial(self._fire, attempt))
            else:
                outcome = await self._fire(attempt)
        attempt.finish()
        if self._listeners:
            await self._tell_after(attempt, outcome)
        if self._executor.lent or outcome.error is not None:
            await self._outlast_leftovers(attempt, outcome)
        return outcome

    async def tell_of(self, attempt: RunningAttempt, outcome: Outcome) -> None:
        """Report an attempt that ended in another process, in a task as `run` would."""
        running.set(attempt)
        attempt.finish()
        settlement_of(attempt, outcome)  # For the log line.
        if observer := attempt.wiring.current_observer():
            observer.ended(attempt, outcome)
        await self._tell_after(attempt, outcome)

    async def _outlast_leftovers(self, attempt: RunningAttempt, outcome: Outcome) -> None:
        """Hold a job that did not succeed until its threads and programs cannot meet its rerun."""
        calls = self._executor.take_back(attempt)
        if outcome.error is None:
            return
        # Whose a program is cannot be told, so only a job that was cut short answers for them.
        was_cut_short = attempt.interrupted_at or isinstance(outcome.error, TimeoutError)
        host = self._host if was_cut_short else None
        while not all(call.done() for call in calls) or (
            host and host.has_programs_younger_than(monotonic() - attempt.started_at)
        ):
            attempt.outcome = outcome
            attempt.must_stop_since = attempt.must_stop_since or monotonic()
            await asyncio.sleep(LEFTOVER_POLL)

    async def _tell_before(self, attempt: RunningAttempt) -> Outcome | None:
        attempt.cancellable = True
        try:
            for listener in self._listeners:
                answer = listener.before(attempt)
                answer = await answer if isawaitable(answer) else answer
                if isinstance(answer, Veto):
                    return Outcome("skipped", reason=answer.reason)
        except BaseException as error:
            return self.outcome_of(attempt, error)
        finally:
            attempt.cancellable = False
        return None

    async def _tell_after(self, attempt: RunningAttempt, outcome: Outcome) -> None:
        attempt.outcome = outcome
        for listener in self._listeners:
            try:
                if isawaitable(answer := listener.after(attempt, outcome)):
                    await answer
            except BaseException:
                log.exception("%s.after raised for job %s", type(listener).__name__, attempt.job.id)

    async def _fire(self, attempt: RunningAttempt) -> Outcome:
        """Everything inside the timer and the retry boundary."""
        binding = attempt.binding
        policy = binding.policy
        timer = None
        if policy.timeout:
            loop = asyncio.get_running_loop()
            timer = loop.call_later(policy.timeout, attempt.interrupt, "timeout")
            attempt.times_out_at = monotonic() + policy.timeout
        attempt.cancellable = True
        try:
            if attempt.interrupted_at:
                attempt.cancellation.raise_if_set()
            surround = self._surround if self._middleware else None
            if binding.is_async:
                await scoping.run_in_scope(attempt, scoping.ON_LOOP, surround)
            else:
                await scoping.run_sync_job(attempt, self._threads, surround)
            if attempt.suspension:
                attempt.save_data_after(attempt.suspension)
                return attempt.suspension
            if policy.persist_data:
                attempt.save_data(succeeded=True)
        except BaseException as error:
            return self.outcome_of(attempt, error)
        finally:
            attempt.cancellable = False
            if timer:
                timer.cancel()
                attempt.times_out_at = math.inf
        if binding.result and not attempt.returned:
            return Outcome("skipped", reason="the job owes a result, and did not return one")
        return Outcome("succeeded", attempt.result)

    async def _surround(
        self, attempt: RunningAttempt, handle: Callable[[], Awaitable[None]]
    ) -> None:
        """Call `handle` inside the middleware, the first of them outermost."""
        for middleware in reversed(self._middleware):
            handle = partial(middleware.invoke, attempt, _once(handle, middleware))
        await handle()
        if attempt.interrupted_at and not attempt.returned:
            attempt.raise_if_interrupted()

    def outcome_of(self, attempt: RunningAttempt, error: BaseException) -> Outcome:
        outcome = outcomes.outcome_of(attempt, error, self._max_refires)
        if attempt.driver and outcome.kind == "failed":
            attempt.driver.note_failure(error)
        attempt.save_data_after(outcome)
        return outcome


def _once(rest: JobNext, middleware: JobMiddleware) -> JobNext:
    called = False

    def next() -> Awaitable[None]:
        nonlocal called
        if called:
            raise HandloomError(
                f"{type(middleware).__name__} called next() twice; to run a job again, let the "
                "error out and leave it to the retry policy (max_attempts, backoff, Retry)"
            )
        called = True
        return rest()

    return next
