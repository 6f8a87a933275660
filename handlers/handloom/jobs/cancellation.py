"""The signal that tells a running job to stop."""

import threading
from typing import Literal, TypeAlias

from handloom.errors import HandloomError

Reason: TypeAlias = Literal["cancelled", "timeout", "shutdown", "lease lost"]


class JobInterrupted(HandloomError):
    """A job stopped because its cancellation signal was set."""


class Cancellation:
    """Set when the job is cancelled, times out, loses its lease or outlasts a shutdown's grace.

    An async handler also has its task cancelled. A thread cannot be, so a sync handler that
    runs for long should poll this. It is safe to use from any thread.
    """

    __slots__ = ("_event", "noticed", "reason")

    def __init__(self) -> None:
        self._event = threading.Event()
        self.reason: Reason | None = None
        self.noticed = False
        """Whether the job has seen the signal set, and so may have left its work half done."""

    def set(self, reason: Reason) -> None:
        """Ask the job to stop. The first reason given stands."""
        self.reason = self.reason or reason
        self._event.set()

    def withdraw(self) -> bool:
        """Clear the signal unless the job has seen it, and say whether it is clear."""
        self._event.clear()
        if self.noticed:
            self._event.set()
        else:
            self.reason = None
        return self.reason is None

    def is_set(self) -> bool:
        return self.wait(0)

    def wait(self, timeout: float | None = None) -> bool:
        """Sleep for up to `timeout` seconds, waking early if the signal is set; say if it is."""
        is_set = self._event.wait(timeout)
        self.noticed |= is_set
        return is_set

    def raise_if_set(self) -> None:
        if self.is_set():
            raise JobInterrupted(self.reason)
