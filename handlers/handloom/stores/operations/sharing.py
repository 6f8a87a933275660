"""Dividing a claim among the strands that have work. Plain arithmetic, with no database."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from handloom.stores.engine.dialects import SEPARATOR

StrandId: TypeAlias = tuple[str, str, str, int, str]


class Allowance(Struct, frozen=True, gc=False):
    """A limit on how many jobs may run or start, which several strands may draw on."""

    kind: Literal[
        "slots",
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


class Strand(NamedTuple):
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
    """How many jobs it has, if they are few."""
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
    def group(self) -> str:
        return group_and_instance(self.key)[0]

    @property
    def instance(self) -> str:
        return group_and_instance(self.key)[1]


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
    in_turn = sorted(strands, key=lambda strand: strand.oldest)
    in_turn.sort(
        key=lambda strand: (
            _rank(strand),
            strand.key < turns.resume_below(strand.priority),
            strand.key,
        ),
        reverse=True,
    )
    for _, peers in groupby(in_turn, _rank):
        wanting = list(peers)
        while wanting and places:
            portion = max(places // len(wanting), 1)
            offered, wanting = wanting, []
            for strand in offered:
                had = quotas.get(strand, 0)
                left = places if strand.depth is None else strand.depth - had
                given = min(portion, places, left, *(allowances[key] for key in strand.limits))
                if given > 0:
                    quotas[strand] = had + given
                    places -= given
                    for key in strand.limits:
                        allowances[key] -= given
                    turns.served(strand)
                    wanting.append(strand)
    return quotas


def _rank(strand: Strand) -> tuple[int, int]:
    return strand.queue_priority, strand.priority
