"""Wakes one waiting thread."""

from contextlib import suppress
from queue import Empty, SimpleQueue


class Notifier:
    """Unlike `threading.Event` it takes no lock, so it is cheap and safe in a signal handler."""

    def __init__(self) -> None:
        self._signals: SimpleQueue[None] = SimpleQueue()
        self._pending = False

    def notify(self) -> None:
        if not self._pending:
            self._pending = True
            self._signals.put(None)

    def wait(self, timeout: float) -> None:
        """Return once `notify` has been called since the last wait, or after `timeout` seconds."""
        with suppress(Empty):
            self._signals.get(timeout=max(timeout, 0))
        self._pending = False
