"""Runs operations on one connection for any number of threads and event loops.

Work queues up for one thread, which runs all the tasks that can share a commit together. A
sync caller who finds the connection idle uses it directly, and so pays for no hand-over.
"""

import asyncio
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias, TypeVar

from handloom.stores.engine.database import (
    Connection,
    ConnectionLostError,
    Database,
    DuplicateRowError,
)
from handloom.stores.engine.queries import Operation
from handloom.stores.engine.tasks import Task, deliver
from handloom.stores.errors import StoreBusyError, StoreError, StoreUnavailableError

T = TypeVar("T")
Perform: TypeAlias = Callable[[Operation[list[str]]], list[str]]
"""Runs an operation on a new connection, as one transaction."""

_IDLE_SECONDS = 5
"""The thread ends after this long without work, so that a forgotten store can be collected."""
_RECONNECT_PAUSE = 0.1
_CLOSE_WAIT = 1
"""Seconds that `close` waits for work under way, which then closes the connection as it ends."""


class Executor:
    """Runs `prepare` when it first connects. With `create`, a missing database file is made."""

    def __init__(
        self,
        database: Database,
        prepare: Callable[[Perform], Iterable[str]],
        *,
        create: bool,
        patience: float,
    ) -> None:
        self._database = database
        self._prepare = prepare
        self._create = create
        self._patience = patience
        self._connection: Connection | None = None
        self._has_connected = False
        self._outage: tuple[float, Exception] | None = None
        """Tasks queued before this time have waited long enough, behind one that got this error."""
        self.migrated: list[str] = []
        """The migrations that opening the store applied."""
        self._start_afresh()
        with _registry_lock:
            _executors.add(self)

    def _start_afresh(self) -> None:
        self._lock_type = threading.Lock
        """gevent replaces it, and a real lock or queue would then block every greenlet."""
        self._queue: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._turn = threading.Lock()
        """Held by whoever is using the connection."""
        self._starting = threading.Lock()
        self._serving = self._closing = False

    def _follow_gevent(self) -> None:
        if self._lock_type is not threading.Lock:
            self._start_afresh()

    def _end_turn(self) -> None:
        if self._closing:
            self._disconnect()
            self._closing = self._has_connected = False
        self._turn.release()

    def sibling(self) -> "Executor":
        """An executor with a connection of its own, where the database can have two."""
        if self._database.in_memory:
            return self
        return Executor(self._database, self._prepare, create=self._create, patience=self._patience)

    def submit(self, task: Task) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        self._put(task, future)
        return future

    def run(self, task: Task) -> "asyncio.Future[Any]":
        future = asyncio.get_running_loop().create_future()
        self._put(task, future)
        return future

    def _put(self, task: Task | None, waiter: Any = None) -> None:
        self._follow_gevent()
        if task is not None:
            task.waiter, task.queued_at = waiter, time.monotonic()
        self._queue.put(task)
        if not self._serving:
            with self._starting:
                if not self._serving:
                    threading.Thread(target=self._serve, name="handloom-store", daemon=True).start()
                    self._serving = True

    def run_sync(self, task: Task) -> Any:
        self._follow_gevent()
        unfinished = [task]
        if self._queue.empty() and self._turn.acquire(blocking=False):
            try:
                unfinished = self._try_once(unfinished)
            finally:
                self._end_turn()
        if unfinished:
            done = threading.Lock()
            done.acquire()
            self._put(task, done)
            done.acquire()
        if task.error is not None:
            raise task.error
        return task.result

    @contextmanager
    def hold(self) -> Iterator[Connection]:
        """Use the connection directly, between tasks. Nothing is tried again."""
        self._follow_gevent()
        self._turn.acquire()
        try:
            yield self._connection or self._connect()
        except ConnectionLostError:
            self._disconnect()
            raise
        finally:
            self._end_turn()

    def close(self) -> None:
        """Close the connection, once what is being written is done. Later work reopens it."""
        self._closing = True
        if self._turn.acquire(timeout=_CLOSE_WAIT):
            self._end_turn()
        if self._serving:
            self._put(None)

    def _disconnect(self) -> None:
        if self._connection is not None and not self._database.in_memory:
            self._connection.close()
            self._connection = None

    def _serve(self) -> None:
        while True:
            try:
                first = self._queue.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                first = None
            if first is not None:
                self._run_queued(first)
                continue
            with self._starting:
                self._serving = False
                if self._queue.empty():
                    return
                self._serving = True

    def _run_queued(self, first: Task) -> None:
        self._turn.acquire()
        try:
            queued = [first, *(self._queue.get() for _ in range(self._queue.qsize()))]
            tasks = [task for task in queued if task is not None]
            if self._outage:
                tasks = self._fail_overdue(tasks, *self._outage)
            together: dict[type[Task], list[Task]] = {}
            for task in tasks:
                if task.shares_commit:
                    together.setdefault(type(task), []).append(task)
            groups = [[task] for task in tasks if not task.shares_commit]
            unreachable = None
            for group in [*together.values(), *groups]:
                # One try serves all who wait, since each may take the whole connect timeout.
                unreachable = unreachable or self._try_to_connect()
                unfinished = (
                    self._recover(group, unreachable) if unreachable else self._try_once(group)
                )
                deliver([task for task in group if task.is_done])
                for task in unfinished:
                    self._queue.put(task)
            reconnecting = self._connection is None and not self._queue.empty()
        finally:
            self._end_turn()
        if reconnecting:
            time.sleep(_RECONNECT_PAUSE)

    def _fail_overdue(self, tasks: list[Task], before: float, error: Exception) -> list[Task]:
        """Return the others. Another try to connect could take these far past their patience."""
        overdue = [task for task in tasks if task.queued_at < before]
        for task in overdue:
            task.fail(error)
        deliver(overdue)
        return [task for task in tasks if not task.is_done]

    def _try_once(self, tasks: list[Task]) -> list[Task]:
        """Run tasks in one transaction, and return those that should be tried again."""
        first = tasks[0]
        sent = False
        try:
            connection = self._connection or self._connect()
            sent = first.write
            if len(tasks) == 1:
                first.succeed(_perform(connection, first.start(), write=first.write))
            else:
                results = _perform(connection, first.start_together(tasks), write=True)
                for task, result in zip(tasks, results, strict=True):
                    task.succeed(result)
        except Exception as error:
            if isinstance(error, ConnectionLostError):
                self._disconnect()
                for task in tasks:
                    task.doubt(sent)
            return self._recover(tasks, error)
        except BaseException:  # Ctrl-C may have come in the middle of a statement.
            self._disconnect()
            raise
        return []

    def _recover(self, tasks: list[Task], error: Exception) -> list[Task]:
        blocked = isinstance(error, StoreBusyError)
        affects_all = isinstance(error, StoreUnavailableError) and not (
            blocked and self._database.locks_rows
        )
        if len(tasks) > 1 and not affects_all:
            # Only the one at fault should fail, or wait.
            for task in tasks:
                task.shares_commit = False
            return tasks
        # A store that never answered is more likely misnamed than restarting.
        restarting = isinstance(error, ConnectionLostError) and self._has_connected
        waited = error.waited if isinstance(error, ConnectionLostError) else 0
        if waited >= max(self._patience, 1):
            self._outage = time.monotonic() - waited / 2, error
        for task in tasks:
            # The write that went unanswered was committed just as it was being repeated.
            overtaken = task.in_doubt and isinstance(error, DuplicateRowError)
            if not ((blocked or restarting or overtaken) and task.may_wait(self._patience, waited)):
                task.fail(error)
        return [task for task in tasks if not task.is_done]

    def _try_to_connect(self) -> Exception | None:
        try:
            if self._connection is None:
                self._connect()
        except Exception as error:
            return error
        return None

    def _connect(self) -> Connection:
        connection = self._database.connect(create=self._create)
        try:
            # A reconnection skips this, so that running code survives a newer version's migrations.
            if not self._has_connected:
                self.migrated += self._prepare(partial(_perform, connection, write=True))
        except BaseException:
            connection.close()
            raise
        self._connection, self._has_connected = connection, True
        return connection


def _perform(connection: Connection, operation: Operation[T], *, write: bool) -> T:
    """Drive an operation to its end and commit. It may catch the errors of its statements."""
    step: Callable[[], Any] = operation.__next__
    try:
        while True:
            try:
                statement = step()
            except StopIteration as stop:
                connection.commit()
                result: T = stop.value
                return result
            try:
                step = partial(operation.send, connection.execute(statement, write=write))
            except StoreError as error:
                step = partial(operation.throw, error)
    except BaseException:
        connection.rollback()
        raise


# No connection may cross a fork. A child that inherits SQLite's belief that it holds the file's
# locks never takes them, and would lose its writes when the parent closed the file.
_executors: weakref.WeakSet[Executor] = weakref.WeakSet()
_registry_lock = threading.Lock()
_forking: list[Executor] = []


def _before_fork() -> None:
    _registry_lock.acquire()
    for executor in list(_executors):
        executor._turn.acquire()
        _forking.append(executor)
        executor._disconnect()


def _after_fork(resume: Callable[[Executor], None]) -> None:
    while _forking:
        resume(_forking.pop())
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=partial(_after_fork, lambda executor: executor._turn.release()),
        after_in_child=partial(_after_fork, Executor._start_afresh),
    )
