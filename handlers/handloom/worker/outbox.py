"""The outcomes that a worker keeps until the store has confirmed them."""

from collections.abc import Sequence
from concurrent.futures import Future
from itertools import accumulate, takewhile
from time import monotonic

from handloom.stores.operations.common import MOST_CHARACTERS
from handloom.stores.records import ClaimedJob, Settlement, successes

RETRY_AFTER = 0.2
"""Seconds until an outcome that met a lock is sent again."""


class Outbox:
    def __init__(self) -> None:
        self.succeeded: list[ClaimedJob] = []
        self.settlements: list[Settlement] = []
        self.deferred: list[Settlement] = []
        """Those that the store could not take. They are sent apart, so that they delay no other."""
        self.retry_at = float("inf")
        self._beside: list[ClaimedJob] = []
        self._recording: Future[bool] | None = None

    def __len__(self) -> int:
        """Safe on any thread, and never low: outcomes move only to lists that are read later."""
        return len(self.succeeded) + len(self._beside) + len(self.settlements) + len(self.deferred)

    def unconfirmed(self) -> list[Settlement]:
        return [*successes([*self.succeeded, *self._beside]), *self.settlements, *self.deferred]

    def note_sent_beside(self, recording: Future[bool]) -> None:
        """Take in that the successes are on their way by another connection than the claim's."""
        self._beside, self._recording = self.succeeded, recording
        self.succeeded = []

    def await_beside(self) -> None:
        """Wait for those successes, and keep them as settlements unless all were recorded."""
        if recording := self._recording:
            if recording.exception() or not recording.result():
                self.settlements += successes(self._beside)
            self._beside, self._recording = [], None

    def confirm(self, sent: Sequence[Settlement], deferred: Sequence[Settlement]) -> None:
        """Take in that the successes and the first settlements have reached the store."""
        self.deferred += deferred  # First, so that another thread never finds them in no list.
        self.succeeded, self.settlements = [], self.settlements[len(sent) :]
        if deferred:
            self.retry_at = min(self.retry_at, monotonic() + RETRY_AFTER)

    def confirm_retry(self, sent: Sequence[Settlement], deferred: Sequence[Settlement]) -> None:
        self.deferred = [*self.deferred[len(sent) :], *deferred]
        self.retry_at = monotonic() + RETRY_AFTER if self.deferred else float("inf")


def first_batch(settlements: list[Settlement]) -> list[Settlement]:
    """As many as one transaction should carry, and at least one."""
    totals = accumulate(map(_size, settlements))
    return settlements[: len(list(takewhile(MOST_CHARACTERS.__ge__, totals))) or 1]


def _size(settlement: Settlement) -> int:
    return sum(len(text) for text in (settlement.result, *(settlement.failure or ())) if text)
