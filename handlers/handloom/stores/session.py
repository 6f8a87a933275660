"""What one worker asks of the store: claims, settlements, its lease and the chores."""

import os
import secrets
import socket
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from itertools import count
from typing import cast

from handloom._util.micros import micros
from handloom.stores.engine.queries import Operation
from handloom.stores.engine.tasks import Task
from handloom.stores.errors import StoreBusyError
from handloom.stores.operations import common, graphs, leases, retention, settling
from handloom.stores.operations.claiming import Claimer
from handloom.stores.records import (
    ClaimedJob,
    Exchange,
    Renewal,
    Retention,
    Settlement,
    WorkerProfile,
)
from handloom.stores.store import Store

_PRUNE_EVERY = 60
"""Seconds between removals of old jobs, unless the retention is shorter or there is a backlog."""


class Session:
    """Call `exchange`, `maintain` and `leave` one at a time, and `renew` from any thread."""

    def __init__(self, store: Store, profile: WorkerProfile, id: str | None = None) -> None:
        """Begin a worker's session, or take up the one with that `id` in order to end it."""
        database, executor = store.database, store.executor
        self.id = id or f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(4)}"
        self.workers = 1
        """How many workers the store had at the last `maintain`."""
        self._database = database
        self._executor = executor
        # A long transaction of this process must not keep its lease from being renewed.
        self._lease_executor = executor.sibling()
        self._profile = profile
        self._served = {n: job for job in profile.jobs for n in (*job.policy.aliases, job.name)}
        self._claimer = Claimer(
            self.id, self._served, profile.queues, database.claims_in_one_statement
        )
        self._tokens = count(secrets.randbits(61))
        self._unanswered: set[int] = set()
        """Tokens of claims that may have been committed although the worker never heard."""
        self._settled: Counter[str] = Counter()
        self._reported: Counter[str] = Counter()
        self._extended_at = self._pruned_at = -float("inf")
        clock = database.dialect.clock
        self._time = time.monotonic if clock is None else clock.time

    def exchange(
        self,
        succeeded: Sequence[ClaimedJob],
        settlements: Sequence[Settlement],
        slots: int,
        ahead: int = 0,
    ) -> Future[Exchange]:
        """Settle and then claim. After an error, send the same again.

        Jobs under a limit fill only the `slots` that are free; others are also claimed `ahead`.
        """
        return self._executor.submit(self._exchange(succeeded, settlements, slots, ahead))

    def exchange_sync(
        self,
        succeeded: Sequence[ClaimedJob],
        settlements: Sequence[Settlement],
        slots: int,
        ahead: int = 0,
    ) -> Exchange:
        """The same, on the caller's thread if the connection is free, which is sooner."""
        task = self._exchange(succeeded, settlements, slots, ahead)
        return cast(Exchange, self._executor.run_sync(task))

    def _exchange(
        self,
        succeeded: Sequence[ClaimedJob],
        settlements: Sequence[Settlement],
        slots: int,
        ahead: int,
    ) -> Task:
        def operation() -> Operation[Exchange]:
            if slots + ahead and self._time() - self._extended_at > self._profile.lease / 2:
                yield from self._extend()
            if self._unanswered:
                yield from leases.hand_back(self.id, self._unanswered)
            lost = yield from settling.settle(succeeded, settlements, self._served)
            if not slots + ahead:
                return Exchange([], lost, None)
            token = next(self._tokens)
            self._unanswered.add(token)
            jobs, retry_in = yield from self._claimer.claim(token, slots, ahead)
            if not jobs and (yield from graphs.sweep()):
                retry_in = 0
            return Exchange(jobs, lost, retry_in)

        def committed() -> None:
            self._unanswered.clear()
            self._settled["succeeded"] += len(succeeded)
            self._settled.update([each.verdict for each in settlements])

        return Task(operation, committed=committed)

    def renew(self, held: Sequence[ClaimedJob]) -> Future[Renewal]:
        """Extend the lease, also when no job is held: it is what shows the worker as live."""

        def operation() -> Operation[Renewal]:
            try:
                yield from self._extend()
                yield from self._report()
            except StoreBusyError:
                if not self._database.extend_backup_lease(self.id, self._profile.lease):
                    raise
            return (yield from leases.check(held))

        return self._lease_executor.submit(Task(operation))

    def single_out(self, job: ClaimedJob) -> Future[bool]:
        """Record that the job runs by itself, so that a crash is its fault. False if it is lost."""

        def operation() -> Operation[bool]:
            limit = self._served[job.name].policy.max_attempts
            [(held,)] = yield leases.sql.single_out(id=job.id, token=job.token, max_attempts=limit)
            return bool(held)

        return self._executor.submit(Task(operation))

    def maintain(self, keep: Retention = Retention()) -> Future[bool]:  # noqa: B008  (immutable)
        """Do the store's chores, and return whether more are waiting. Idle, it writes nothing."""

        def operation() -> Operation[bool]:
            for worker in (yield from leases.reap(self.id, self._database.has_backup_lease)):
                self._database.drop_backup_lease(worker)
            [(self.workers,)] = yield leases.sql.workers.alone()
            if (yield from graphs.sweep()):
                return True
            lanes = yield from self._claimer.survey("scheduled")
            # Under a steady flow of delayed jobs this always holds, so the rest cannot wait for it.
            promoting = any(lane.age >= 0 for lane in lanes)
            yield from self._database.maintain()
            if self._time() - self._pruned_at < min(_PRUNE_EVERY, *keep):
                return promoting
            if not (has_backlog := (yield from retention.prune(keep))):
                self._pruned_at = self._time()
            return has_backlog or promoting

        return self._executor.submit(Task(operation))

    def has_work(self) -> Future[bool]:
        """Whether any job that this worker serves is due, or is running on any worker."""

        def operation() -> Operation[bool]:
            if (yield from graphs.sweep()):
                return True
            lanes = yield from common.survey("scheduled", "pending", "running")
            return any(
                lane.state == "running"
                or (not lane.paused and (lane.state == "pending" or lane.age >= 0))
                for lane in filter(self._claimer.serves, lanes)
            )

        return self._executor.submit(Task(operation))

    def leave(self) -> Future[None]:
        """Hand back every job still held, unspent, and remove the worker."""

        def operation() -> Operation[None]:
            yield from leases.hand_back(self.id)
            yield leases.sql.remove(workers=[self.id])
            yield from self._report()

        # This comes first, so that a renewal still under way cannot bring the worker back.
        self.abandon()
        return self._executor.submit(
            Task(operation, committed=lambda: self._database.drop_backup_lease(self.id))
        )

    def abandon(self) -> None:
        """Stop without handing anything back: the jobs are the worker's until its lease ends."""
        if self._lease_executor is not self._executor:
            self._lease_executor.close()

    def _extend(self) -> Operation[None]:
        began, profile = self._time(), self._profile
        lease = {"worker": self.id, "lease": micros(profile.lease)}
        if (yield leases.sql.extend.alone(**lease)) != [(1,)]:
            yield leases.sql.renew.alone(
                **lease,
                host=socket.gethostname(),
                pid=os.getpid(),
                concurrency=profile.concurrency,
                names=sorted(self._served),
                queues=list(profile.queues) if profile.queues else None,
            )
        self._extended_at = began

    def _report(self) -> Operation[None]:
        settled = Counter(dict(self._settled))
        news = settled - self._reported
        counts = {verdict: news[verdict] for verdict in ("succeeded", "failed", "retried")}
        if any(counts.values()):
            yield leases.sql.report.alone(worker=self.id, **counts)
            self._reported = settled
