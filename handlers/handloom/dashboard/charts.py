"""The geometry of the overview's bar charts and of progress bars, in hundredths of their box."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from handloom.stores.operations.batches import BatchRecord
from handloom.stores.operations.inspecting.records import Throughput
from handloom.stores.records import FINISHED, State

_PROGRESS_ORDER: tuple[State, ...] = ("succeeded", "skipped", "cancelled", "failed", "running")


class Segment(NamedTuple):
    kind: str
    start: float
    size: float


class Bar(NamedTuple):
    step: Throughput
    segments: list[Segment]


class Chart(NamedTuple):
    top: int
    """The value at the top of the axis: a round and even number, so that its half is whole."""
    bars: list[Bar]


def bars(steps: Sequence[Throughput], kinds: Sequence[str]) -> Chart:
    values = [{kind: getattr(step, kind) for kind in kinds} for step in steps]
    highest = max(2, *(sum(each.values()) for each in values))
    magnitude = 10 ** (len(str(highest)) - 1)
    top = next(n * magnitude for n in (1, 2, 4, 6, 8, 10) if n * magnitude >= highest)
    return Chart(top, [Bar(s, _stack(v, top)) for s, v in zip(steps, values, strict=True)])


def progress(batch: BatchRecord) -> list[Segment]:
    return _stack({state: batch.counts.get(state, 0) for state in _PROGRESS_ORDER}, batch.total)


def settled(batch: BatchRecord) -> int:
    return sum(batch.counts[state] for state in FINISHED)


def _stack(values: Mapping[str, int], whole: int) -> list[Segment]:
    segments, start = [], 0.0
    for kind, value in values.items():
        if value:
            size = 100 * value / whole
            segments.append(Segment(kind, round(start, 2), round(size, 2)))
            start += size
    return segments
