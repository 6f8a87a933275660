"""The worker that `app.worker(...)` returns."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import cached_property
from typing import Unpack

from handloom._util.suggestions import did_you_mean
from handloom.dispatch.bindings import JobBinding
from handloom.errors import ConfigError
from handloom.jobs.wiring import Wiring
from handloom.stores.errors import StoreError
from handloom.worker.claim_loop import ClaimLoop
from handloom.worker.lease_keeper import LeaseKeeper
from handloom.worker.options import Settings, WorkerOptions
from handloom.worker.pipeline import Pipeline
from handloom.worker.process import on_stop_signals, run_to_the_end
from handloom.worker.run import GiveUp, WorkerRun


class Worker:
    """Runs an app's jobs. See `WorkerOptions` for what `app.worker(...)` takes."""

    def __init__(self, wiring: Wiring, **options: Unpack[WorkerOptions]) -> None:
        self._wiring = wiring
        self.settings = Settings(**options)
        self._stopped = False
        self._runs: set[WorkerRun] = set()

    @cached_property
    def jobs(self) -> list[JobBinding]:
        """The jobs that it serves. Raises `StaleCodeError` if the generated code is out of date."""
        jobs, tags = self._wiring.registry.jobs(), self.settings.tags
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
        for run in list(self._runs):
            run.stop(grace)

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
        with closing(await Pipeline.of(self._wiring, self.settings)) as pipeline:
            run = WorkerRun(self._wiring, jobs, pipeline, self.settings, draining=drain)
            self._runs.add(run)
            if self._stopped:
                run.stop()
            try:
                await _work(run, give_up, replaceable)
            finally:
                self._runs.remove(run)


async def _work(run: WorkerRun, give_up: GiveUp | None, replaceable: bool) -> None:
    ended = asyncio.wrap_future(_in_thread("claims", lambda: _serve(run, give_up, replaceable)))
    try:
        await asyncio.shield(ended)
    except asyncio.CancelledError:
        run.stop()
        run.slots.release_the_unstarted()
        # This wait is not shielded, so a second cancellation leaves the rest to the threads.
        await ended
        raise


def _serve(run: WorkerRun, give_up: GiveUp | None, replaceable: bool) -> None:
    claim_loop, lease_keeper = ClaimLoop(run), LeaseKeeper(run, give_up, replaceable)
    keeping = _in_thread("lease", lease_keeper.run)
    unsubscribe = run.session.subscribe(claim_loop.notify)
    try:
        claim_loop.run()
    finally:
        unsubscribe()
        lease_keeper.stop()
        keeping.result()
        if run.slots.running:  # The loop was closed under them, and a thread may still run.
            run.session.abandon()
        else:
            with suppress(StoreError):  # The lease runs out by itself.
                run.session.leave().result()


def _in_thread(role: str, function: Callable[[], None]) -> Future[None]:
    """Unlike an executor's, this thread does not hold up the interpreter's exit."""
    ended: Future[None] = Future()
    ended.set_running_or_notify_cancel()

    def run() -> None:
        try:
            function()
        except BaseException as error:
            ended.set_exception(error)
        else:
            ended.set_result(None)

    threading.Thread(target=run, name=f"handloom-{role}", daemon=True).start()
    return ended
