"""Learning what became of a place in a transaction, without using its connection.

By then that connection may be closed, back in a pool, or tied to a thread or an event loop.
"""

import re
import sqlite3
from collections.abc import Collection
from typing import Any, Literal, NamedTuple, TypeAlias

Fate: TypeAlias = Literal["in progress", "committed", "aborted"]

POSTGRES_MARKING = (
    # An empty message is the least that gives the present savepoint an id. It touches no table.
    "SELECT pg_logical_emit_message(true, 'handloom', '')",
    # The transaction and each open savepoint lock their own ids, which lack the epoch.
    """SELECT top + max((transactionid::text::bigint - top) & 4294967295)
    FROM pg_locks, CAST(pg_current_xact_id()::text AS bigint) AS top
    WHERE locktype = 'transactionid' AND pid = pg_backend_pid() GROUP BY top""",
)
_POSTGRES_FATES = "SELECT id, pg_xact_status(id::text::xid8) FROM unnest(%s::bigint[]) AS id"

_COMMAND = re.compile(
    r"""\s*(?P<verb>COMMIT|END|ROLLBACK|SAVEPOINT|RELEASE)\b(?:\s+(?:TRANSACTION|TO|SAVEPOINT)\b)*
    \s*["'`[]?(?P<savepoint>[^"'`\];]*)""",
    re.IGNORECASE | re.VERBOSE,
)


class PostgresMark(NamedTuple):
    """The server tells any connection how a transaction or a savepoint has ended."""

    conninfo: str
    transaction: int


class SqliteMark:
    def __init__(self, trace: "SqliteTrace") -> None:
        self.trace = trace
        self.fate: Fate = "in progress"


Mark: TypeAlias = PostgresMark | SqliteMark


class SqliteTrace:
    """Follows one connection's transaction through the statements that SQLite reports."""

    def __init__(self, driver: Any) -> None:
        self._driver = driver
        self._open: list[SqliteMark | str] = []
        """The marks and the savepoints' names, in the order in which they were made."""
        self._ending: Fate = "aborted"
        """How the transaction has ended, if the latest statement was its last."""

    def mark(self) -> SqliteMark:
        self._open.append(mark := SqliteMark(self))
        return mark

    def see(self, statement: str) -> None:
        """Take a statement that is about to run."""
        self.notice_end()
        found = _COMMAND.match(statement)
        verb, name = (found["verb"].upper(), found["savepoint"].strip()) if found else ("", "")
        self._ending = "committed" if verb in ("COMMIT", "END", "RELEASE") else "aborted"
        if verb == "SAVEPOINT":
            self._open.append(name.lower())
        elif name:
            # A savepoint that is not known is older than the trace, and so than every mark.
            places = [at for at, each in enumerate(self._open) if each == name.lower()]
            if verb == "RELEASE":
                at = places[-1] if places else 0
                self._open[at:] = [each for each in self._open[at:] if not isinstance(each, str)]
            else:
                self._end(places[-1] + 1 if places else 0)

    def notice_end(self) -> None:
        try:
            goes_on = self._driver.in_transaction
        except (sqlite3.ProgrammingError, ValueError):  # It is closed; aiosqlite raises the second.
            goes_on = False
        if not goes_on:
            self._end(0)

    def _end(self, first: int) -> None:
        ended, self._open[first:] = self._open[first:], []
        for each in ended:
            if isinstance(each, SqliteMark):
                each.fate = self._ending


def fates(marks: Collection[Mark]) -> dict[Mark, Fate]:
    found: dict[Mark, Fate] = {}
    transactions: dict[str, set[int]] = {}
    for mark in marks:
        if isinstance(mark, SqliteMark):
            mark.trace.notice_end()
            found[mark] = mark.fate
        else:
            transactions.setdefault(mark.conninfo, set()).add(mark.transaction)
    for conninfo, ids in transactions.items():
        import psycopg

        # Kept open, a connection would stop the test's database from being dropped.
        with psycopg.connect(conninfo, autocommit=True) as own:
            rows = own.execute(_POSTGRES_FATES, [[*ids]])
            found |= {PostgresMark(conninfo, id): fate for id, fate in rows}
    return found
