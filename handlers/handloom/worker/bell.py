"""Wakes one waiting thread."""

from contextlib import suppress
from queue import Empty, SimpleQueue


class Bell:
    """Unlike `threading.Event` it takes no lock, so it is cheap and safe in a signal handler."""

    def __init__(self) -> None:
        self._rings: SimpleQueue[None] = SimpleQueue()
        self._rung = False

    def ring(self) -> None:
        if not self._rung:
            self._rung = True
            self._rings.put(None)

    def wait(self, timeout: float) -> None:
        """Return once it has rung since the last wait, or after `timeout` seconds."""
        with suppress(Empty):
            self._rings.get(timeout=max(timeout, 0))
        self._rung = False
