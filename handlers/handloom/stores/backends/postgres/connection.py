"""A connection to PostgreSQL.

psycopg connects and converts rows, but statements go straight to its libpq layer: that gives up
the GIL once for a round trip where a cursor does so several times, and each time it may take a
busy event loop milliseconds to hand the GIL back.
"""

from contextlib import suppress
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import Transformer
from psycopg.pq.abc import PGresult

from handloom.stores.engine.database import ConnectionLostError, DuplicateRowError
from handloom.stores.engine.dialects import Dialect
from handloom.stores.engine.queries import Query, Rows, Statement
from handloom.stores.errors import StoreBusyError, StoreError, StoreUnavailableError

_SETTINGS = {
    # A queue's table swings between empty and huge faster than its statistics follow. Every query
    # has an index to use, and these keep the planner from thinking that it can do without.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_sort": "off",
    "jit": "off",
    "lock_timeout": "'250ms'",
    # A frozen process must not keep its locks.
    "idle_in_transaction_session_timeout": "'30s'",
}
_SET_SESSION = "".join(f"SET {name} = {value};" for name, value in _SETTINGS.items())
_SET_LOCAL = _SET_SESSION.replace("SET ", "SET LOCAL ")
_LOCK_STATES = ("55P03", "40P01", "40001")
"""Lock not available, deadlock, and serialization failure."""
_ON_A_STANDBY = "25006"


def is_pooled(connection: psycopg.Connection[Any]) -> bool:
    """A pooler greets its clients with a made-up process id, not that of a server process."""
    row = connection.execute("SELECT pg_backend_pid()").fetchone()
    return row != (connection.info.backend_pid,)


class PostgresConnection:
    """Keeps no state in the session when it goes through a pooler."""

    def __init__(self, connection: psycopg.Connection[Any], dialect: Dialect) -> None:
        self._connection = connection
        self._pq = connection.pgconn
        self._dialect = dialect
        self._transformer = Transformer(connection)
        self._prepared: dict[Query, bytes] = {}
        self._in_transaction = False
        self._wakes = False
        self._pooled = is_pooled(connection)
        self._begin = b"BEGIN"
        if self._pooled:
            self._begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SET_LOCAL}".encode()
        else:
            connection.execute(
                f"{_SET_SESSION} SET default_transaction_isolation = 'read committed'"
            )

    def execute(self, statement: Statement, *, write: bool) -> Rows:
        self._wakes |= "wakes" in statement.query.flags
        rendered = self._dialect.render(statement, "$1")
        if rendered is None:
            return []
        query = statement.query
        try:
            values = [None if value is None else str(value).encode() for value in rendered.values]
        except UnicodeError as error:
            raise StoreError(f"the store cannot hold that text: {error}") from None
        if any(value is not None and 0 in value for value in values):
            raise StoreError("the store cannot hold text with a NUL character")
        try:
            if not self._in_transaction and (self._pooled or not statement.alone):
                self._in_transaction = True
                self._check(self._pq.exec_(self._begin))
            if self._pooled or "prepared" not in query.flags:
                result = self._pq.exec_params(rendered.sql.encode(), values)
            else:
                name = self._prepared.get(query) or self._prepare(query, rendered.sql)
                result = self._pq.exec_prepared(name, values)  # type: ignore[arg-type]  # None is NULL
        except psycopg.OperationalError as error:
            raise _lost(error) from None
        self._check(result)
        if "counted" in query.flags:
            return [(result.command_tuples,)]
        self._transformer.set_pgresult(result)
        return self._transformer.load_rows(0, result.ntuples, tuple)

    def execute_outside_transaction(self, sql: str, patience: float) -> None:
        """Run a long statement. Behind a pooler, the role's timeouts hold and not `patience`."""
        try:
            if not self._pooled:
                limits = f"SET statement_timeout = 0; SET lock_timeout = {int(patience * 1000) + 1}"
                self._check(self._pq.exec_(limits.encode()))
            self._check(self._pq.exec_(sql.encode()))
        except psycopg.OperationalError as error:
            raise _lost(error) from None

    def commit(self) -> None:
        self._commit()
        if self._wakes:
            self._wakes = False
            with suppress(psycopg.OperationalError):
                self._pq.exec_(b"NOTIFY handloom")

    def _commit(self) -> None:
        if not self._in_transaction:
            return
        self._in_transaction = False
        try:
            result = self._check(self._pq.exec_(b"COMMIT"))
        except psycopg.OperationalError as error:
            raise _lost(error) from None
        if result.command_status != b"COMMIT":
            raise StoreError("the transaction was rolled back after an earlier error")

    def rollback(self) -> None:
        if self._in_transaction:
            self._in_transaction = False
            with suppress(psycopg.OperationalError):
                self._pq.exec_(b"ROLLBACK")

    def close(self) -> None:
        self._connection.close()

    def _prepare(self, query: Query, sql: str) -> bytes:
        name = f"handloom_{len(self._prepared)}".encode()
        self._check(self._pq.prepare(name, sql.encode()))
        self._prepared[query] = name
        return name

    def _check(self, result: PGresult) -> PGresult:
        if result.status != pq.ExecStatus.FATAL_ERROR:
            return result
        # Only the first line: the detail may quote a row.
        message = result.get_error_message().partition("\n")[0]
        state = (result.error_field(pq.DiagnosticField.SQLSTATE) or b"").decode()
        if self._pq.status == pq.ConnStatus.BAD or state.startswith(("08", "57P", _ON_A_STANDBY)):
            raise _lost(message)
        if state in _LOCK_STATES:
            raise StoreBusyError(
                "another transaction holds a lock that the store needs; if it is the application's "
                f"own, commit it first or pass it to enqueue as connection= ({message})"
            )
        if state.startswith(("53", "57", "58")):
            raise StoreUnavailableError(f"PostgreSQL cannot do the work for now: {message}")
        if state == "23505":
            raise DuplicateRowError(message)
        raise StoreError(f"PostgreSQL refused the statement: {message}")


def _lost(cause: object) -> ConnectionLostError:
    return ConnectionLostError(f"lost the connection to PostgreSQL: {cause}")
