"""Finding out which job kills its workers, without blaming those that were claimed beside it.

Suspects run in groups, which are halved at each further crash. Only a job that crashes in a group
of one spends an attempt.
"""

import math
from time import monotonic

from handloom.stores.records import ClaimedJob
from handloom.stores.session import Session

SUSPECT_AFTER = 2
"""One lost worker is any crash or deploy, and its jobs should rerun at once and side by side."""


def split_off_group(
    suspects: list[ClaimedJob], concurrency: int
) -> tuple[list[ClaimedJob], list[ClaimedJob]]:
    """Return the suspects to run together next, and the rest."""
    losses = suspects[0].losses
    alike = [job for job in suspects if job.losses == losses]
    halvings = losses - SUSPECT_AFTER
    # Halves that both crash come back as one, so their count alone would not always shrink.
    size = math.ceil(concurrency / 2 ** min(halvings, concurrency.bit_length()))
    if halvings:
        size = min(size, math.ceil(len(alike) / 2))
    return alike[:size], alike[size:] + [job for job in suspects if job.losses != losses]


class Quarantine:
    """For a worker with no supervisor, which has no other process to run a group of suspects in.

    It claims nothing while it holds a group, which starts once the other jobs have ended. So that
    a long job cannot stall the worker, a group that has waited for `patience` seconds runs in
    company, and is not blamed.
    """

    def __init__(self, session: Session, concurrency: int, patience: float) -> None:
        self.active = False
        self._session = session
        self._concurrency = concurrency
        self._patience = patience
        self._group: list[ClaimedJob] = []
        self._since = 0.0

    def admit(self, suspects: list[ClaimedJob]) -> list[ClaimedJob]:
        """Keep one group, and return the suspects to hand back."""
        self._group, surplus = split_off_group(suspects, self._concurrency)
        self.active, self._since = True, monotonic()
        return surplus

    def advance(self, held: int) -> list[ClaimedJob]:
        """Return the group if it should start now, given how many jobs the worker holds."""
        group = self._group
        if not group:
            self.active = self.active and held > 0
        elif held == len(group):
            if held == 1:
                self._session.single_out(group[0]).result()
            self._group = []
            return group
        elif monotonic() - self._since > self._patience:
            return self.empty()
        return []

    def empty(self) -> list[ClaimedJob]:
        group, self._group, self.active = self._group, [], False
        return group
