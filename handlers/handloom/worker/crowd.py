"""Taking turns with peers, the workers that serve the same jobs and queues.

Any of them can do what another leaves, so together they need not ask more of the store than a few.
"""

from random import SystemRandom

FEW, MOST_TURNS = 10, 10
"""A crowd does the upkeep as often as this few would, and each does at least a tenth of its own."""

CLAIMS_AT_ONCE = 3
"""For quick jobs. More only queue for the same pages and step over each other's rows."""

SLOW_CLAIM = 0.1
"""Seconds. One that takes longer more likely met an outage than a crowd."""

LONGEST_REST = 5
"""Seconds, in case the peers are all busy with slow jobs."""


def time_to_next_turn(every: float, peers: int) -> float:
    """Return the seconds until a worker should again do what one alone does `every` so many."""
    turns = min(max(peers / FEW, 1), MOST_TURNS)
    # At random, since workers that started together would otherwise stay in step.
    return every * SystemRandom().uniform(1, 2 * turns - 1)


def rest_after_claim(took: float, peers: int) -> float:
    """Return the seconds for which to leave quick jobs to the others."""
    mean = min(min(took, SLOW_CLAIM) * max(peers / CLAIMS_AT_ONCE - 1, 0), LONGEST_REST / 2)
    return SystemRandom().uniform(0, 2 * mean)
