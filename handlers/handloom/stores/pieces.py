"""One kind of upkeep, done in pieces that each have a transaction."""

import logging
from collections.abc import Callable
from time import monotonic

from handloom.stores.engine.database import ConnectionLostError
from handloom.stores.errors import StoreError

log = logging.getLogger("handloom.worker")

PIECE = 2000
"""Rows that a chore changes at once, which keeps its transaction to some hundredths of a second."""
_SMALLEST_PIECE = 10
_SLOW_PIECE = 0.25
"""Seconds. Claims wait for a piece, so the one after a piece this slow is half its size."""
_LONGEST_PAUSE = 60


class BlockedError(StoreError):
    """Another transaction has locked what a chore needs, and the chore does not wait for that."""


class Chore:
    """When it fails, it is tried again later and smaller, and stops nothing."""

    def __init__(self, purpose: str) -> None:
        self._purpose = purpose
        self._size = PIECE
        self._pause = 0.0
        self._resume_at = 0.0

    @property
    def is_paused(self) -> bool:
        return monotonic() < self._resume_at

    def do(self, piece: Callable[[int], bool]) -> bool:
        """Call `piece` with the most rows that it should change. It says whether more are left."""
        if self.is_paused:
            return False
        began = monotonic()
        try:
            unfinished = piece(self._size)
        except ConnectionLostError:
            raise
        except BlockedError:
            self._resume_at = monotonic() + 1
            return False
        except Exception as error:
            self._size = max(self._size // 4, _SMALLEST_PIECE)
            self._pause = min(2 * self._pause or 1, _LONGEST_PAUSE)
            self._resume_at = monotonic() + self._pause
            log.warning("Could not %s, and will try in %gs: %s", self._purpose, self._pause, error)
            return False
        self._pause = 0
        if monotonic() - began > _SLOW_PIECE:
            self._size = max(self._size // 2, _SMALLEST_PIECE)
        elif not unfinished:
            self._size = min(2 * self._size, PIECE)
        return unfinished
