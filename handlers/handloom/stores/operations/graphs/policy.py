"""When a job with parents runs or is skipped, and what a batch comes to. No I/O here."""

from typing import Literal, TypeAlias

from msgspec import Struct

from handloom.stores.records import FINISHED, State

When: TypeAlias = Literal["success", "failure", "complete"]
Follow: TypeAlias = Literal["detached", "beside", "before"]
Decision: TypeAlias = Literal["wait", "run", "skip"]

SKIP_REASON = "its parents did not end as its `when=` requires"


class Node(Struct, array_like=True, gc=False):
    """A linked job, or a batch, whose parents are its members.

    A node counts its parents by outcome, so that a parent costs the same to settle whether its
    child has two of them or 100,000.
    """

    id: str
    graph: str
    gate: When | Literal["batch"] = "success"
    extends: str | None = None
    """The job that added this one with `follow="before"`. Its continuations wait for both."""
    released: bool = False
    """Whether the job has passed its gate, after which its parents have no say in its state."""
    outcome: State | None = None
    """What the node's children have counted it as. `None` while it is unsettled."""
    unsettled: int = 0
    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0
    skipped: int = 0

    @property
    def parents(self) -> int:
        return self.unsettled + self.succeeded + self.failed + self.cancelled + self.skipped

    def count(self, outcome: State | None, parents: int = 1) -> None:
        counter = outcome or "unsettled"
        setattr(self, counter, getattr(self, counter) + parents)

    def recount(self, old: State | None, new: State | None) -> None:
        self.count(old, -1)
        self.count(new)

    def decision(self) -> Decision:
        """What the parents, as they stand, mean for this job."""
        if self.gate == "success" and (self.failed or self.cancelled or self.skipped):
            return "skip"
        if self.unsettled:
            return "wait"
        return "skip" if self.gate == "failure" and not self.failed else "run"

    def batch_outcome(self) -> State | None:
        if self.unsettled:
            return None
        return "failed" if self.failed else "cancelled" if self.cancelled else "succeeded"


def outcome_of(state: State | None) -> State | None:
    """A job's state as its children count it. One that will be retried has not settled."""
    return state if state in FINISHED else None
