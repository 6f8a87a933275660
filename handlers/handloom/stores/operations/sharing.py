"""Dividing a claim among the strands that have work. Plain arithmetic, with no database."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal, TypeAlias

from msgspec import Struct

from handloom.stores.engine.dialects import SEPARATOR

StrandId: TypeAlias = tuple[str, str, str, int, str]


class Allowance(Struct, frozen=True, cache_hash=True, gc=False):
    """A limit on how many jobs may run or start, which several strands may draw on."""

    kind: Literal[
        "share",
        "queue",
        "rate",
        "concurrency",
        "instance",
        "mutex",
        "group_rate",
        "group_concurrency",
    ]
    owner: str = ""
    """The name of the queue or the job."""
    part: str = ""
    """Which of the job's instances, mutexes or groups."""


OWN_SHARE = Allowance("share")
"""What one claim may take of the jobs that have any limit, each of which draws on this too."""


class Strand(Struct, eq=False, gc=False):
    """The jobs of a lane with one priority, group, instance and mutex. They start oldest first."""

    name: str
    queue: str
    lane: str
    priority: int
    key: str
    """Its group, instance and mutex, as the `strand` column joins them."""
    queue_priority: int
    oldest: int
    depth: int | None
    """How many of its jobs a claim can take at most, if that is few."""
    limits: tuple[Allowance, ...]
    """The allowances that each of its jobs draws on."""
    first_id: str = ""
    """In a plain lane, none of the jobs that fell due at `oldest` has a lower id."""
    head: str = ""
    """The one job that may start, if the strand is of an ordered job."""

    @property
    def id(self) -> StrandId:
        """The columns that find its jobs."""
        return self.name, self.queue, self.lane, self.priority, self.key

    @property
    def place(self) -> tuple[str, str, str]:
        """The columns that find its lane."""
        return self.name, self.queue, self.lane


def group_and_instance(key: str) -> tuple[str, str]:
    """Read a value of the `strand` column. Each is empty for jobs that have none."""
    group, instance, _ = (key or 2 * SEPARATOR).split(SEPARATOR, 2)
    return group, instance


class Turns:
    """Which strand was served last at each priority. Turns go down by key, and then start over.

    Claims alternate between a round of the groups and a round of all strands. The first keeps a
    group with very many instances from delaying the others, and the second reaches each instance.
    """

    _PRIORITIES_KEPT = 1000

    def __init__(self) -> None:
        self._by_group = True
        self._last: dict[tuple[bool, int], str] = {}

    def copy(self) -> "Turns":
        other = Turns()
        other._by_group, other._last = self._by_group, dict(self._last)
        return other

    def alternate(self) -> None:
        self._by_group = not self._by_group

    def resume_below(self, priority: int) -> str:
        return self._last.get((self._by_group, priority), "")

    def served(self, strand: Strand) -> None:
        if len(self._last) > self._PRIORITIES_KEPT:
            self._last.clear()
        group, separator, _ = strand.key.partition(SEPARATOR)
        key = group + separator if self._by_group else strand.key
        self._last[self._by_group, strand.priority] = key


def share(
    strands: Sequence[Strand], places: int, allowances: dict[Allowance, int], turns: Turns
) -> dict[Strand, int]:
    """How many jobs to take from each strand: the highest rank first, and evenly within a rank."""
    quotas: dict[Strand, int] = {}
    left_of = allowances.__getitem__
    in_turn = sorted(strands, key=attrgetter("oldest"))
    in_turn.sort(key=attrgetter("queue_priority", "priority", "key"), reverse=True)
    for (_, priority), peers in groupby(in_turn, attrgetter("queue_priority", "priority")):
        resume, last = turns.resume_below(priority), None
        wanting = sorted(peers, key=lambda strand: strand.key >= resume)
        while wanting and places:
            portion = max(places // len(wanting), 1)
            portion_of_share = max(allowances.get(OWN_SHARE, 0) // len(wanting), 1)
            offered, wanting = wanting, []
            for strand in offered:
                had, limits = quotas.get(strand, 0), strand.limits
                left = places if strand.depth is None else strand.depth - had
                most = portion_of_share if limits else portion
                if left and (given := min(most, places, left, *map(left_of, limits))) > 0:
                    quotas[strand] = had + given
                    places -= given
                    for key in limits:
                        allowances[key] -= given
                    wanting.append(last := strand)
        if last:
            turns.served(last)
    return quotas
