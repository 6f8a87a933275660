"""The geometry of bar charts and of progress bars, in hundredths of their box."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from handloom.stores.operations.inspecting.activity import QueueStep
from handloom.stores.operations.inspecting.records import Throughput
from handloom.stores.operations.inspecting.summaries import BatchSummary
from handloom.stores.records import FINISHED, State

_PROGRESS_ORDER: tuple[State, ...] = ("succeeded", "skipped", "cancelled", "failed", "running")


class Segment(NamedTuple):
    kind: str
    start: float
    size: float


class Chart(NamedTuple):
    top: int
    """The value at the top of the axis: a round and even number, so that its half is whole."""
    bars: list[list[Segment]]


def bars(steps: Sequence[Throughput | QueueStep], kinds: Sequence[str], *, stacked: bool) -> Chart:
    values = [{kind: getattr(step, kind) for kind in kinds} for step in steps]
    highest = max(2, *(sum(each.values()) if stacked else max(each.values()) for each in values))
    magnitude = 10 ** (len(str(highest)) - 1)
    rounds = (n * magnitude for n in (1, 2, 3, 4, 6, 8, 10))
    top = next(each for each in rounds if each >= highest and each % 2 == 0)
    return Chart(top, [_stack(each, top) for each in values])


def progress(batch: BatchSummary) -> list[Segment]:
    counts: dict[str, int] = {state: batch.counts.get(state, 0) for state in _PROGRESS_ORDER}
    return _stack(counts | {"deleted": sum(batch.deleted.values())}, batch.total)


def settled(batch: BatchSummary) -> int:
    return sum(batch.counts[state] for state in FINISHED) + sum(batch.deleted.values())


def _stack(values: Mapping[str, int], whole: int) -> list[Segment]:
    segments, start = [], 0.0
    for kind, value in values.items():
        if value:
            size = 100 * value / whole
            segments.append(Segment(kind, round(start, 2), round(size, 2)))
            start += size
    return segments
