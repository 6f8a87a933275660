"""One run of a worker, from its first claim to its last settlement."""

import logging
import math
import os
from collections.abc import Sequence
from functools import partial
from time import monotonic

import attrs

from handloom.declarations.policy import declared_queues
from handloom.dispatch.bindings import JobBinding
from handloom.jobs.wiring import Wiring
from handloom.stores.records import ServedJob, WorkerProfile
from handloom.stores.session import Session
from handloom.worker.host import Host
from handloom.worker.late_starts import may_start
from handloom.worker.notifier import Notifier
from handloom.worker.options import Settings
from handloom.worker.pipeline import Pipeline
from handloom.worker.slots import Slots
from handloom.worker.ticker import Ticker
from handloom.worker.unreported import UnreportedEndings

log = logging.getLogger("handloom.worker")

TIME_TO_OBEY = 1.0
"""Seconds that interrupted jobs get, after the grace period, to unwind and be handed back."""


class WorkerRun:
    """What its three parts share: the slots on the event loop, and two threads.

    The claim loop moves jobs to and from the store. The lease keeper watches the lease and the
    deadlines. They run apart, because the claim loop may be waiting on a store that is silent.
    """

    def __init__(
        self,
        wiring: Wiring,
        jobs: Sequence[JobBinding],
        pipeline: Pipeline,
        settings: Settings,
        host: Host | None,
        *,
        draining: bool,
    ) -> None:
        self.storage = wiring.storage
        self.settings = settings
        self.host = host
        self.draining = draining
        self.is_making_progress = True
        self.lease_is_safe = True
        self.stopping = False
        self.grace_ends_at = float("inf")
        self.notifier = Notifier()
        """Wakes the claim loop."""
        self.ticker = Ticker(wiring, jobs)
        queues = declared_queues(job.policy.queue for job in wiring.registry.jobs())
        served = [
            ServedJob(j.name, j.contract, attrs.evolve(j.policy, queue=queues[j.policy.queue.name]))
            for j in jobs
        ]
        profile = WorkerProfile(
            served,
            settings.queues or None,
            settings.lease,
            settings.concurrency,
            list(queues.values()),
        )
        self.session = Session(wiring.storage.store, profile)
        by_name = {name: job for job in jobs for name in job.stored_names}
        self.unreported = UnreportedEndings(wiring, by_name, self.session, pipeline)
        on_time = partial(may_start, self.session, by_name)
        self.slots = Slots(
            wiring, by_name, pipeline, settings.concurrency, self.notifier.notify, on_time
        )
        if host and host.max_jobs:
            self.slots.most_starts = host.max_jobs
            self.slots.on_last_start = partial(self.retire, "it has reached --max-jobs")

    @property
    def overdue(self) -> bool:
        return monotonic() > self.grace_ends_at + TIME_TO_OBEY

    def retire(self, why: str) -> None:
        """Have another process take the new work, and let the running jobs take their time."""
        if self.host and not self.stopping:
            log.info("Process %d is being replaced: %s", os.getpid(), why)
            self.host.ask_for_replacement()
            self.stop(math.inf)

    def stop(self, grace: float = 0) -> None:
        """Claim no more, and interrupt what still runs after `grace` seconds. Safe anywhere."""
        self.grace_ends_at = min(self.grace_ends_at, monotonic() + grace)
        self.stopping = True
        self.notifier.notify()
