"""The store's statements and transactions, on a connection to PostgreSQL."""

from contextlib import suppress

from handloom.stores.backends.postgres.wire import Wire
from handloom.stores.engine.database import ConnectionLostError
from handloom.stores.engine.dialects import Dialect
from handloom.stores.engine.queries import Rows, Statement
from handloom.stores.errors import StoreError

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
_NOTIFY = "NOTIFY handloom"


class PostgresConnection:
    """Keeps no state in the session when it goes through a pooler."""

    def __init__(self, wire: Wire, dialect: Dialect) -> None:
        self.wire = wire
        self._dialect = dialect
        self._in_transaction = self._wakes = False
        self._pooled = wire.is_pooled
        self._begin = "BEGIN"
        if self._pooled:
            self._begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SET_LOCAL}"
        else:
            self._run(f"{_SET_SESSION} SET default_transaction_isolation = 'read committed'")

    def execute(self, statement: Statement, *, write: bool) -> Rows:
        flags = statement.query.flags
        self._wakes |= "wakes" in flags
        rendered = self._dialect.render(statement, "$1")
        if rendered is None:
            return []
        try:
            values = [None if value is None else str(value).encode() for value in rendered.values]
        except UnicodeError as error:
            raise StoreError(f"the store cannot hold that text: {error}") from None
        if any(value is not None and 0 in value for value in values):
            raise StoreError("the store cannot hold text with a NUL character")
        if not self._in_transaction and (self._pooled or not statement.alone):
            self._in_transaction = True
            self._run(self._begin)
        prepared = "prepared" in flags and not self._pooled
        result = self.wire.run(rendered.sql, values, prepared=prepared)
        return [(result.command_tuples,)] if "counted" in flags else self.wire.rows(result)

    def execute_outside_transaction(self, sql: str, patience: float) -> None:
        """Run a long statement. Behind a pooler, the role's timeouts hold and not `patience`."""
        if not self._pooled:
            self._run(f"SET statement_timeout = 0; SET lock_timeout = {int(patience * 1000) + 1}")
        self._run(sql)

    def commit(self) -> None:
        """Commit, and only then wake workers. A failure to wake them is no failure to write."""
        wakes, self._wakes = self._wakes, False
        if self._in_transaction:
            self._in_transaction = False
            committed, *_ = self.wire.run_script(f"COMMIT; {_NOTIFY}" if wakes else "COMMIT")
            if self.wire.check(committed).command_status != b"COMMIT":
                raise StoreError("the transaction was rolled back after an earlier error")
        elif wakes:
            with suppress(ConnectionLostError):
                self.wire.send(_NOTIFY)

    def rollback(self) -> None:
        self._wakes = False
        if self._in_transaction:
            self._in_transaction = False
            with suppress(ConnectionLostError):
                self.wire.run_script("ROLLBACK")

    def close(self) -> None:
        self.wire.close()

    def _run(self, script: str) -> None:
        self.wire.check(self.wire.run_script(script)[-1])
