"""A lifespan that closes the app, and can run a worker."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from handloom.app import BaseApp
from handloom.stores.operations import common
from handloom.worker.options import WorkerOptions

log = logging.getLogger("handloom.worker")


def lifespan(
    app: BaseApp, *, worker: bool | WorkerOptions = False
) -> Callable[..., AbstractAsyncContextManager[None]]:
    """Return a lifespan for a framework, which closes the app at shutdown.

    Args:
        worker: Also run jobs in this process, with these options for `app.worker()`. At shutdown
            they get its grace period. Under a test's `Harness` none is started. Default: off.
    """

    @asynccontextmanager
    async def run(_application: object = None) -> AsyncIterator[None]:
        async with app:
            if worker is False or app._wiring.storage.clock is not None:
                yield
            else:
                async with _working(app, {} if worker is True else worker):
                    yield

    return run


@asynccontextmanager
async def _working(app: BaseApp, options: WorkerOptions) -> AsyncIterator[None]:
    worker = app.worker(**options)
    # Stale code or a wrong store should stop the start-up, not leave a server with no worker.
    _ = worker.jobs, await app._wiring.middleware(), await app._wiring.listeners()
    await app._wiring.storage.store.read(common.now)

    async def work() -> None:
        try:
            await worker.run()
        except Exception:
            log.exception("The worker has stopped, and this process runs no more jobs")
            raise

    working = asyncio.create_task(work(), name="handloom-worker")
    try:
        yield
    finally:
        worker.stop()
        await working
