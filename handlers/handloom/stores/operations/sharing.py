"""Dividing a claim among the strands that have work. Plain arithmetic, with no database."""

from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import NamedTuple

from handloom.stores.engine.dialects import SEPARATOR


class Strand(NamedTuple):
    """Pending jobs that no rule tells apart, and that therefore start oldest first."""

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
    limits: tuple[Hashable, ...]
    """The allowances that each of its jobs draws on."""


class Turns:
    """Where the round of the strands stands, for each priority. It goes down by key, and wraps.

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
    strands: Sequence[Strand], places: int, allowances: dict[Hashable, int], turns: Turns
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
        hungry = list(peers)
        while hungry and places:
            portion = max(places // len(hungry), 1)
            offered, hungry = hungry, []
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
                    hungry.append(strand)
    return quotas


def _rank(strand: Strand) -> tuple[int, int]:
    return strand.queue_priority, strand.priority
