"""Which index answers a filter, and how to read a bounded part of it.

An index holds its jobs in *runs*: stretches that share its leading columns and are in order of
time. Reading the start of each run costs the same however many jobs are stored.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Self

from msgspec import Struct

from handloom.errors import ConfigError
from handloom.stores.engine.queries import Operation, Queries, Query, filled
from handloom.stores.operations.common import Lane, survey
from handloom.stores.operations.inspecting.filters import Selection

sql = Queries("inspecting")

UNLIMITED = 2**62

PROBE = 1000
"""How far each index is counted to find the one with the fewest jobs to look through."""

_FULL_SHARES = 5
"""Up to this many runs or groups each get the whole of a limit. More of them share it."""

_LANE = "j.state = r.state AND j.name = r.name AND j.queue = r.queue AND j.lane = r.lane"
_ERROR = "j.state = 'failed' AND j.name = r.name AND coalesce(j.error_type, '') = :error_type"
_BATCH = "j.batch_id = :batch"
_TIMED = frozenset({"state", "since", "until"})
_ONE_RUN = (("", "", "", ""),)


class Key(NamedTuple):
    """A job's place in an index. As text, it is a listing's cursor."""

    moment: int | None
    """`None` in an index that goes by id alone."""
    id: str

    def __str__(self) -> str:
        return self.id if self.moment is None else f"{self.moment}.{self.id}"

    @property
    def next(self) -> "Key":
        """The place just after this one, where no job is."""
        return Key(self.moment, self.id + "0")

    @classmethod
    def parse(cls, cursor: str) -> Self:
        if not (match := re.fullmatch(r"(?:(-?[0-9]{1,18})\.)?([0-9a-f]{32})", cursor)):
            raise ConfigError(f"{cursor!r} is not the cursor of a page of jobs")
        return cls(int(match[1]) if match[1] else None, match[2])


class Index(Struct, frozen=True):
    selection: Selection
    where: str
    answers: frozenset[str]
    """The filters that need no look at the jobs themselves."""
    runs: Sequence[tuple[str, str, str, str]] = _ONE_RUN

    @property
    def is_timed(self) -> bool:
        return "since" in self.answers

    @property
    def answers_all(self) -> bool:
        return self.selection.values.keys() <= self.answers

    def keys(
        self, limit: int, after: Key | None, oldest_first: bool, *, stop: Key | None = None
    ) -> Operation[list[Key]]:
        """Find the jobs that match the selection, from just past `after` up to and with `stop`."""
        query = self._filled(sql.keys, oldest_first, matching=True)
        rows = yield query(limit=limit, **self._parameters(after, oldest_first, stop))
        return [self._key(*row) for row in rows]

    def step(self, reach: int, after: Key | None, oldest_first: bool) -> Operation[Key | None]:
        """Find where to stop so as to look through `reach` jobs at most, if there are more."""
        reach = share(reach, len(self.runs))
        query = self._filled(sql.keys, oldest_first, matching=False)
        rows = yield query(limit=reach + 1, **self._parameters(after, oldest_first))
        return self._key(*rows[-2]) if len(rows) > reach else None

    def count(self, limit: int, *, matching: bool = True) -> Operation[int]:
        """Count the jobs that match the selection, or else all that would be looked through."""
        query = self._filled(sql.count, oldest_first=True, matching=matching)
        [[count]] = yield query(limit=limit, **self._parameters(None, oldest_first=True))
        return int(count)

    def _key(self, moment: int, job_id: str) -> Key:
        return Key(moment if self.is_timed else None, job_id)

    def _filled(self, template: Query, oldest_first: bool, matching: bool) -> Query:
        way = "ASC" if oldest_first else "DESC"
        if self.is_timed:
            bounds = "(j.moment, j.id) >= (:low, :low_id) AND (j.moment, j.id) < (:high, :high_id)"
            order = f"j.moment {way}, j.id {way}"
        else:
            bounds, order = "j.id >= :low_id AND j.id < :high_id", f"j.id {way}"
        rest = self.selection.conditions(besides=self.answers) if matching else "true"
        return completed(template, where=f"{self.where} AND {bounds} AND {rest}", order=order)

    def _parameters(
        self, after: Key | None, oldest_first: bool, stop: Key | None = None
    ) -> dict[str, object]:
        values = self.selection.values
        low, high = Key(None, ""), Key(None, "g")
        if self.is_timed:
            low = Key(values.get("since", -UNLIMITED), "")
            high = Key(values.get("until", UNLIMITED), "")
        # The lower bound is closed and the upper one open.
        if after is not None:
            low, high = (max(low, after.next), high) if oldest_first else (low, min(high, after))
        if stop is not None:
            low, high = (low, stop.next) if oldest_first else (stop, high)
        bounds = {"low": low.moment, "low_id": low.id, "high": high.moment, "high_id": high.id}
        return {**self.selection.parameters, **bounds, "runs": self.runs}


@lru_cache(maxsize=256)
def completed(template: Query, **fragments: str) -> Query:
    """As `filled`, for fragments that may search for text, which each database does its own way."""
    query = Query(template.name)
    for dialect, text in filled(template, **fragments).text.items():
        query.text[dialect] = text.replace("@has_text", sql.has_text.text[dialect])
    return query


def share(limit: int, among: int) -> int:
    """How much of `limit` each of many runs or groups gets, so that the total work stays small."""
    return max(min(limit, limit * _FULL_SHARES // max(among, 1)), limit // 10, 1)


def tally(
    lanes: Sequence[Lane], edges: Sequence[int], cap: int | None = None
) -> Operation[dict[Lane, dict[int, int]]]:
    """Count each lane's jobs between moments, all at one instant, and leave out the zeros.

    Stretch `n` runs from just after `edges[n]` up to `edges[n + 1]`.
    """
    runs = [(n, lane.state, lane.name, lane.queue, lane.lane) for n, lane in enumerate(lanes)]
    stretches = [(n, low, high) for n, (low, high) in enumerate(pairwise(edges))]
    found: dict[Lane, dict[int, int]] = defaultdict(dict)
    for run, n, jobs in (yield sql.tally(runs=runs, stretches=stretches, limit=cap or UNLIMITED)):
        found[lanes[run]][n] = jobs
    return dict(found)


def of_lanes(selection: Selection, found: Iterable[Lane]) -> Index:
    runs = [
        (lane.state, lane.name, lane.queue, lane.lane)
        for lane in found
        if selection.allows("name", lane.name) and selection.allows("queue", lane.queue)
    ]
    if "group" in selection.values:
        where = f"j.group_key = :group AND {_LANE}"
        return Index(selection, where, _TIMED | {"name", "queue", "group"}, runs)
    return Index(selection, _LANE, _TIMED | {"name", "queue"}, runs)


def of_errors(selection: Selection, names: Iterable[str]) -> Index:
    runs = [("", name, "", "") for name in set(names) if selection.allows("name", name)]
    return Index(selection, _ERROR, _TIMED | {"name", "error_type"}, runs)


def best_for(selection: Selection, after: Key | None = None) -> Operation[Index]:
    """Choose the index with the least to look through, among those that go on from `after`."""
    candidates = yield from _candidates(selection)
    if after is not None:
        candidates = [each for each in candidates if each.is_timed == (after.moment is not None)]
        if not candidates:
            raise ConfigError(f"the cursor {after} belongs to a listing with other filters")
    for index in candidates:
        if index.answers_all or len(candidates) == 1:
            return index
    sizes = []
    for index in candidates:
        sizes.append((yield from index.count(PROBE, matching=False)))
    return candidates[sizes.index(min(sizes))]


def _candidates(selection: Selection) -> Operation[list[Index]]:
    asked, states = selection.values.keys(), selection.states
    found = []
    if "batch" in asked:
        found.append(Index(selection, _BATCH, frozenset({"batch"})))
    if "error_type" in asked:
        failed = (yield from survey("failed")) if "failed" in states else []
        found.append(of_errors(selection, (lane.name for lane in failed)))
    if asked & {"name", "queue", "group"} or (asked & _TIMED and "error_type" not in asked):
        found.append(of_lanes(selection, (yield from survey(*states))))
    return found or [Index(selection, "true", frozenset())]
