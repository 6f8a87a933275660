"""One run of a job's handler against its journal."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from handloom._util.blocking import finish, in_event_loop
from handloom._util.micros import micros
from handloom.dispatch.bindings import StepBinding
from handloom.errors import ScopeError
from handloom.jobs.limits import stored_text
from handloom.jobs.outcome import Outcome
from handloom.jobs.steps import CALLS, ReplayError, StepFailed, Suspended
from handloom.stores.operations import steps
from handloom.stores.operations.steps import Kind, StepRecord
from handloom.stores.records import Wait
from handloom.worker.attempt import RunningAttempt
from handloom.worker.exceptions import members
from handloom.worker.steps.journal import Journal
from handloom.worker.steps.matching import Matcher
from handloom.worker.steps.readability import why_record_is_unreadable
from handloom.worker.steps.tasks import JobTask
from handloom.worker.steps.trying import Try
from handloom.worker.steps.waits import Waits

_CALLS_A_TURN = 500
"""A long replay lets other jobs use the event loop this often: every few milliseconds."""


async def prepare(attempt: RunningAttempt) -> str | None:
    """Give an attempt its driver, or else say what this code would misread in the job's records."""
    journal = Journal(attempt)
    problem = await journal.load()
    if problem is None and attempt.binding.uses_steps:
        attempt.driver = Replay(attempt, journal)
    return problem


class _Failure(NamedTuple):
    """A call that raised its recorded failure."""

    caller: JobTask
    calls: int
    """How many calls the job had made by then."""
    record: StepRecord
    error: Exception


