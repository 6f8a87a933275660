"""The upkeep that every worker does between claims."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol, TypeVar

from handloom.stores.contact import Contact
from handloom.stores.engine.database import Database
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import graphs, inboxes, leases, retention
from handloom.stores.operations.claiming import Claimer
from handloom.stores.operations.expiry import Expirer
from handloom.stores.pieces import Chore
from handloom.stores.records import ClaimedJob, Retention

T = TypeVar("T")

_PRUNE_EVERY = 60
"""Seconds between removals of old jobs, unless the retention is shorter or there is a backlog."""


class RunChore(Protocol):
    def __call__(self, operation: Callable[[], Operation[T]], /) -> T: ...


class Chores:
    def __init__(
        self,
        worker: str,
        database: Database,
        claimer: Claimer,
        contact: Contact | None,
        run: RunChore,
        time: Callable[[], float],
    ) -> None:
        self.workers = 1
        """How many workers the store had at the last `maintain`."""
        self.peers = 1
        """How many of them, with this one, serve the same jobs and queues."""
        self.needs_sweep = False
        """Whether the last claim found that `sweep` may make work."""
        self.next_timeout_in = math.inf
        """Seconds from the last `maintain` until a wait for a message ends, if that is soon."""
        self._worker = worker
        self._database = database
        self._claimer = claimer
        self._contact = contact
        self._run = run
        self._time = time
        self._expirer = Expirer()
        self._pruner = retention.Pruner()
        self._pruned_at = -math.inf
        self._reaping = Chore("take over from dead workers")
        self._sweeping = Chore("link jobs to their parents")
        self._expiring = Chore("skip the jobs that have expired")
        self._promoting = Chore("queue the jobs that are due")
        self._waking = Chore("queue the jobs whose wait has timed out")
        self._vacuuming = Chore("look after the database")
        self._pruning = Chore("remove old jobs")

    def note_claim(self, jobs: Sequence[ClaimedJob]) -> Operation[None]:
        if not jobs and not self._sweeping.is_paused:
            self.needs_sweep = yield from graphs.needs_sweep()
        self.needs_sweep |= self._claimer.may_have_expired

    def maintain(self, keep: Retention = Retention()) -> bool:  # noqa: B008  (immutable)
        """Do a piece of each chore, and return whether more is waiting. Idle, it writes nothing."""
        self.next_timeout_in = math.inf
        self._reaping.do(lambda _: self._run(self._reap))
        unfinished = [
            self.sweep(),
            self._waking.do(self._wake_due),
            self._promoting.do(lambda _: self._run(self._claimer.tend)),
            self._vacuuming.do(lambda _: bool(self._run(self._database.maintain))),
        ]
        if self._time() - self._pruned_at >= min(_PRUNE_EVERY, *keep):
            unfinished.append(self._pruning.do(partial(self._prune, keep)))
        return any(unfinished)

    def sweep(self) -> bool:
        """Tell graphs what callers have left for them, and skip expired jobs. False if idle."""
        self.needs_sweep = False
        tied = self._sweeping.do(lambda size: self._run(partial(graphs.sweep, size)))
        expire = self._expirer.expire
        return self._expiring.do(lambda size: self._run(partial(expire, size))) or tied

    def _reap(self) -> Operation[bool]:
        watch = self._contact.note_answer if self._contact else leases.Watch
        for worker in (
            yield from leases.reap(self._worker, watch, self._database.has_backup_lease)
        ):
            self._database.drop_backup_lease(worker)
        [(self.workers, others)] = yield leases.sql.workers.alone(worker=self._worker)
        self.peers = others + 1
        return False

    def _wake_due(self, size: int) -> bool:
        self.next_timeout_in = self._run(partial(inboxes.wake_due, size))
        return not self.next_timeout_in

    def _prune(self, keep: Retention, size: int) -> bool:
        if not (has_backlog := self._run(partial(self._pruner.prune, keep, size))):
            self._pruned_at = self._time()
        return has_backlog
