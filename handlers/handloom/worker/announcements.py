"""When to heed the store's word that there may be work.

Every worker hears of every enqueue, and most then find nothing. Left alone, a hundred idle workers
would turn each enqueue into a hundred claims.
"""

from random import SystemRandom
from time import monotonic

VAIN_CLAIMS = 500
"""A second, for all of a store's workers together."""


class Announcements:
    def __init__(self) -> None:
        self.heard = False
        """Set on any thread."""
        self.heed_at = 0.0
        self._answering = False

    @property
    def claim_at(self) -> float:
        return self.heed_at if self.heard else float("inf")

    def note_claiming(self) -> None:
        self._answering, self.heard = self.heard, False

    def note_claimed(self, count: int, workers: int) -> None:
        if count:
            self.heed_at = 0.0
        elif self._answering:
            # At random, since all heard at once: one of them is then soon listening again.
            self.heed_at = monotonic() + SystemRandom().uniform(0, 2) * workers / VAIN_CLAIMS
