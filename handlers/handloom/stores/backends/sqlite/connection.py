"""A connection to SQLite, through the standard library."""

import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from handloom.stores.engine.database import DuplicateRowError
from handloom.stores.engine.dialects import Dialect
from handloom.stores.engine.queries import Rows, Statement
from handloom.stores.errors import StoreBusyError, StoreError, StoreUnavailableError

OLDEST_VERSION = (3, 35)
_LOCK_PAUSES = (0.001, 0.002, 0.005, 0.01, 0.015, 0.017)
"""Seconds between tries for a lock. SQLite's own wait would freeze every greenlet under gevent."""


class SqliteConnection:
    def __init__(self, target: str, dialect: Dialect, wake: Callable[[], None]) -> None:
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            raise StoreError(f"Handloom needs SQLite 3.35 or later, not {sqlite3.sqlite_version}")
        self._target = target
        self._dialect = dialect
        self._wake = wake
        self._wakes = False
        try:
            self._db = sqlite3.connect(
                target, timeout=0, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._translate(error) from None
        # A damaged row must stay readable, and `\xff` cannot pass for JSON.
        self._db.text_factory = partial(bytes.decode, errors="backslashreplace")
        try:
            self._run("PRAGMA journal_mode = WAL")
            self._run("PRAGMA synchronous = FULL")
            # On macOS a plain fsync leaves the data in the drive's cache. Others ignore this.
            self._run("PRAGMA fullfsync = ON")
            # A statement's undo log and its small sorts are not worth a temporary file.
            self._run("PRAGMA temp_store = MEMORY")
            # Up to 32 MB. Jobs of different groups lie on different pages, so one claim can change
            # more than the default 2 MB, and would write some pages twice.
            self._run("PRAGMA cache_size = -32000")
        except StoreError:
            self._db.close()
            raise

    def execute(self, statement: Statement, *, write: bool) -> Rows:
        rendered = self._dialect.render(statement, "?1")
        if rendered is None:
            return []
        flags = statement.query.flags
        db = self._db
        try:
            if not (statement.alone or db.in_transaction):
                self._execute("BEGIN IMMEDIATE" if write else "BEGIN")
            cursor = self._execute(*rendered)
            self._wakes |= "wakes" in flags
            return [(cursor.rowcount,)] if "counted" in flags else cursor.fetchall()
        except (sqlite3.Error, OverflowError, UnicodeError) as error:
            raise self._translate(error) from None

    def commit(self) -> None:
        if self._db.in_transaction:
            self._run("COMMIT")
        if self._wakes:
            self._wakes = False
            self._wake()

    def rollback(self) -> None:
        self._wakes = False
        with suppress(sqlite3.Error):
            self._db.rollback()

    def close(self) -> None:
        self._db.close()

    def _run(self, sql: str) -> None:
        try:
            self._execute(sql).fetchall()
        except sqlite3.Error as error:
            raise self._translate(error) from None

    def _execute(self, sql: str, values: Sequence[Any] = ()) -> sqlite3.Cursor:
        for pause in _LOCK_PAUSES:
            try:
                return self._db.execute(sql, values)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
            time.sleep(pause)
        return self._db.execute(sql, values)

    def _translate(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0)
        if code & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
            return StoreBusyError(
                f"another connection holds a write transaction on {self._target}, and SQLite has "
                "one writer at a time; if it is the application's own, commit it first or pass it "
                "to enqueue as connection="
            )
        if code & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return StoreUnavailableError(
                f"cannot write to {self._target}: {error}; is the disk full?"
            )
        if code == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY:
            return DuplicateRowError(str(error))
        return StoreError(f"cannot use {self._target} as a store: {error}")
