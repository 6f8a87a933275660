"""Queues. One exists while a job, a worker or a pause names it."""

from handloom._util.micros import to_datetime
from handloom.admin import indexes, status
from handloom.admin.filters import Selection, storable
from handloom.admin.records import QueueRecord
from handloom.admin.sql import sql
from handloom.admin.twins import OnStore, twins
from handloom.errors import ConfigError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, lifecycle
from handloom.stores.records import STATES


def listing(*, cap: int | None = None) -> Operation[list[QueueRecord]]:
    """Return every queue by name. Counts are exact, unless `cap` says where to stop counting."""
    limit = cap or indexes.UNLIMITED
    now = yield from common.now()
    lanes = yield from common.survey(*STATES)
    workers = yield from status.workers()
    paused = {name for [name] in (yield sql.paused_queues())}
    served = {name for worker in workers for name in worker.queues or ()}
    just_after_now = to_datetime(now + 1)
    records = []
    for name in sorted({lane.queue for lane in lanes} | paused | served):
        own = [lane for lane in lanes if lane.queue == name]
        due = [lane for lane in own if lane.state in status.QUEUED and lane.oldest <= now]
        later = [lane for lane in own if lane.state == "scheduled"]
        running = [lane for lane in own if lane.state == "running"]
        counts = []
        for selection, among in (
            (Selection({"until": just_after_now}), due),
            (Selection({"since": just_after_now}), later),
            (Selection({}), running),
        ):
            counts.append((yield from indexes.of_lanes(selection, among).count(limit)))
        depth, scheduled, busy = counts
        oldest = to_datetime(min(lane.oldest for lane in due)) if due else None
        serving = sum(worker.serves(name) for worker in workers)
        records.append(QueueRecord(name, name in paused, depth, scheduled, busy, oldest, serving))
    return records


def pause(name: str) -> Operation[None]:
    """Stop every worker from claiming this queue's jobs. Those that are running finish."""
    if name == "":
        raise ConfigError("a queue's name cannot be empty")
    yield from lifecycle.pause_queue(storable("a queue's name", name))


def resume(name: str) -> Operation[None]:
    """Let workers claim this queue's jobs again."""
    yield from lifecycle.resume_queue(storable("a queue's name", name))


class Queues(OnStore):
    list, list_sync = twins(listing)
    pause, pause_sync = twins(pause, writes=True)
    resume, resume_sync = twins(resume, writes=True)
