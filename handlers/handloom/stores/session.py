"""What one worker asks of the store: claims, settlements and its lease."""

import logging
import os
import secrets
import socket
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import count
from typing import TypeVar, cast

from handloom._util.micros import micros
from handloom.declarations.names import unmarked
from handloom.declarations.policy import declared_queues
from handloom.stores.chores import Chores
from handloom.stores.contact import Contact
from handloom.stores.engine.database import ConnectionLostError, Wake
from handloom.stores.engine.queries import Operation
from handloom.stores.engine.tasks import Task
from handloom.stores.errors import StoreBusyError, StoreUnavailableError
from handloom.stores.operations import (
    common,
    graphs,
    leases,
    progress,
    settling,
    starts,
)
from handloom.stores.operations.claiming import Claimer
from handloom.stores.pieces import BlockedError
from handloom.stores.records import (
    ClaimedJob,
    Exchange,
    Renewal,
    Settlement,
    WorkerProfile,
    successes,
)
from handloom.stores.store import Store

T = TypeVar("T")

log = logging.getLogger("handloom.worker")

_READ_CLOCK_EVERY = 10
"""Seconds. Two clocks drift apart by less than a millisecond in that time."""


class _SettlingError(Exception):
    """Some of the outcomes that were sent as one cannot be written."""


