"""How an attempt ended, as listeners and observers are told."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

OutcomeKind: TypeAlias = Literal[
    "succeeded",
    "retrying",
    "failed",
    "snoozed",
    "suspended",
    "refired",
    "skipped",
    "cancelled",
    "released",
    "refused",
]


@dataclass(slots=True)
class Outcome:
    """How an attempt ended.

    `retrying` and `failed` are both failures, with and without another attempt to come.
    `suspended` means that it sleeps, awaits a message or a step's next try, with no attempt spent.
    `released` means handed back with no attempt spent, at a shutdown or on a lost lease.
    `refused` means left for other code that can read the job, and listeners are not told of it.
    """

    kind: OutcomeKind
    result: object = None
    """What the handler returned."""
    error: BaseException | None = None
    """What the attempt raised, with its traceback."""
    delay: float = 0.0
    """Seconds until the next attempt, when `retrying`, `snoozed` or `suspended`."""
    reason: str | None = None
    """Why it was `skipped`, `cancelled`, `released` or `refused`."""

    @property
    def succeeded(self) -> bool:
        return self.kind == "succeeded"

    @property
    def failed(self) -> bool:
        return self.kind in ("retrying", "failed")


@dataclass(frozen=True, slots=True)
class Veto:
    """Returned by a listener's `before` to skip the job."""

    reason: str