class Replay:
    def __init__(self, attempt: RunningAttempt, journal: Journal) -> None:
        self._attempt = attempt
        self._journal = journal
        registry = attempt.wiring.registry
        self._steps = registry.steps
        own = (attempt.binding.handler.__module__, registry.manifest.package)
        self.packages = {module.partition(".")[0] for module in own}
        self._root = JobTask(self)
        self.tasks = {self._root.path: self._root}
        self._matcher = Matcher(journal.records, self._steps, self.tasks)
        self._waits = Waits(journal, self.tasks, self._suspend)
        self._tries: set[asyncio.Task[StepRecord]] = set()
        self._failures: list[_Failure] = []
        self._calls = 0
        self._mismatch: ReplayError | None = None
        self._is_over = self._cancelled_root = False

    async def drive(self, handler: Awaitable[object], blocking: bool) -> None:
        attempt = self._attempt
        self._root.task = None if blocking else asyncio.current_task()
        token = CALLS.set(self._root)
        try:
            result = await handler
        except BaseException as error:
            is_unwinding = all(isinstance(each, asyncio.CancelledError) for each in members(error))
            if not (self._mismatch or (attempt.suspension and is_unwinding)):
                raise
        finally:
            CALLS.reset(token)
            await self._wind_down()
        if self._mismatch:
            raise self._mismatch
        if not attempt.suspension:
            if mismatch := self._matcher.left_over():
                raise mismatch
            attempt.keep(result)

    async def _wind_down(self) -> None:
        """Let the steps that other tasks have begun finish, so that they need not run again."""
        self._is_over = True
        self._waits.close()
        self._matcher.close()
        root, self._root.task = self._root.task, None
        if root and self._cancelled_root:
            root.uncancel()
        if self._tries:
            ending = asyncio.gather(*self._tries, return_exceptions=True)
            if root and root.cancelling():
                for each in self._tries:
                    if not each.cancelling():
                        each.cancel()
            await ending

    def note_failure(self, error: BaseException | None) -> None:
        """Mark where a retry resumes: at the failures that the job raised, or never got past."""
        causes = {id(each) for each in _causes(error)}
        resumed = [
            each.record
            for each in self._failures
            if id(each.error) in causes
            or all(task.last_call <= each.calls for task in each.caller.lineage())
        ]
        self._attempt.effects += (partial(steps.resume_at, self._attempt.job.id, resumed),)

    async def step(self, caller: JobTask, name: str, request: object, blocking: bool) -> Any:
        step, limit = self._steps[name], self._attempt.storage.max_job_bytes
        with self._calling(caller):
            text = stored_text(step.payload, request, "request", limit) if step.payload else None
            record, is_new = await self._record(caller, "step", name, text, blocking)
            if record.state == "waiting":
                record.request, record.contract = text, step.contract
            while record.state == "waiting":
                if record.wakes_at is not None:
                    await self._waits.until(caller, record.wakes_at, None, blocking)
                    self._check_running()
                if self._attempt.is_wanted_back:
                    await self._waits.until(caller, None, None, blocking)
                with caller.held_up():
                    record = await self._try(step, record)
            self._matcher.advance(caller, record)
            if not (blocking or is_new or self._calls % _CALLS_A_TURN):
                await asyncio.sleep(0)
        if record.state == "failed":
            failed = StepFailed(name, record.error_type or "", record.error or "", record.attempts)
            failed.add_note(record.traceback or "")
            raise self._failure(caller, record, failed)
        return step.result.loads(record.result or "null", "result") if step.result else None

    async def _try(self, step: StepBinding, call: StepRecord) -> StepRecord:
        trying = Try(self._attempt, self._journal, step, call).run()
        if not step.is_async:
            return copy_context().run(finish, trying)
        # A task of its own, since libraries keep state such as a session by `current_task()`.
        task = asyncio.Task(trying, name=f"{self._attempt.job.id} {step.name}")
        self._tries.add(task)
        try:
            return await task
        finally:
            self._tries.discard(task)

    async def sleep(self, caller: JobTask, seconds: float, blocking: bool) -> None:
        with self._calling(caller):
            record, is_new = await self._record(caller, "sleep", "", _text(seconds), blocking)
            if is_new:
                record.wakes_at = record.started_at + micros(seconds)
                record = await self._journal.write(record, blocking)
            await self._waits.until(caller, record.wakes_at, None, blocking)
            self._matcher.advance(caller, record)

    async def receive(
        self, caller: JobTask, inbox: str, seconds: float | None, blocking: bool
    ) -> Any:
        binding = self._attempt.binding
        if inbox not in binding.inboxes:
            raise ScopeError(f"{binding.name} has no inbox for {inbox}; inject one into the job")
        with self._calling(caller):
            record, is_new = await self._record(caller, "receive", inbox, _text(seconds), blocking)
            if is_new and seconds is not None:
                record.wakes_at = record.started_at + micros(seconds)
            while record.state == "waiting":
                record = await self._journal.receive(record, blocking)
                if record.state == "waiting":
                    await self._waits.until(caller, record.wakes_at, inbox, blocking)
                elif problem := why_record_is_unreadable(binding, record):
                    self._leave(Outcome("refused", reason=problem))
                self._check_running()
            self._matcher.advance(caller, record)
        if record.state == "failed":
            waited = ((record.wakes_at or 0) - record.started_at) / 1e6
            raise self._failure(caller, record, TimeoutError(f"no {inbox} came in {waited:g}s"))
        return binding.inboxes[inbox].loads(record.result or "null", "message")

    @contextmanager
    def _calling(self, caller: JobTask) -> Iterator[None]:
        self._check_running()
        caller.last_call = self._calls = self._calls + 1
        waits = self._waits
        waits.active += 1
        try:
            yield
        finally:
            waits.active -= 1
            waits.active_at = caller.seen_at = monotonic()

    def _check_running(self) -> None:
        """Begin nothing more once the job is on its way out, whatever it has caught."""
        if self._mismatch:
            raise self._mismatch
        if self._is_over or self._attempt.suspension:
            raise Suspended
        if self._attempt.interrupted_at:
            self._attempt.cancellation.raise_if_set()

    async def _record(
        self, caller: JobTask, kind: Kind, name: str, request: str | None, blocking: bool
    ) -> tuple[StepRecord, bool]:
        """Return the call's record, and whether that is a new one."""
        try:
            record = await self._matcher.match(caller, (kind, name), request, blocking)
        except ReplayError as mismatch:
            self._mismatch = mismatch
            raise
        self._check_running()
        if record and not record.resumes_here:
            return record, False
        place = self._matcher.place_for(caller, (kind, name))
        record = self._journal.begin(place, kind, name, record)
        record.request = request
        return record, True

    def _failure(self, caller: JobTask, record: StepRecord, error: Exception) -> Exception:
        self._failures.append(_Failure(caller, self._calls, record, error))
        return error

    def _suspend(self, wait: Wait) -> None:
        now = self._journal.now()
        if self._attempt.is_wanted_back:  # Another worker carries on at once.
            wait = Wait((), now)
        self._attempt.wait = wait
        delay = max((wait.wakes_at or now) - now, 0) / 1e6
        # With an error, the worker outlasts the threads that the job has left running.
        self._leave(Outcome("suspended", error=Suspended(), delay=delay))

    def _leave(self, outcome: Outcome) -> None:
        self._attempt.suspension = outcome
        root = self._root.task
        if root and in_event_loop() and root is not asyncio.current_task():
            self._cancelled_root = root.cancel()


def _text(seconds: float | None) -> str | None:
    return None if seconds is None else repr(float(seconds))


def _causes(error: BaseException | None) -> list[BaseException]:
    """Return an exception with all that it holds or was raised from."""
    found: dict[int, BaseException] = {}
    unseen = [error]
    while unseen:
        if (each := unseen.pop()) is not None and id(each) not in found:
            found[id(each)] = each
            unseen += [each.__cause__, each.__context__, *members(each)]
    return list(found.values())
