"""`app.admin`: the one API under the command line and the dashboard."""

from handloom.admin import actions, changes
from handloom.admin.methods import StoreApi, async_and_sync
from handloom.admin.queues import Queues
from handloom.admin.triggers import TriggerAdmin
from handloom.stores.operations import batches
from handloom.stores.operations.inspecting import (
    activity,
    failures,
    jobs,
    outline,
    status,
    steps,
    summaries,
    waiting,
)
from handloom.stores.operations.inspecting.filters import JobFilter
from handloom.stores.operations.inspecting.records import Attempt, JobRecord, JobSummary

__all__ = ["Admin", "Attempt", "JobFilter", "JobRecord", "JobSummary"]


class Batches(StoreApi):
    get, get_sync = async_and_sync(summaries.get)
    list, list_sync = async_and_sync(summaries.latest)
    search, search_sync = async_and_sync(summaries.search)
    graph, graph_sync = async_and_sync(batches.graph)
    outline, outline_sync = async_and_sync(outline.outline)
    cancel, cancel_sync = async_and_sync(batches.cancel, writes=True)


class Admin(StoreApi):
    """Inspects and repairs what a store holds. It needs none of the application's code."""

    get, get_sync = async_and_sync(jobs.get)
    waiting_for, waiting_for_sync = async_and_sync(waiting.waiting_for)
    steps, steps_sync = async_and_sync(steps.page)
    list, list_sync = async_and_sync(jobs.listing)
    page, page_sync = async_and_sync(jobs.page)
    ids, ids_sync = async_and_sync(jobs.ids)
    counts, counts_sync = async_and_sync(jobs.counts)
    names, names_sync = async_and_sync(jobs.names)

    retry, retry_sync = async_and_sync(changes.retry, writes=True)
    restart, restart_sync = async_and_sync(changes.restart, writes=True)
    run_now, run_now_sync = async_and_sync(changes.run_now, writes=True)
    cancel, cancel_sync = async_and_sync(changes.cancel, writes=True)
    delete, delete_sync = async_and_sync(changes.delete, writes=True)
    change, change_sync = async_and_sync(actions.change, writes=True)

    now, now_sync = async_and_sync(status.now)
    health, health_sync = async_and_sync(status.health)
    workers, workers_sync = async_and_sync(status.workers)
    census, census_sync = async_and_sync(status.census)
    stranded, stranded_sync = async_and_sync(status.stranded)
    abandoned, abandoned_sync = async_and_sync(status.abandoned)
    failures, failures_sync = async_and_sync(failures.groups)
    throughput, throughput_sync = async_and_sync(status.throughput)
    activity, activity_sync = async_and_sync(activity.activity)

    @property
    def queues(self) -> Queues:
        return Queues(self.store)

    @property
    def triggers(self) -> TriggerAdmin:
        return TriggerAdmin(self.store)

    @property
    def batches(self) -> Batches:
        return Batches(self.store)
