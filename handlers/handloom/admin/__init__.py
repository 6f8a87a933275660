"""`app.admin`: the one API under the command line and the dashboard."""

from __future__ import annotations

from typing import TYPE_CHECKING

from handloom.admin import changes, jobs, status
from handloom.admin.batches import Batches
from handloom.admin.filters import JobFilter
from handloom.admin.queues import Queues
from handloom.admin.records import Attempt, JobRecord, JobSummary
from handloom.admin.twins import OnStore, twins

if TYPE_CHECKING:
    from handloom.admin.triggers import TriggerAdmin

__all__ = ["Admin", "Attempt", "JobFilter", "JobRecord", "JobSummary"]


class Admin(OnStore):
    """Reads and mends what a store holds. It needs none of the application's code."""

    get, get_sync = twins(jobs.get)
    list, list_sync = twins(jobs.listing)
    page, page_sync = twins(jobs.page)
    ids, ids_sync = twins(jobs.ids)
    counts, counts_sync = twins(jobs.counts)
    names, names_sync = twins(jobs.names)

    retry, retry_sync = twins(changes.retry, writes=True)
    run_now, run_now_sync = twins(changes.run_now, writes=True)
    cancel, cancel_sync = twins(changes.cancel, writes=True)
    delete, delete_sync = twins(changes.delete, writes=True)

    now, now_sync = twins(status.now)
    health, health_sync = twins(status.health)
    workers, workers_sync = twins(status.workers)
    stranded, stranded_sync = twins(status.stranded)
    failures, failures_sync = twins(status.failures)
    throughput, throughput_sync = twins(status.throughput)

    @property
    def queues(self) -> Queues:
        return Queues(self.store)

    @property
    def triggers(self) -> TriggerAdmin:
        from handloom.admin.triggers import TriggerAdmin

        return TriggerAdmin(self.store)

    @property
    def batches(self) -> Batches:
        return Batches(self.store)
