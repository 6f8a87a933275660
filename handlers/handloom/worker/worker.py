"""The worker that `app.worker(...)` returns."""

from __future__ import annotations

from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

from handloom._util.suggestions import did_you_mean
from handloom.errors import ConfigError
from handloom.worker.options import Settings, WorkerOptions
from handloom.worker.pipeline import Pipeline
from handloom.worker.process import on_stop_signals, run_to_the_end
from handloom.worker.shift import GiveUp, Shift

if TYPE_CHECKING:
    from handloom.app import BaseApp
    from handloom.dispatch.bindings import JobBinding


class Worker:
    """Runs an app's jobs. See `WorkerOptions` for what `app.worker(...)` takes."""

    def __init__(self, app: BaseApp, **options: Unpack[WorkerOptions]) -> None:
        self.app = app
        self.settings = Settings(**options)
        self._stopped = False
        self._shifts: set[Shift] = set()

    @cached_property
    def jobs(self) -> list[JobBinding]:
        """The jobs that it serves. Raises `StaleCodeError` if the generated code is out of date."""
        jobs, tags = self.app.registry.jobs(), self.settings.tags
        known = {tag for job in jobs for tag in job.tags}
        for tag in tags:
            if tag not in known:
                raise ConfigError(f"no job has the tag {tag!r}{did_you_mean(tag, known)}")
        return [job for job in jobs if not tags or job.tags.intersection(tags)]

    async def run(self) -> None:
        """Serve until `stop()` is called. Cancelling this hands running jobs back at once."""
        await self.serve(drain=False)

    async def drain(self) -> None:
        """Serve until no job that this worker could run is due, or running on any worker."""
        await self.serve(drain=True)

    def run_sync(self) -> None:
        """Like `run`. On the main thread, SIGTERM and Ctrl-C call `stop()`."""
        with on_stop_signals(self.stop):
            run_to_the_end(self.run())

    def drain_sync(self) -> None:
        run_to_the_end(self.drain())

    def stop(self) -> None:
        """Claim nothing more, and give running jobs the grace period. A second call ends that.

        It returns at once, from any thread or a signal handler. A stopped worker stays stopped.
        """
        grace = 0 if self._stopped else self.settings.grace
        self._stopped = True
        for shift in list(self._shifts):
            shift.stop(grace)

    async def serve(
        self, *, drain: bool, give_up: GiveUp | None = None, replaceable: bool = False
    ) -> None:
        """Run or drain for a caller that owns the process.

        Args:
            give_up: Called when jobs outlast a shutdown. Without it the worker waits for them.
            replaceable: A supervisor would start another process, so shut down as soon as a job
                has ignored its cancellation signal for the grace period.
        """
        jobs = self.jobs
        with closing(await Pipeline.of(self.app, self.settings)) as pipeline:
            shift = Shift(self.app, jobs, pipeline, self.settings, draining=drain)
            self._shifts.add(shift)
            if self._stopped:
                shift.stop()
            try:
                await shift.work(give_up, replaceable=replaceable)
            finally:
                self._shifts.remove(shift)
