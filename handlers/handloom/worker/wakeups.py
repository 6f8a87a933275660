"""When to act on the store's notice that there may be work.

Every worker hears of every enqueue, and most then find nothing. Left alone, a hundred idle workers
would turn each enqueue into a hundred claims.
"""

from random import SystemRandom
from time import monotonic

EMPTY_CLAIMS_PER_SECOND = 500
"""Most empty claims per second that a store's idle workers may make in total."""


class Wakeups:
    def __init__(self) -> None:
        self.heard = False
        """Whether a notice has come since the last claim. Any thread may set it."""
        self.ignore_until = 0.0
        self._answering = False

    @property
    def claim_at(self) -> float:
        return self.ignore_until if self.heard else float("inf")

    def note_claiming(self) -> None:
        self._answering, self.heard = self.heard, False

    def note_claimed(self, count: int, workers: int) -> None:
        if count:
            self.ignore_until = 0.0
        elif self._answering:
            # At random, since all heard at once: one of them is then soon listening again.
            self.ignore_until = (
                monotonic() + SystemRandom().uniform(0, 2) * workers / EMPTY_CLAIMS_PER_SECOND
            )
