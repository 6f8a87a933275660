"""One try of one step: in a scope of its own, and then into the journal."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from time import monotonic

from msgspec.structs import replace

from handloom._util.micros import micros
from handloom.declarations.signals import Snooze
from handloom.dispatch import envelope
from handloom.dispatch.bindings import StepBinding
from handloom.dispatch.scope import ScopeState
from handloom.jobs.cancellation import JobInterrupted
from handloom.jobs.limits import stored_text
from handloom.jobs.outcome import Outcome
from handloom.jobs.steps import CALLS, IN_STEP, StepRun
from handloom.stores.operations import steps
from handloom.stores.operations.steps import StepRecord
from handloom.worker.attempt import RunningAttempt
from handloom.worker.exceptions import members, unwrapped
from handloom.worker.failures import describe, log_line_of_attempt
from handloom.worker.outcomes import retry_delay
from handloom.worker.steps.journal import Journal

log = logging.getLogger("handloom.worker")

TIME_TO_RETURN = 2.0
"""Seconds past its timeout after which a sync step is treated as a job that will not stop."""


class Try:
    """Run it in a copy of the context, so that the job sees nothing that a replay would not."""

    def __init__(
        self, attempt: RunningAttempt, journal: Journal, step: StepBinding, call: StepRecord
    ) -> None:
        self._attempt = attempt
        self._journal = journal
        self._step = step
        self._call = call
        self._number = call.attempts + 1
        self._blocking = not step.is_async
        self._is_written = False
        self._request: object = None
        self._result: object = None

    async def run(self) -> StepRecord:
        """Return the call's record as it is now stored. Raises if the job is interrupted."""
        attempt, step = self._attempt, self._step
        CALLS.set(None)
        IN_STEP.set(step.name)
        observer = attempt.wiring.observer
        error = None
        try:
            with observer.step(attempt, step.name, self._number) if observer else nullcontext():
                record = await self._in_scope()
        except asyncio.CancelledError:
            raise
        except BaseException as raised:
            if attempt.was_told_to_stop():
                raise JobInterrupted(attempt.cancellation.reason) from raised
            record = self._after(error := unwrapped(raised))
        if attempt.step_runs is not None:
            ran = (step.name, attempt.job.id, self._number, self._request, self._result, error)
            attempt.step_runs.append(StepRun(*ran))
        write = self._journal.confirm if self._is_written else self._journal.write
        return await write(record, self._blocking)

    async def _in_scope(self) -> StepRecord:
        attempt = self._attempt
        scope = attempt.wiring.new_scope()
        scope.execution = attempt
        scope.activate()
        try:
            record = self._success(await self._in_time(scope))
            if scope.connection is not None:
                self._is_written = await self._journal.write_within(
                    scope.connection, record, self._blocking
                )
        except BaseException as error:
            await self._close(scope, unwrapped(error))
            raise
        await self._close(scope, None)
        return record

    async def _in_time(self, scope: ScopeState) -> object:
        limit = self._step.policy.timeout
        if limit is None:
            return await self._handle(scope)
        late = TimeoutError(f"{self._step.name} timed out after {limit:g}s")
        if self._blocking:
            with self._watched(limit, late):
                return await self._handle(scope)
        try:
            async with asyncio.timeout(limit) as timer:
                result = await self._handle(scope)
        except TimeoutError as error:
            if timer.expired():
                raise late from error.__cause__  # Its traceback shows where the step was.
            raise
        if timer.expired():  # It caught the cancellation, and may have stopped half way.
            raise late
        return result

    @contextmanager
    def _watched(self, limit: float, late: TimeoutError) -> Iterator[None]:
        """A thread cannot be stopped. So fail a late try, and interrupt the job if it hangs."""
        attempt, due_at = self._attempt, monotonic() + limit
        own = attempt.times_out_at
        if due_at + TIME_TO_RETURN < own:
            attempt.times_out_at = due_at + TIME_TO_RETURN
            attempt.overdue_step = cache(partial(self._abandon, late))
        try:
            yield
        finally:
            if not attempt.interrupted_at:
                attempt.times_out_at, attempt.overdue_step = own, None
        if monotonic() > due_at:
            raise late

    def _abandon(self, late: TimeoutError) -> Outcome:
        """Spend the step's try and not the job's attempt. The next run goes on from its record."""
        self._attempt.effects += (partial(steps.write, self._attempt.job, self._after(late)),)
        return Outcome("suspended", error=late)

    async def _handle(self, scope: ScopeState) -> object:
        step, attempt = self._step, self._attempt
        if attempt.job.context:
            # Read anew, so that no step sees what another did to a snapshot.
            snapshots = envelope.read(attempt.binding, attempt.job.context)
            if self._blocking:
                envelope.restore_sync(snapshots, scope)
            else:
                await envelope.restore(snapshots, scope)
        if step.payload:
            self._request = step.payload.loads(self._call.request or "null", "request")
        return await step.call(scope, self._request)

    async def _close(self, scope: ScopeState, error: BaseException | None) -> None:
        if self._blocking:
            scope.close_sync(error)
        else:
            await scope.close(error)

    def _success(self, result: object) -> StepRecord:
        attempt, serializer = self._attempt, self._step.result
        if attempt.interrupted_at and attempt.cancellation.noticed:  # It may have stopped half way.
            raise JobInterrupted(attempt.cancellation.reason)
        limit = attempt.storage.max_job_bytes
        text = stored_text(serializer, result, "result", limit) if serializer else None
        self._result = result
        return replace(
            self._call,
            state="succeeded",
            attempts=self._number,
            finished_at=self._journal.now(),
            wakes_at=None,
            result=text,
            error_type=None,
            error=None,
            traceback=None,
        )

    def _after(self, error: BaseException) -> StepRecord:
        """Return the record of a call that is to be tried again, or has failed."""
        now, policy = self._journal.now(), self._step.policy
        if isinstance(error, Snooze):
            return replace(self._call, wakes_at=now + micros(error.after))
        delay = retry_delay(policy, self._number, error, members(error))
        kind, message, traceback = failure = describe(error)
        line = log_line_of_attempt(failure, self._number, policy.max_attempts, delay)
        job = self._attempt.binding.name, self._attempt.job.id
        log.warning("The step %s of %s %s %s", self._step.name, *job, line)
        record = replace(
            self._call, attempts=self._number, error_type=kind, error=message, traceback=traceback
        )
        if delay is None:
            return replace(record, state="failed", finished_at=now, wakes_at=None)
        return replace(record, wakes_at=now + micros(delay))
