"""SQLite in a file, and in memory."""

import os
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from handloom._util.clock import ManualClock
from handloom._util.micros import micros
from handloom.stores.backends.sqlite.connection import SqliteConnection
from handloom.stores.backends.sqlite.notifier import Listener, Notifier
from handloom.stores.engine.database import Database, Read, Wake
from handloom.stores.engine.dialects import Dialect
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.errors import StoreError
from handloom.stores.operations import schema

sql = Queries("upkeep")

_POLL = 0.05
"""Seconds between looks for commits that sent no notification, such as the application's own."""


class MemoryDatabase(Database):
    description = "memory://"
    in_memory = True

    def __init__(self, clock: ManualClock | None) -> None:
        self.dialect = Dialect("sqlite", clock)
        self._listeners: list[Wake] = []

    def connect(self, *, create: bool) -> SqliteConnection:
        return SqliteConnection(":memory:", self.dialect, self._wake)

    def listen(self, wake: Wake, stop: threading.Event, read: Read) -> None:
        self._listeners.append(wake)
        wake()  # For what was written before this thread got here.
        stop.wait()
        self._listeners.remove(wake)

    def identify(self) -> Operation[object]:
        return (yield schema.sql.identity.alone())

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

    def listen(self, wake: Wake, stop: threading.Event, read: Read) -> None:
        with closing(Listener(self._notifier)) as listener:
            seen = None
            while True:
                listener.bind_lowest()
                notified = listener.wait(_POLL)
                if stop.is_set():
                    return
                with suppress(StoreError):
                    if notified or seen != (seen := read(sql.data_version.alone())):
                        wake()

    def identify(self) -> Operation[object]:
        [(file,)] = yield schema.sql.identity.alone()
        return Path(file).resolve() if file else None

    def known_identity(self) -> object:
        return self._path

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
