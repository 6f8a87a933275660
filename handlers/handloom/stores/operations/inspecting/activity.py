"""How queues and jobs have fared over time, worked out from the jobs that are stored.

Nothing is recorded for this, so it costs enqueueing and draining nothing, and it covers times when
no worker ran. The index tells how many jobs finished when, and when the unfinished ones fell due.
When a finished job fell due and started is in its row, so of a large lane only a sample is read.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from datetime import datetime
from itertools import accumulate, pairwise
from typing import NamedTuple

from msgspec import Struct

from handloom._util.durations import Duration, to_seconds
from handloom._util.micros import micros, to_datetime
from handloom.declarations.names import unmarked
from handloom.errors import ConfigError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common
from handloom.stores.operations.inspecting.indexes import UNLIMITED, share, sql, tally
from handloom.stores.records import FINISHED, State

STEPS = 60

SAMPLE = 4000
"""The most rows that are read of one lane, for the last minutes and again for the rest."""

_RATE_WINDOWS = (10, 60, 300)
"""A queue's rates come from the longest of these windows, in seconds, with a steady pace."""
_IN_BACKLOG: tuple[State, ...] = ("scheduled", "pending", "running")
_OUT_OF_BACKLOG: tuple[State, ...] = ("succeeded", "failed", "cancelled")
_SECOND = micros(1)


class QueueStep(Struct, frozen=True):
    end: datetime
    backlog: int
    """Jobs that were due or running at the end of the step."""
    arrived: int
    """Jobs that fell due. One that was retried counts when its latest attempt did."""
    finished: int


class QueueActivity(Struct, frozen=True):
    name: str
    steps: list[QueueStep]
    arrival_rate: float
    """Jobs a second, over the last five minutes, or as few as ten seconds after a change."""
    finish_rate: float
    seconds_left: float | None
    """Until the backlog is gone at these rates, or `None` if it is not shrinking."""
    estimated: bool
    """Arrivals and earlier backlogs come from a sample. The rest is always exact."""


class Percentiles(Struct, frozen=True):
    p50: float
    p95: float


class JobActivity(Struct, frozen=True):
    name: str
    succeeded: int
    failed: int
    rate: float
    """Jobs a second that succeeded or failed, over the whole period."""
    failure_share: float
    wait: Percentiles | None
    """Seconds from falling due to starting, in each job's last attempt."""
    run: Percentiles | None
    estimated: bool
    """The percentiles come from a sample."""


class Activity(Struct, frozen=True):
    queues: list[QueueActivity]
    jobs: list[JobActivity]
    """The busiest first."""


class _Lane(NamedTuple):
    """A lane's jobs in some stretches. Stretch `n` runs from after edge `n - 1` to edge `n`."""

    lane: common.Lane
    stretches: dict[int, int]
    timings: list[tuple[int, int | None, int]]
    """When finished jobs fell due, started and finished."""
    is_sampled: bool

    @property
    def size(self) -> int:
        return sum(self.stretches.values())


def activity(*, period: Duration = "1h") -> Operation[Activity]:
    """Return each queue's course over the last `period`, in 60 steps, and each job's figures."""
    step = micros(to_seconds(period)) // STEPS
    if step * STEPS < micros(max(_RATE_WINDOWS)):
        raise ConfigError(f"period should be five minutes or more, found {period!r}")
    now = yield from common.now()
    ends = [now - step * back for back in range(STEPS, -1, -1)]
    edges = sorted({*ends, *(now - micros(window) for window in _RATE_WINDOWS)})
    queues, names = defaultdict(list), defaultdict(list)
    for each in (yield from _read_lanes(edges)):
        queues[each.lane.queue].append(each)
        if each.lane.state in ("succeeded", "failed"):
            names[unmarked(each.lane.name)].append(each)
    jobs = [_job(name, lanes, step * STEPS / _SECOND) for name, lanes in sorted(names.items())]
    return Activity(
        [_queue(name, lanes, edges, ends) for name, lanes in sorted(queues.items())],
        sorted(jobs, key=lambda job: -job.rate),
    )


