"""One run of a worker, from its first claim to its last settlement."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, TypeAlias

import attrs

from handloom.declarations.policy import declared_queues
from handloom.jobs.triggers.ticker import Ticker
from handloom.stores.errors import StoreError
from handloom.stores.records import ServedJob, Settlement, WorkerProfile
from handloom.stores.session import Session
from handloom.worker.bell import Bell
from handloom.worker.courier import Courier
from handloom.worker.keeper import Keeper
from handloom.worker.slots import Slots

if TYPE_CHECKING:
    from handloom.app import BaseApp
    from handloom.dispatch.bindings import JobBinding
    from handloom.worker.options import Settings
    from handloom.worker.pipeline import Pipeline

GiveUp: TypeAlias = Callable[[str, list[Settlement]], None]
"""Ends the process, given its worker's id and what to settle once its threads are gone."""

TIME_TO_OBEY = 1.0
"""Seconds that interrupted jobs get, after the grace period, to unwind and be handed back."""


class Shift:
    """Three parts share it: the slots on the event loop, and two threads.

    The courier moves jobs to and from the store. The keeper minds the lease and the deadlines,
    apart from the courier because that may be waiting on a store that does not answer.
    """

    def __init__(
        self,
        app: BaseApp,
        jobs: Sequence[JobBinding],
        pipeline: Pipeline,
        settings: Settings,
        *,
        draining: bool,
    ) -> None:
        self.app = app
        self.settings = settings
        self.draining = draining
        self.lease_is_safe = True
        self.stopping = False
        self.grace_ends_at = float("inf")
        self.bell = Bell()
        """Wakes the courier."""
        by_name = {name: job for job in jobs for name in job.names}
        self.slots = Slots(app, by_name, pipeline, settings.concurrency, self.bell.ring)
        self.ticker = Ticker(app, jobs)
        # Also those of jobs that it does not serve, or a tag could lift a queue's limit.
        queues = declared_queues(job.policy.queue for job in app.registry.jobs())
        served = [
            ServedJob(j.name, j.contract, attrs.evolve(j.policy, queue=queues[j.policy.queue.name]))
            for j in jobs
        ]
        self.session = Session(
            app.store,
            WorkerProfile(served, settings.queues or None, settings.lease, settings.concurrency),
        )

    @property
    def overdue(self) -> bool:
        return monotonic() > self.grace_ends_at + TIME_TO_OBEY

    def stop(self, grace: float = 0) -> None:
        """Claim no more, and interrupt what still runs after `grace` seconds. Safe anywhere."""
        self.grace_ends_at = min(self.grace_ends_at, monotonic() + grace)
        self.stopping = True
        self.bell.ring()

    async def work(self, give_up: GiveUp | None, *, replaceable: bool) -> None:
        ended = asyncio.wrap_future(
            _in_thread("courier", lambda: self._serve(give_up, replaceable))
        )
        try:
            await asyncio.shield(ended)
        except asyncio.CancelledError:
            self.stop()
            self.slots.release_the_unstarted()
            # Not shielded: a second cancellation leaves the rest to the threads.
            await ended
            raise

    def _serve(self, give_up: GiveUp | None, replaceable: bool) -> None:
        courier, keeper = Courier(self), Keeper(self, give_up, replaceable)
        keeping = _in_thread("keeper", keeper.run)
        unsubscribe = self.app.store.subscribe(courier.notify)
        try:
            courier.run()
        finally:
            unsubscribe()
            keeper.stop()
            keeping.result()
            self._leave()

    def _leave(self) -> None:
        if self.slots.running:  # the loop was closed under them, and a thread may still run
            self.session.abandon()
        else:
            with suppress(StoreError):  # the lease runs out by itself
                self.session.leave().result()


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
