"""Finding out which job kills its workers, without blaming those that were claimed beside it."""

from time import monotonic

from handloom.stores.records import ClaimedJob
from handloom.stores.session import Session

SUSPECT_AFTER = 2
"""One lost worker is any crash or deploy, and its jobs should rerun at once and side by side."""


class Quarantine:
    """Holds a suspect job until it can run alone, where losing the worker again costs an attempt.

    The worker claims nothing meanwhile. So that a long job beside it cannot stall the worker, a
    suspect that has waited for `patience` seconds runs in company, and is not blamed.
    """

    def __init__(self, session: Session, patience: float) -> None:
        self.active = False
        self._session = session
        self._patience = patience
        self._suspect: ClaimedJob | None = None
        self._since = 0.0

    def screen(self, jobs: list[ClaimedJob]) -> tuple[list[ClaimedJob], list[ClaimedJob]]:
        """Keep the first suspect. Return the jobs to run now, and the suspects to hand back."""
        suspects = [job for job in jobs if job.losses >= SUSPECT_AFTER]
        if suspects:
            self.active, self._suspect, self._since = True, suspects[0], monotonic()
        return [job for job in jobs if job.losses < SUSPECT_AFTER], suspects[1:]

    def advance(self, held: int) -> ClaimedJob | None:
        """Return the suspect if it should start now, given how many jobs the worker holds."""
        suspect = self._suspect
        if suspect is None:
            self.active = self.active and held > 0
        elif held == 1:
            self._session.single_out(suspect).result()
            self._suspect = None
            return suspect
        elif monotonic() - self._since > self._patience:
            return self.empty()[0]
        return None

    def empty(self) -> list[ClaimedJob]:
        suspect, self._suspect, self.active = self._suspect, None, False
        return [suspect] if suspect else []
