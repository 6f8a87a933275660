"""The worker that `app.worker(...)` returns."""

import asyncio
from contextlib import closing, suppress
from functools import cached_property
from typing import Unpack

from handloom._util.suggestions import did_you_mean
from handloom._util.threads import in_thread
from handloom.dispatch.bindings import JobBinding
from handloom.errors import ConfigError
from handloom.jobs.wiring import Wiring
from handloom.stores.errors import StoreError
from handloom.worker.claim_loop import ClaimLoop
from handloom.worker.host import Host
from handloom.worker.lease_keeper import LeaseKeeper
from handloom.worker.options import Settings, WorkerOptions
from handloom.worker.pipeline import Pipeline
from handloom.worker.run import WorkerRun
from handloom.worker.stop_signals import on_stop_signals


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
        if any(job.uses_steps for job in jobs):
            _ = self._wiring.registry.steps  # Loading them checks them.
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
            asyncio.run(self.run())

    def drain_sync(self) -> None:
        asyncio.run(self.drain())

    def stop(self) -> None:
        """Claim nothing more, and give running jobs the grace period. A second call ends that.

        It returns at once, from any thread or a signal handler. A stopped worker stays stopped.
        """
        grace = 0 if self._stopped else self.settings.grace
        self._stopped = True
        for run in list(self._runs):
            run.stop(grace)

    async def serve(self, *, drain: bool, host: Host | None = None) -> None:
        """Run or drain. Without a `host` to end its process, it waits for a job that is stuck."""
        jobs = self.jobs
        with closing(await Pipeline.of(self._wiring, self.settings, host)) as pipeline:
            run = WorkerRun(self._wiring, jobs, pipeline, self.settings, host, draining=drain)
            self._runs.add(run)
            if self._stopped:
                run.stop()
            try:
                await _work(run)
                if drain and not self._stopped:
                    await run.unreported.tell()
            finally:
                run.unreported.stop()
                self._runs.remove(run)


async def _work(run: WorkerRun) -> None:
    ended = asyncio.wrap_future(in_thread("claims", lambda: _serve(run)))
    if not (run.host and run.host.suspects):
        run.unreported.start()
    try:
        await asyncio.shield(ended)
    except asyncio.CancelledError:
        run.stop()
        run.slots.release_the_unstarted()
        # This wait is not shielded, so a second cancellation leaves the rest to the threads.
        await ended
        raise


def _serve(run: WorkerRun) -> None:
    claim_loop = ClaimLoop(run)
    if host := run.host:
        taken = run.session.take_over(host.suspects).result() if host.suspects else None
        host.report(run.session.id, True)
        if taken is not None:
            claim_loop.run_only(taken)
    lease_keeper = LeaseKeeper(run, claim_loop)
    keeping = in_thread("lease", lease_keeper.run)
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
