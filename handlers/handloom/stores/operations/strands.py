"""Dividing ranked lanes into strands, and reading only as many as a claim can serve."""

from collections.abc import Mapping
from functools import partial

import msgspec

from handloom.declarations.names import unmarked
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import reminders, starts
from handloom.stores.operations.common import Lane
from handloom.stores.operations.limits import Limits
from handloom.stores.operations.parking import Parking
from handloom.stores.operations.reminders import Reminder
from handloom.stores.operations.sharing import (
    Allowance,
    Strand,
    Turns,
    group_and_instance,
)
from handloom.stores.records import ServedJob

sql = Queries("strands")

_SHALLOW = 4
"""A strand's jobs are counted this far, so that many small strands are served in one round."""
_SEARCHED_AT_ONCE = 200
"""Further strands that a claim looks at when the first ones wait for running jobs."""
_FEW = 16
"""So many strands are always read of a job that can be parked, so that fewer never need to be."""
_TOP_PRIORITY, _TOP_KEY = 2**63 - 1, "\U0010ffff"


class _Found(msgspec.Struct, array_like=True, gc=False):
    """A strand, as the query `strands` gives it."""

    priority: int
    key: str
    instance: str | None
    mutex: str | None
    front: tuple[int, int] | None
    """When its oldest job fell due, and how many jobs it has, if a depth to count to was given."""


_decode_strands = msgspec.json.Decoder(list[_Found]).decode


class StrandFinder:
    """Finds strands for one worker, and remembers how far it has come in each lane."""

    def __init__(
        self,
        served: Mapping[str, ServedJob],
        priorities: Mapping[str, int],
        limits: Limits,
        parking: Parking,
        turns: Turns,
    ) -> None:
        self._served = served
        self._priorities = priorities
        self._limits = limits
        self._parking = parking
        self._turns = turns
        self._searched: dict[tuple[str, str, str], tuple[int, str]] = {}
        """How far down each lane the search for strands that can start has come."""
        self._wide: set[tuple[str, str, str]] = set()
        """The lanes that lately had more strands than a claim of many jobs could serve."""

    def find(
        self, lanes: list[Lane], slots: int, ahead: int, *, further: bool
    ) -> Operation[tuple[list[Strand], set[tuple[str, str, str]]]]:
        """Return enough strands for a claim, and the lanes where parking may bring out more."""
        strands: list[Strand] = []
        crowded: set[tuple[str, str, str]] = set()
        for each in lanes:
            name, queue, lane = each.name, each.queue, each.lane
            rank = self._priorities.get(queue, 0)
            if not lane:
                limits = self._limits.of(name, queue)
                strands.append(
                    Strand(name, queue, lane, 0, "", rank, each.oldest, None, limits, each.first_id)
                )
                continue
            may_park = self._parking.may_park(name)
            # With no slot free, a job that cannot wait for one is read to see if its turn has come.
            places = slots + ahead if starts.may_wait(self._served[name].policy) else slots or ahead
            page = max(places + further * _SEARCHED_AT_ONCE, _FEW) if may_park else places
            walked = yield from self._walk(each, page)
            if may_park and len(walked) >= page:
                crowded.add(each.place)
            for found in walked:
                oldest, count = found.front or (each.oldest, 1)
                depth = count if count < _SHALLOW else None
                group = group_and_instance(found.key)[0]
                limits = self._limits.of(name, queue, found.instance, found.mutex, group)
                strands.append(
                    Strand(
                        name, queue, lane, found.priority, found.key, rank, oldest, depth, limits
                    )
                )
        return strands, crowded

    def _walk(self, lane: Lane, wanted: int) -> Operation[list[_Found]]:
        """A ranked lane's first strands and, if it has more, those whose turn is next."""
        policy = self._served[lane.name].policy
        # There is no use in counting more of a strand's jobs than may run at once.
        at_once = 1 if policy.exclusive else policy.group_concurrency or _SHALLOW
        # In a line, the order says which job is next, so nothing need be known of the others.
        depth = 0 if self._parking.keeps_order(lane.name) else min(at_once, _SHALLOW)
        below = partial(_strands_below, lane, depth=depth)

        def startable() -> int:
            locks = [self._limits.locks(lane.name, each.instance, each.mutex) for each in found]
            return locks.count(()) + len(
                {each for each in locks if each and taken.isdisjoint(each)}
            )

        def needs_search() -> bool:
            if self._parking.keeps_order(lane.name):
                return False  # In a line, parking does what the search does.
            return policy.exclusive or any(each.mutex for each in found)

        place = lane.place
        if place in self._wide:
            # If the next turns at the top priority are enough, the first strands need not be read.
            found = yield from below(_TOP_PRIORITY, _TOP_KEY, 1)
            if found and not needs_search():
                top = found[0].priority
                found = yield from below(top, self._turns.resume_below(top) or _TOP_KEY, wanted)
                if len(found) == wanted and found[-1].priority == top and not needs_search():
                    return found
        found = yield from below(_TOP_PRIORITY, _TOP_KEY, wanted)
        if len(found) < wanted:
            self._wide.discard(place)
            return found
        if wanted > _FEW:
            self._wide.add(place)
        last, taken = found[-1], set[Allowance]()
        if needs_search():
            taken = yield from self._limits.taken(lane.name)
            if startable() < wanted:
                # Strands that wait for a running job must not hide those behind them. One instance
                # may have any number, so each claim searches on from where the last one stopped.
                limit = wanted + len(taken) + _SEARCHED_AT_ONCE
                start = self._searched.pop(place, (last.priority, last.key))
                found += (further := (yield from below(*start, limit)))
                if len(further) == limit and startable() < wanted:
                    self._searched[place] = further[-1].priority, further[-1].key
        if key := self._turns.resume_below(last.priority):
            found += yield from below(last.priority, key, wanted + len(taken))
        return list({(each.priority, each.key): each for each in found}.values())

    def recheck(self, lane: Lane) -> Operation[None]:
        """Leave reminders for some of a parked lane's strands, going on from the last call.

        Older code leaves none when it cancels a job that others are parked behind.
        """
        start = self._searched.pop(lane.place, (_TOP_PRIORITY, _TOP_KEY))
        found = yield from _strands_below(lane, *start, _SEARCHED_AT_ONCE, depth=0)
        if len(found) == _SEARCHED_AT_ONCE:
            self._searched[lane.place] = found[-1].priority, found[-1].key
        name = unmarked(lane.name)
        yield from reminders.add({Reminder(name, *group_and_instance(e.key)) for e in found})


def _strands_below(
    lane: Lane, priority: int, key: str, limit: int, *, depth: int
) -> Operation[list[_Found]]:
    page = {"priority": priority, "strand": key, "limit": limit, "depth": depth}
    [(text,)] = yield sql.strands.alone(**lane._asdict(), **page)
    return _decode_strands(text)
