"""What a worker can ask of its process, when that is its own and has a supervisor."""

from collections.abc import Sequence
from typing import NoReturn, Protocol

from handloom.stores.records import ClaimedJob, Settlement


class Host(Protocol):
    max_jobs: int | None
    """How many jobs the process may start."""
    suspects: Sequence[ClaimedJob]
    """If there are any, the process takes them over, runs them and claims nothing."""

    def report(self, worker_id: str, healthy: bool) -> None:
        """Hear, before the first claim and then often, whether the claim loop makes progress."""

    def is_too_large(self) -> bool:
        """Whether the process takes more memory than it may."""

    def has_programs_younger_than(self, seconds: float) -> bool:
        """Whether any program runs that this process has started so recently."""

    def isolate(self, suspects: list[ClaimedJob]) -> None:
        """Have other processes take over these jobs, since one of them may crash its own."""

    def ask_for_replacement(self) -> None:
        """Have another process take the new work."""

    def give_up(self, ends: list[Settlement]) -> NoReturn:
        """End the process with its threads and programs, and only then record these ends."""
