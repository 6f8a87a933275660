"""For how long a worker has seen the store answer, which is all that it can hold against others."""

from time import monotonic

from handloom._util.micros import micros
from handloom.stores.operations.leases import Watch

_LONGEST_SILENCE = 2.5
"""Seconds. A worker asks something every second, so a longer silence is an outage."""


class Contact:
    """With `trusting`, the store is taken to have been there before the worker was."""

    def __init__(self, lease: float, *, trusting: bool) -> None:
        self._silence = min(lease / 2, _LONGEST_SILENCE)
        self._trusting = trusting
        self._answered_at: float | None = None
        self._since = 0.0
        self._saw_outage = False

    def note_answer(self) -> Watch:
        now = monotonic()
        if self._answered_at is None:
            self._since = now
        elif now - self._answered_at > self._silence:
            self._since, self._saw_outage = now, True
        self._answered_at = now
        if self._trusting and not self._saw_outage:
            return Watch()
        return Watch(micros(now - self._since), self._saw_outage)
