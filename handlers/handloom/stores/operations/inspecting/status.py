"""How the whole system is doing: its workers, its queues and its throughput."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import msgspec

from handloom._util.durations import Duration, to_seconds
from handloom._util.micros import micros, to_datetime
from handloom.declarations.names import unmarked
from handloom.errors import ConfigError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common
from handloom.stores.operations.inspecting import indexes
from handloom.stores.operations.inspecting.indexes import UNLIMITED, completed, sql
from handloom.stores.operations.inspecting.jobs import ABANDONED
from handloom.stores.operations.inspecting.records import (
    Census,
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


def census() -> Operation[Census]:
    """Return the exact `counts`, `queues` and `stranded` together, from one pass over the index."""
    lanes = yield from _count_lanes(STATES, None)
    live = yield from workers()
    counts = {state: sum(e.size for e in lanes if e.lane.state == state) for state in STATES}
    return Census(counts, (yield from _queues(lanes, live, None)), _stranded(lanes, live, None))


def queues(*, cap: int | None = None) -> Operation[list[QueueRecord]]:
    """Return every queue by name. Counts are exact, unless `cap` says where to stop counting."""
    lanes = yield from _count_lanes((*QUEUED, "running"), cap)
    return (yield from _queues(lanes, (yield from workers()), cap))


def stranded(*, cap: int | None = None) -> Operation[list[StrandedJobs]]:
    """Return the queued jobs that no live worker can run, by name and queue."""
    return _stranded((yield from _count_lanes(QUEUED, cap)), (yield from workers()), cap)


class _Counted(NamedTuple):
    lane: common.Lane
    due: int
    later: int

    @property
    def size(self) -> int:
        return self.due + self.later


def _count_lanes(states: Collection[State], cap: int | None) -> Operation[list[_Counted]]:
    """Return every lane, but count only those in these states."""
    lanes = yield from common.survey(*STATES)
    edges = (-UNLIMITED, (yield from common.now()), UNLIMITED)
    found = yield from indexes.tally([lane for lane in lanes if lane.state in states], edges, cap)
    return [_Counted(lane, *(found.get(lane, {}).get(n, 0) for n in (0, 1))) for lane in lanes]


def _queues(
    lanes: list[_Counted], live: list[WorkerRecord], cap: int | None
) -> Operation[list[QueueRecord]]:
    paused = {name for [name] in (yield sql.paused_queues())}
    served = {name for worker in live for name in worker.queues or ()}
    records = []
    for name in sorted({each.lane.queue for each in lanes} | paused | served):
        own = [each for each in lanes if each.lane.queue == name]
        due = [each for each in own if each.lane.state in QUEUED and each.due]
        counts = (
            sum(each.due for each in due),
            sum(each.later for each in own if each.lane.state == "scheduled"),
            sum(each.size for each in own if each.lane.state == "running"),
        )
        depth, scheduled, busy = (min(count, cap or count) for count in counts)
        oldest = to_datetime(min(each.lane.oldest for each in due)) if due else None
        serving = sum(worker.serves(name) for worker in live)
        records.append(QueueRecord(name, name in paused, depth, scheduled, busy, oldest, serving))
    return records


def _stranded(
    lanes: list[_Counted], live: list[WorkerRecord], cap: int | None
) -> list[StrandedJobs]:
    stuck: dict[tuple[str, str, bool], list[_Counted]] = defaultdict(list)
    for each in lanes:
        lane = each.lane._replace(name=unmarked(each.lane.name))
        served = any(lane.name in worker.jobs and worker.serves(lane.queue) for worker in live)
        refused = bool(common.refused_by(lane.lane))
        if lane.state in QUEUED and (refused or not served):
            stuck[lane.name, lane.queue, refused].append(each)
    found = []
    for key, own in sorted(stuck.items()):
        count = min(sum(each.size for each in own), cap or UNLIMITED)
        oldest = to_datetime(min(each.lane.oldest for each in own))
        found.append(StrandedJobs(*key, count, count == cap, oldest))
    return found


def abandoned() -> Operation[int]:
    """Count the running jobs whose worker's lease has run out."""
    [[count]] = yield completed(sql.abandoned, where=ABANDONED)()
    return int(count)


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
    lanes = yield from common.survey(*QUEUED)
    # The jobs behind one that waits for a retry are no more late than that one is.
    ages = [lane.age for lane in lanes if not lane.paused and lane.lane != common.IN_LINE]
    return Health(len((yield from workers())), max([0, *ages]) / micros(1))
