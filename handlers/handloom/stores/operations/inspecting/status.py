"""How the whole system is doing: workers, throughput, failures and what is stuck."""

from collections import Counter, defaultdict
from datetime import datetime

import msgspec

from handloom._util.durations import Duration, to_seconds
from handloom._util.micros import micros, to_datetime
from handloom.errors import ConfigError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common
from handloom.stores.operations.inspecting import indexes
from handloom.stores.operations.inspecting.filters import Selection
from handloom.stores.operations.inspecting.indexes import completed, sql
from handloom.stores.operations.inspecting.records import (
    FailureGroup,
    Health,
    QueueRecord,
    StrandedJobs,
    Throughput,
    WorkerRecord,
)
from handloom.stores.records import STATES, State

QUEUED: tuple[State, ...] = ("pending", "scheduled")
"""Due jobs may be in either: one becomes pending only once a worker that serves it has looked."""

_MINUTE = micros(60)
_MESSAGES_SAMPLED = 20


def now() -> Operation[datetime]:
    """Return the store's time, by which jobs fall due."""
    return to_datetime((yield from common.now()))


def workers() -> Operation[list[WorkerRecord]]:
    """Return the workers whose lease has not run out."""
    decode = msgspec.json.decode
    return [
        WorkerRecord(
            id_, host, pid, slots, decode(names), decode(queues or "null"), *map(to_datetime, times)
        )
        for id_, host, pid, slots, names, queues, *times in (yield sql.workers())
    ]


def queues(*, cap: int | None = None) -> Operation[list[QueueRecord]]:
    """Return every queue by name. Counts are exact, unless `cap` says where to stop counting."""
    limit = cap or indexes.UNLIMITED
    now = yield from common.now()
    lanes = yield from common.survey(*STATES)
    live = yield from workers()
    paused = {name for [name] in (yield sql.paused_queues())}
    served = {name for worker in live for name in worker.queues or ()}
    just_after_now = to_datetime(now + 1)
    records = []
    for name in sorted({lane.queue for lane in lanes} | paused | served):
        own = [lane for lane in lanes if lane.queue == name]
        due = [lane for lane in own if lane.state in QUEUED and lane.oldest <= now]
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
        serving = sum(worker.serves(name) for worker in live)
        records.append(QueueRecord(name, name in paused, depth, scheduled, busy, oldest, serving))
    return records


def stranded(*, cap: int | None = None) -> Operation[list[StrandedJobs]]:
    """Return the queued jobs that no live worker can run, by name and queue."""
    live = yield from workers()
    stuck: dict[tuple[str, str, bool], list[common.Lane]] = defaultdict(list)
    for lane in (yield from common.survey(*QUEUED)):
        served = any(lane.name in each.jobs and each.serves(lane.queue) for each in live)
        refused = bool(common.refused_by(lane.lane))
        if refused or not served:
            stuck[lane.name, lane.queue, refused].append(lane)
    limit = indexes.share(cap, len(stuck)) if cap else indexes.UNLIMITED
    found = []
    for key, lanes in sorted(stuck.items()):
        count = yield from indexes.of_lanes(Selection({}), lanes).count(limit)
        oldest = to_datetime(min(lane.oldest for lane in lanes))
        found.append(StrandedJobs(*key, count, count == limit, oldest))
    return found


def abandoned() -> Operation[int]:
    """Count the running jobs whose worker's lease has run out."""
    [[count]] = yield sql.abandoned()
    return int(count)


def failures(*, cap: int | None = None) -> Operation[list[FailureGroup]]:
    """Group the failed jobs by name and type of error, the latest failure first."""
    kinds = []
    for name in {lane.name for lane in (yield from common.survey("failed"))}:
        kinds += [(name, error_type) for [error_type] in (yield sql.error_types(name=name))]
    limit = indexes.share(cap, len(kinds)) if cap else indexes.UNLIMITED
    groups = []
    for name, error_type in kinds:
        if group := (yield from _failure_group(name, error_type, limit)):
            groups.append(group)
    return sorted(groups, key=lambda group: (group.last_failed_at, group.name), reverse=True)


def _failure_group(name: str, error_type: str, limit: int) -> Operation[FailureGroup | None]:
    index = indexes.of_errors(Selection({"error_type": error_type}), [name])
    count = yield from index.count(limit)
    keys = yield from index.keys(_MESSAGES_SAMPLED, None, oldest_first=False)
    query = completed(sql.jobs, columns="moment, id, error", where="true")
    latest = sorted((yield query(ids=[key.id for key in keys])), reverse=True)
    if not latest:
        return None  # They were all retried or deleted a moment ago.
    errors = Counter(error for _, _, error in latest if error)
    messages = [text for text, _ in errors.most_common()]
    moment, job_id, _ = latest[0]
    return FailureGroup(
        name, error_type, count, count == limit, messages, to_datetime(moment), job_id
    )


def throughput(*, period: Duration = "1h", step: Duration = "1m") -> Operation[list[Throughput]]:
    """Return how many attempts ended in each `step` of the last `period`, oldest first."""
    width, length = micros(to_seconds(step)), micros(to_seconds(period))
    if not width or width % _MINUTE or not 1 <= length // width <= 1440:
        raise ConfigError("step must be whole minutes, and period from 1 to 1440 steps")
    steps = length // width
    start = ((yield from common.now()) // width - steps + 1) * width
    sums = {step: counts for step, *counts in (yield sql.throughput(start=start, step=width))}
    return [
        Throughput(to_datetime(start + each * width), *sums.get(each, (0, 0, 0)))
        for each in range(steps)
    ]


def health() -> Operation[Health]:
    """Reach the store and report on it. This counts no jobs, so a probe may call it often."""
    ages = [lane.age for lane in (yield from common.survey(*QUEUED)) if not lane.paused]
    return Health(len((yield from workers())), max([0, *ages]) / micros(1))