class Session:
    """Call `exchange`, `leave` and the `chores` one at a time, and `renew` from any thread."""

    def __init__(self, store: Store, profile: WorkerProfile, id: str | None = None) -> None:
        """Begin a worker's session, or take up the one with that `id` in order to end it."""
        database, executor = store.database, store.executor
        self.id = id or f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(4)}"
        self.busy_at = 0.0
        """When, on the monotonic clock, the store last answered that it was locked."""
        self._store = store
        self._database = database
        self._executor = executor
        # A long transaction of this process must not keep its lease from being renewed.
        self._lease_executor = executor.sibling()
        self._profile = profile
        self.served = {n: job for job in profile.jobs for n in job.stored_names}
        own_queues = [job.policy.queue for job in profile.jobs]
        declared = declared_queues([*own_queues, *profile.declared_queues])
        self._claimer = Claimer(self.id, self.served, profile.queues, declared, database)
        self._tokens = count(secrets.randbits(61))
        self._unanswered: set[int] = set()
        """Tokens of claims that may have been committed although the worker never heard."""
        self._late: deque[ClaimedJob] = deque()
        self._recount: Future[None] | None = None
        self._settled: Counter[str] = Counter()
        self._succeeded_beside = 0
        """Counted apart from `_settled`, since another thread does it."""
        self._reported: Counter[str] = Counter()
        self._extended_at = self._clock_read_at = -float("inf")
        clock = database.dialect.clock
        self._time = time.monotonic if clock is None else clock.time
        # A manual clock skips ahead with the store at hand, and a file is never out of reach.
        trusting = not database.locks_rows
        self._contact = None if clock else Contact(profile.lease, trusting=trusting)
        self._has_stopped = False
        self._deferred: set[str] = set()
        """The jobs whose outcome is waiting, of which the log has told."""
        self.chores = Chores(
            self.id, database, self._claimer, self._contact, self.run_chore, self._time
        )

    def exchange(
        self,
        succeeded: Sequence[ClaimedJob],
        settlements: Sequence[Settlement],
        slots: int,
        ahead: int = 0,
    ) -> Future[Exchange]:
        """Settle and then claim. After an error, send the same again, and later what is deferred.

        It claims for the `slots` that are free, and `ahead` for those that soon will be.
        """
        task = self._exchange(succeeded, settlements, slots, ahead, apart=True)
        return self._executor.submit(task)

    def exchange_sync(
        self,
        succeeded: Sequence[ClaimedJob],
        settlements: Sequence[Settlement],
        slots: int,
        ahead: int = 0,
    ) -> Exchange:
        """The same but sooner: on the caller's thread, and at first with all outcomes as one."""
        task = self._exchange(succeeded, settlements, slots, ahead, apart=False)
        try:
            return cast(Exchange, self._executor.run_sync(task))
        except _SettlingError:
            return self.exchange(succeeded, settlements, slots, ahead).result()

    def succeed_beside(self, jobs: Sequence[ClaimedJob]) -> Future[bool] | None:
        """Start to record successes on the lease's connection, if a claim need not wait for them.

        Unless the future gives True, send them again as settlements of an `exchange`.
        """
        if not (jobs and self._database.locks_rows and self._claimer.is_indifferent_to(jobs)):
            return None

        def operation() -> Operation[bool]:
            if are_recorded := (yield from settling.succeed(jobs, alone=True)):
                self._succeeded_beside += len(jobs)
            return are_recorded

        # One statement, tried once, keeps no renewal waiting for long.
        return self._lease_executor.submit(Task(operation, is_patient=False))

    def _exchange(
        self,
        succeeded: Sequence[ClaimedJob],
        settlements: Sequence[Settlement],
        slots: int,
        ahead: int,
        *,
        apart: bool,
    ) -> Task:
        deferred: list[Settlement] = []
        stranded: set[int] = set()

        def operation() -> Operation[Exchange]:
            nonlocal deferred, stranded
            if slots + ahead and self._time() - self._extended_at > self._profile.lease / 2:
                yield from self._extend()
            if self._unanswered:
                stranded = yield from leases.hand_back(self.id, self._unanswered)
            settle = self._settle_apart if apart else self._settle_together
            lost, deferred = yield from settle(succeeded, settlements)
            yield from self._claimer.note_ends([*succeeded, *(each.job for each in settlements)])
            if not slots + ahead:
                return Exchange([], lost, None, deferred)
            token = next(self._tokens)
            self._unanswered.add(token)
            jobs, retry_in = yield from self._claimer.claim(token, slots, ahead, self.chores.peers)
            yield from self.chores.note_claim(jobs)
            return Exchange(jobs, lost, retry_in, deferred)

        def committed() -> None:
            self._unanswered = stranded
            self._settled["succeeded"] += len(succeeded)
            self._settled.update([each.verdict for each in settlements])
            self._settled.subtract([each.verdict for each in deferred])

        return Task(lambda: self._answered(operation()), committed=committed)

    def _settle_together(
        self, succeeded: Sequence[ClaimedJob], settlements: Sequence[Settlement]
    ) -> Operation[tuple[list[str], list[Settlement]]]:
        try:
            return (yield from settling.settle(succeeded, settlements, self.served)), []
        except ConnectionLostError:
            raise
        except Exception as error:
            if isinstance(error, StoreUnavailableError) and not self._database.locks_rows:
                raise  # It would meet each outcome alike.
            raise _SettlingError from error

    def _settle_apart(
        self, succeeded: Sequence[ClaimedJob], settlements: Sequence[Settlement]
    ) -> Operation[tuple[list[str], list[Settlement]]]:
        outcomes = [*settlements, *successes(succeeded)]
        lost, failures = yield from settling.settle_apart(outcomes, self.served)
        self._deferred -= {each.job.id for each in outcomes} - {each.job.id for each, _ in failures}
        for each, error in failures:
            if each.job.id not in self._deferred:
                self._deferred.add(each.job.id)
                log.warning("The outcome of %s %s must wait: %s", each.job.name, each.job.id, error)
        return lost, [each for each, _ in failures]

    def _answered(self, operation: Operation[T]) -> Operation[T]:
        """Note that the store answers, even if only to say that it is locked."""
        try:
            return (yield from operation)
        except StoreBusyError:
            self.busy_at = time.monotonic()
            raise

    def renew(self, held: Sequence[ClaimedJob]) -> Future[Renewal]:
        """Extend the lease, also when no job is held: it is what shows the worker as live."""

        def operation() -> Operation[Renewal]:
            try:
                yield from self._extend()
                yield from self._report()
            except StoreBusyError:
                if not self._database.extend_backup_lease(self.id, self._profile.lease):
                    raise
            if self._contact:
                self._contact.note_answer()
            return (yield from leases.check(held))

        return self._lease_executor.submit(Task(operation))

    def subscribe(self, wake: Wake) -> Callable[[], None]:
        """As `Store.subscribe`, on the lease's connection, so that a worker needs only two."""
        return self._store.subscribe(wake, self._lease_executor)

    def single_out(self, job: ClaimedJob) -> Future[bool]:
        """Record that the job runs by itself, so that a crash is its fault. False if it is lost."""
        return self._executor.submit(Task(partial(self._single_out, job)))

    def _single_out(self, job: ClaimedJob) -> Operation[bool]:
        limit = self.served[job.name].policy.max_attempts
        [(held,)] = yield leases.sql.single_out(id=job.id, token=job.token, max_attempts=limit)
        return bool(held)

    def take_over(self, jobs: Sequence[ClaimedJob]) -> Future[list[ClaimedJob]]:
        """Hold in another worker's place those that it still holds. A lone job is singled out."""
        token = next(self._tokens)

        def operation() -> Operation[list[ClaimedJob]]:
            yield from self._extend()
            taken = yield from leases.take_over(self.id, token, jobs)
            if len(taken) == 1:
                yield from self._single_out(taken[0])
            return taken

        return self._executor.submit(Task(operation))

    def recount_start(self, job: ClaimedJob) -> Future[None]:
        """Count a job against its rates from now. Call it from one thread only."""
        self._late.append(job)
        if len(self._late) > 1 and self._recount and not self._recount.done():
            return self._recount  # It has yet to take an earlier job, so it will take this one too.
        batch: list[ClaimedJob] = []

        def operation() -> Operation[None]:
            while self._late:
                batch.append(self._late.popleft())
            return starts.recount(self.served, batch)

        self._recount = self._executor.submit(Task(operation))
        return self._recount

    def save_progress(self, reports: Sequence[tuple[ClaimedJob, progress.Report]]) -> Future[None]:
        return self._executor.submit(Task(partial(progress.save, reports)))

    def run_chore(self, operation: Callable[[], Operation[T]]) -> T:
        """Run an operation, but raise `BlockedError` sooner than wait for a locked row."""

        def impatient() -> Operation[T]:
            try:
                return (yield from self._answered(operation()))
            except StoreBusyError as error:
                if self._database.locks_rows:
                    raise BlockedError(str(error)) from None
                raise

        return cast(T, self._executor.run_sync(Task(impatient)))

    def has_work(self) -> Future[bool]:
        """Whether any job that this worker serves is due, or is running on any worker."""

        def operation() -> Operation[bool]:
            if (yield from graphs.needs_sweep()):
                return True
            if self._claimer.has_work_in((yield from self._claimer.lanes())):
                return True  # The rest steps over the dead rows of all the jobs that have run.
            lanes = yield from common.survey("scheduled", "pending", "running")
            is_under_way = self._claimer.has_work_in(lanes) or any(
                lane.state == "running"
                or (lane.state == "scheduled" and not lane.paused and lane.age >= 0)
                for lane in filter(self._claimer.serves, lanes)
            )
            return is_under_way or (yield from self._claimer.has_due_reminders())

        return self._executor.submit(Task(operation))

    def leave(self, *, crashed: bool = False) -> Future[None]:
        """Hand back every job still held, as a reaper would if `crashed`, and remove the worker."""

        def operation() -> Operation[None]:
            # A reaper gets those that are locked.
            if not (yield from leases.hand_back(self.id, crashed=crashed)):
                yield leases.sql.remove(workers=[self.id])
            yield from self._report()

        # This comes first, so that a renewal still under way cannot bring the worker back.
        self.abandon()
        return self._executor.submit(
            Task(operation, committed=lambda: self._database.drop_backup_lease(self.id))
        )

    def abandon(self) -> None:
        """Stop without handing anything back: the jobs are the worker's until its lease ends."""
        self._has_stopped = True
        if self._lease_executor is not self._executor:
            self._lease_executor.close()

    def _extend(self) -> Operation[None]:
        if self._has_stopped:  # A renewal that was still queued would bring the worker back.
            return
        began, profile = self._time(), self._profile
        if began - self._clock_read_at > _READ_CLOCK_EVERY:
            yield from self._store.read_clock()
            self._clock_read_at = began
        lease = {"worker": self.id, "lease": micros(profile.lease)}
        if (yield leases.sql.extend.alone(**lease)) != [(1,)]:
            yield leases.sql.renew.alone(
                **lease,
                host=socket.gethostname(),
                pid=os.getpid(),
                concurrency=profile.concurrency,
                names=sorted(set(map(unmarked, self.served))),
                queues=list(profile.queues) if profile.queues else None,
            )
        self._extended_at = began

    def _report(self) -> Operation[None]:
        settled = Counter(dict(self._settled)) + Counter(succeeded=self._succeeded_beside)
        news = settled - self._reported
        counts = {verdict: news[verdict] for verdict in ("succeeded", "failed", "retried")}
        if any(counts.values()):
            yield leases.sql.report.alone(worker=self.id, **counts)
            self._reported = settled
