"""An execution as the worker sees it: its work inside the scope, and how it is interrupted."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

import attrs

from handloom.declarations.signals import Unschedule
from handloom.dispatch import envelope
from handloom.dispatch.bindings import JobBinding
from handloom.dispatch.scope import ScopeState
from handloom.errors import MissingContextError, PayloadError
from handloom.jobs.cancellation import JobInterrupted, Reason
from handloom.jobs.data.injection import inject
from handloom.jobs.execution import Execution
from handloom.jobs.limits import stored_text
from handloom.jobs.outcome import Outcome
from handloom.jobs.triggers.definitions import unschedule
from handloom.jobs.wiring import Wiring
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import progress
from handloom.stores.records import ClaimedJob, Wait

log = logging.getLogger("handloom.worker")


class Driver(Protocol):
    """Runs the handler of a job with steps, and gives the attempt its result or `suspension`."""

    async def drive(self, handler: Awaitable[object], blocking: bool) -> None: ...

    def note_failure(self, error: BaseException | None) -> None:
        """Hear that the job has failed for good."""


@attrs.define(eq=False, repr=False, init=False)
class RunningAttempt(Execution):
    wiring: Wiring = attrs.field(kw_only=True)
    task: asyncio.Task[None] | None = None
    started_at: float = 0.0
    times_out_at: float = math.inf
    interrupted_at: float | None = None
    """When the cancellation signal was set, on the monotonic clock."""
    must_stop_since: float | None = None
    """Since when it has had to stop for certain, with the threads and programs that it started."""
    cancellable: bool = False
    """Whether an interruption may cancel the task: not while a thread works for it."""
    returned: bool = False
    """Whether the handler ran to its end, which a middleware may prevent."""
    committed: bool = False
    """Whether its scope has closed without an error."""
    outcome: Outcome | None = None
    """Set only if the attempt has to wait for something once its outcome is known."""
    result: object = None
    stored_result: str | None = None
    effects: tuple[Callable[[], Operation[object]], ...] = ()
    """What the transaction that settles the attempt must also do."""
    driver: Driver | None = None
    suspension: Outcome | None = None
    """Why the handler was unwound before its end, with no failure."""
    wait: Wait | None = None
    is_wanted_back: bool = False
    """Whether the worker is stopping, so that a job with steps should begin no further one."""
    overdue_step: Callable[[], Outcome] | None = None
    """How the attempt ends if `times_out_at` is that of a sync step, and not the job's own."""
    _snapshots: envelope.Snapshots | None = None

    def __init__(self, wiring: Wiring, binding: JobBinding, job: ClaimedJob) -> None:
        self.__attrs_init__(wiring.storage, binding, job, wiring=wiring)

    def refired(self) -> RunningAttempt:
        """Return the same attempt with nothing left of this run of it."""
        again = RunningAttempt(self.wiring, self.binding, self.job)
        again.refire_count, again.reported = self.refire_count + 1, self.reported
        if self.binding.policy.persist_data == "always":  # its changes count even after a failure
            again._shared["data"] = self.attempt_data
        return again

    def why_unreadable(self) -> str | None:
        """Say what today's code cannot read in a job that was written under another contract."""
        job, binding = self.job, self.binding
        configured = job.stored if job.stored and job.stored.input else None
        try:
            if job.contract != binding.contract:
                self.snapshots()
                if job.payload is not None and binding.payload is None:
                    return "it has a payload, and this code takes none"
                if job.payload is not None:
                    self.request()
                elif binding.payload and not (configured or job.trigger_name):
                    return "it has no payload, and this code needs one"
            if configured and configured.contract != binding.contract:
                self.request()
        except (PayloadError, MissingContextError) as error:
            return str(error)
        return None

    def snapshots(self) -> envelope.Snapshots:
        if self._snapshots is None:
            self._snapshots = envelope.read(self.binding, self.job.context)
        return self._snapshots

    def open_scope(self) -> ScopeState:
        scope = self._scope = self.wiring.new_scope()
        scope.execution = self
        scope.activate()
        return scope

    def prepare(self) -> object:
        """Return the request, with the job's data made ready for its constructor."""
        if self.interrupted_at:
            self.cancellation.raise_if_set()
        request, binding = self.request(), self.binding
        if binding.data_fields or binding.policy.on_mismatch:
            self.injected = inject(binding, self.data)
        return request

    def keep(self, result: object) -> None:
        """Take the handler's result. This can fail, so it comes before the scope commits."""
        if self.interrupted_at:
            self.raise_if_interrupted()
        if serializer := self.binding.result:
            limit = self.storage.max_job_bytes
            self.stored_result = stored_text(serializer, result, "result", limit)
        self.result, self.returned = result, True

    def unschedule(self, signal: Unschedule) -> None:
        if effect := unschedule(self.binding, self.job.trigger_name, signal.all_triggers):
            self.effects += (effect,)

    def check_data(self) -> None:
        """Fail now, before the scope commits, if the job's data could not be saved after it."""
        if self.binding.policy.persist_data:
            self.attempt_data.save(succeeded=True)

    def save_data(self, *, succeeded: bool) -> None:
        if effect := self.attempt_data.save(succeeded):
            self.effects += (effect,)

    def save_data_after(self, outcome: Outcome) -> None:
        """Keep what `persist_data` asks for, where a failure to do so cannot change the outcome."""
        if self.binding.policy.persist_data:
            try:
                self.save_data(succeeded=outcome.succeeded)
            except Exception as problem:
                log.error("The data of job %s was not saved: %s", self.job.id, problem)

    def finish(self) -> None:
        """Close the attempt, and break its cycles so that it is freed without a collection."""
        self.finished, self.driver = True, None
        if self.reported:
            self.effects += (partial(progress.save, [(self.job, self.reported)]),)
        if self._scope is not None:
            self._scope.execution = self._scope.public = None
            self._scope = None

    def interrupt(self, reason: Reason, *, for_certain: bool = True) -> None:
        """Set the cancellation signal and cancel the task. Any thread may call this."""
        if for_certain and self.must_stop_since is None:
            self.must_stop_since = time.monotonic()
        if self.interrupted_at is None:
            self.cancellation.set(reason)
            self.interrupted_at = time.monotonic()
            if task := self.task:
                with suppress(RuntimeError):  # the loop has closed
                    task.get_loop().call_soon_threadsafe(self._cancel_task)

    def was_told_to_stop(self) -> bool:
        """Whether what it raises may be its answer to the cancellation signal."""
        return bool(self.interrupted_at) and not self._is_unaware_of_lost_lease()

    def _is_unaware_of_lost_lease(self) -> bool:
        signal = self.cancellation
        return signal.reason == "lease lost" and not signal.noticed

    def withdraw_lost_lease(self) -> None:
        """Let the job go on as if nothing had happened, if it has seen nothing."""
        if self._is_unaware_of_lost_lease() and self.cancellation.withdraw():
            self.interrupted_at = self.must_stop_since = None

    def _cancel_task(self) -> None:
        # Work that is done may commit, or it would have to be done again.
        is_spared = self.returned and self.cancellation.reason in ("shutdown", "lease lost")
        if self.cancellable and self.task and self.interrupted_at and not is_spared:
            self.cancellation.noticed = True
            self.task.cancel()

    def raise_if_interrupted(self) -> None:
        """Refuse a normal return as proof of work, where it may be an answer to the signal.

        A job that never saw a shutdown or a lost lease has done all its work, and need not repeat.
        """
        signal = self.cancellation
        if signal.noticed or signal.reason in ("cancelled", "timeout"):
            raise JobInterrupted(signal.reason)
