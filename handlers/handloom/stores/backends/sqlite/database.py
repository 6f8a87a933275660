"""SQLite in a file, and in memory."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from handloom._util.clock import ManualClock
from handloom._util.micros import micros
from handloom.stores.backends.sqlite.connection import SqliteConnection
from handloom.stores.backends.sqlite.notifier import SOON, Listener, Notifier
from handloom.stores.engine.database import (
    LOOKOUT,
    LOOKOUT_PAUSE,
    Announcer,
    Database,
    Hold,
    Identity,
    Wake,
)
from handloom.stores.engine.dialects import Dialect
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.engine.tasks import Task
from handloom.stores.errors import StoreError
from handloom.stores.operations import schema

sql = Queries("upkeep")

_POLL = 0.05
"""Seconds between looks for commits that sent no notification, such as the application's own."""

_creating = threading.Lock()
"""Closing a descriptor drops all of a process's locks on that file, so no connection may open a new
file until its maker has closed it."""


class MemoryDatabase(Database):
    description = "memory://"
    in_memory = True

    def __init__(self, clock: ManualClock | None) -> None:
        self.dialect = Dialect("sqlite", clock)
        self._listeners: list[Wake] = []

    def connect(self, *, create: bool) -> SqliteConnection:
        return SqliteConnection(":memory:", self.dialect, self._wake)

    def listen(self, wake: Wake, stop: threading.Event, hold: Hold) -> None:
        self._listeners.append(wake)
        wake()  # For what was written before this thread got here.
        stop.wait()
        self._listeners.remove(wake)

    def identify(self) -> Operation[Identity]:
        return Identity((yield schema.sql.identity.alone()))

    def known_identity(self) -> object:
        return "no other connection can reach it"

    def _wake(self) -> None:
        for wake in list(self._listeners):
            wake()


class FileDatabase(Database):
    def __init__(self, path: Path, clock: ManualClock | None) -> None:
        self.dialect = Dialect("sqlite", clock)
        self.description = f"sqlite:///{path}"
        self._path = path
        self._notifier = Notifier(str(path))

    def connect(self, *, create: bool) -> SqliteConnection:
        with _creating:
            if create:
                self._create()
            elif not self._path.exists():
                raise StoreError(f"there is no store at {self._path}")
        return SqliteConnection(str(self._path), self.dialect, self._notifier.notify)

    def _create(self) -> None:
        """Make the file readable by its owner only. SQLite gives its side files the same mode."""
        try:
            os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except FileExistsError:
            pass
        except OSError as error:
            raise StoreError(f"cannot create the store {self._path}: {error.strerror}") from None

    def listen(self, wake: Wake, stop: threading.Event, hold: Hold) -> None:
        with closing(Listener(self._notifier)) as listener:
            seen, lookout_until = None, 0.0
            while True:
                listener.bind_lowest()
                heard = listener.wait(LOOKOUT_PAUSE if time.monotonic() < lookout_until else _POLL)
                if stop.is_set():
                    return
                if heard == SOON:
                    lookout_until = time.monotonic() + LOOKOUT
                elif heard:
                    wake()
                    continue
                with suppress(StoreError), hold() as connection:
                    if seen != (seen := connection.execute(sql.data_version.alone(), write=False)):
                        wake()

    def announcer(self, submit: Callable[[Task], Future[Any]]) -> Announcer:
        return self._notifier

    def identify(self) -> Operation[Identity]:
        [(file,)] = yield schema.sql.identity.alone()
        return Identity(Path(file).resolve() if file else None)

    def known_identity(self) -> object:
        return self._path

    def maintain(self) -> Operation[None]:
        """Only a worker lets the log grow, since a longer one slows down single enqueues."""
        yield sql.checkpoint_later.alone()

    def extend_backup_lease(self, worker: str, seconds: float) -> bool:
        # The lease's end is the time stamp of an empty file, which takes no lock to change.
        until = (self._now() + micros(seconds)) * 1000
        try:
            self._lease_file(worker).touch(0o600)
            os.utime(self._lease_file(worker), ns=(until, until))
        except OSError:
            return False
        return True

    def has_backup_lease(self, worker: str) -> bool:
        try:
            return self._lease_file(worker).stat().st_mtime_ns // 1000 > self._now()
        except OSError:
            return False

    def drop_backup_lease(self, worker: str) -> None:
        with suppress(OSError):
            self._lease_file(worker).unlink()

    def _lease_file(self, worker: str) -> Path:
        return Path(f"{self._path}-lease-{worker}")

    def _now(self) -> int:
        return micros((self.dialect.clock or time).time())