def _read_lanes(edges: list[int]) -> Operation[list[_Lane]]:
    # The last minutes get a sample of their own, since the rates rest on them.
    recent = edges.index(edges[-1] - micros(max(_RATE_WINDOWS)))
    unfinished = yield from common.survey(*_IN_BACKLOG)
    finished = yield from common.survey(*_OUT_OF_BACKLOG)
    return [
        *(yield from _read(unfinished, [-UNLIMITED, *edges], 0)),
        *(yield from _read(finished, edges[: recent + 1], 1)),
        *(yield from _read(finished, edges[recent:], recent + 1)),
    ]


def _read(lanes: list[common.Lane], edges: list[int], first: int) -> Operation[list[_Lane]]:
    """Read the stretches between these edges, and number them from `first`."""
    found, tallies = [], (yield from tally(lanes, edges))
    for lane, counts in tallies.items():
        timings, zeros = [], ""
        if lane.state in FINISHED:
            while sum(counts.values()) > share(SAMPLE, len(tallies)) * 16 ** len(zeros):
                zeros += "0"
            bounds = {"low": edges[0], "high": edges[-1], "ending": f"%{zeros}"}
            timings = yield sql.timings(**lane._asdict(), **bounds)
        stretches = {first + number: jobs for number, jobs in counts.items()}
        found.append(_Lane(lane, stretches, timings, bool(zeros)))
    return found


def _queue(name: str, lanes: list[_Lane], edges: list[int], ends: list[int]) -> QueueActivity:
    changes, finishes = [0.0] * len(edges), [0] * len(edges)
    for each in lanes:
        for stretch, jobs in each.stretches.items():
            if each.lane.state in FINISHED:
                finishes[stretch] += jobs
            else:
                changes[stretch] += jobs
        weight = each.size / max(len(each.timings), 1)
        for due, _, end in each.timings:
            changes[bisect_left(edges, min(due, end))] += weight
            changes[bisect_left(edges, end)] -= weight
    backlog = dict(zip(edges, map(round, accumulate(changes)), strict=True))
    finished = dict(zip(edges, accumulate(finishes), strict=True))

    def between(start: int, end: int) -> QueueStep:
        left = finished[end] - finished[start]
        arrived = max(backlog[end] - backlog[start] + left, 0)
        return QueueStep(to_datetime(end), backlog[end], arrived, left)

    window, *longer_windows = _RATE_WINDOWS
    lately = between(edges[-1] - micros(window), edges[-1])
    for longer in longer_windows:
        overall = between(edges[-1] - micros(longer), edges[-1])
        if _pace_changed(lately, overall, window / longer):
            break
        window, lately = longer, overall
    progress = (lately.finished - lately.arrived) / window
    return QueueActivity(
        name,
        steps=[between(start, end) for start, end in pairwise(ends)],
        arrival_rate=lately.arrived / window,
        finish_rate=lately.finished / window,
        seconds_left=lately.backlog / progress if progress > 0 else None if lately.backlog else 0,
        estimated=any(each.is_sampled for each in lanes),
    )


def _pace_changed(part: QueueStep, whole: QueueStep, fraction: float) -> bool:
    """Whether a count is more than three standard deviations from its share of the whole."""
    return any(
        (count - total * fraction) ** 2 > 9 * total * fraction
        for count, total in ((part.arrived, whole.arrived), (part.finished, whole.finished))
    )


def _job(name: str, lanes: list[_Lane], seconds: float) -> JobActivity:
    counts: Counter[str] = Counter()
    waits, runs = [], []
    for each in lanes:
        counts[each.lane.state] += each.size
        weight = each.size / max(len(each.timings), 1)
        for due, start, end in each.timings:
            if start is not None:
                waits.append((start - due, weight))
                runs.append((end - start, weight))
    return JobActivity(
        name,
        succeeded=counts["succeeded"],
        failed=counts["failed"],
        rate=counts.total() / seconds,
        failure_share=counts["failed"] / counts.total(),
        wait=_percentiles(waits),
        run=_percentiles(runs),
        estimated=any(each.is_sampled for each in lanes),
    )


def _percentiles(weighted: list[tuple[int, float]]) -> Percentiles | None:
    if not weighted:
        return None
    lengths, weights = zip(*sorted(weighted), strict=True)
    ranks = list(accumulate(weights))
    p50, p95 = (lengths[bisect_left(ranks, part * ranks[-1])] / _SECOND for part in (0.5, 0.95))
    return Percentiles(p50, p95)
