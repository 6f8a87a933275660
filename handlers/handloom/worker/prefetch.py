"""How many jobs to claim ahead of free slots."""

from collections.abc import Sequence
from time import monotonic

from handloom.stores.operations.starts import USUAL_WAIT
from handloom.stores.records import ClaimedJob
from handloom.worker import crowd

QUICK = 0.01
"""Jobs that take longer than this on average hide a claim's cost, and gain nothing from it."""

EVIDENCE, LEAST_EVIDENCE = 50, 10
"""Quick jobs before anything is claimed ahead, so that a short queue keeps its exact order.

Several workers keep no exact order anyway, so they share the first number, down to the second.
"""

HORIZON = 0.1
"""Seconds of work to hold: enough to cover a claim, and all that an urgent job waits behind."""

MOST_JOBS = 2_000
"""Claimed half at a time. Larger batches are no cheaper per job."""

MOST_BYTES = 16_000_000

SHORTEST_WAIT, LONGEST_WAIT = USUAL_WAIT, 5
"""Bounds on the seconds that a claimed job waits for a slot before it goes back to the store."""


class Prefetch:
    """Aims to hold what will start within `HORIZON`, going by the jobs that have just run."""

    def __init__(self, concurrency: int) -> None:
        self.target = 0
        self.stranded_after: float = SHORTEST_WAIT
        """A claimed job that has found no slot in this time goes back, for another worker."""
        self.is_moving = False
        """Whether any job has finished since the last claim that brought some."""
        self._concurrency = concurrency
        self._streak = 0
        self._most = MOST_JOBS
        self._measured_at = monotonic()
        self._busy_time = 0.0
        self._got_all = True
        self._turn_at = 0.0

    @property
    def low_water(self) -> int:
        """How few jobs may be waiting for a slot before the next claim."""
        # If the store had no more to give, a claim is in vain until those at hand have ended.
        return self.target * 3 // 5 if self._got_all and not self.until_turn() else 0

    def until_turn(self) -> float:
        """Return the seconds for which to leave quick jobs to other workers."""
        return max(self._turn_at - monotonic(), 0) if self.target else 0

    def note_finished(self, count: int, busy_time: float, peers: int) -> None:
        """Take in that `count` more jobs have ended, bringing all time in slots to `busy_time`."""
        if not count:
            return
        self.is_moving = True
        now, busy = monotonic(), busy_time - self._busy_time
        # Jobs that began together end together, which says nothing of their rate.
        # Nor does time with every slot empty, or a slow store would get ever smaller claims.
        elapsed = max(min(now - self._measured_at, busy), busy / self._concurrency, 1e-6)
        self._measured_at, self._busy_time = now, busy_time
        # Many slots share one loop, so even no-ops sit in theirs for as long as a round takes.
        quick = busy / count < max(QUICK, self._concurrency * 1e-4)
        # One slow round may only mean that the process had to wait for a core.
        self._streak = self._streak + count if quick else self._streak // 2
        wanted = min(int(count / elapsed * HORIZON), 8 * self._streak, self._most)
        is_proven = quick and self._streak >= max(EVIDENCE / peers, LEAST_EVIDENCE)
        self.target = wanted if is_proven else 0

    def note_claimed(
        self, jobs: Sequence[ClaimedJob], wanted: int, seconds: float, peers: int
    ) -> None:
        """Take in what a claim brought, and how long it took."""
        self._got_all, self.is_moving = len(jobs) == wanted, False
        self._turn_at = monotonic() + crowd.rest_after_claim(seconds, peers)
        # Where claims are slow, as in a crowd, handing jobs back only makes them slower.
        wait = max(10 * seconds, self.stranded_after / 2, SHORTEST_WAIT)
        self.stranded_after = min(wait, LONGEST_WAIT)
        size = sum([len(job.payload) for job in jobs if job.payload])
        self._most = min(MOST_JOBS, MOST_BYTES * len(jobs) // (size + 1))

    def reset(self) -> None:
        self.target = self._streak = 0
