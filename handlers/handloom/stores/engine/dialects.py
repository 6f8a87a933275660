"""Turns a query into the text and values that a driver takes.

So that most SQL is written once, these spellings work in both databases:

    :name                       a parameter; write CAST(:name AS text) where its type is unclear
    :now                        the store's clock
    id @in(:ids)                membership of a list of strings
    id @is(other.id)            a join that looks each `id` up, whatever the statistics say
    @rows(:rows, id text, n bigint)     a list of tuples as a table; give it an alias
    @lock  @skip_locked  @share   FOR UPDATE, with SKIP LOCKED, and FOR KEY SHARE. SQLite has one
                                writer at a time and needs none of them
    @write  @skip_written       as `@lock` and `@skip_locked`, but they admit a `@share`
    @or_rollback                after UPDATE: an error may end the transaction, so that SQLite need
                                not copy each page in order to undo the statement alone
    @key                        the type of a text column that is compared by its bytes
    @unexpired                  whether a queued job may still start
    @payload                    a job's payload, which SQLite may keep in a table of its own
    @transaction                the id of this transaction, which on SQLite is null
    @identity                   on PostgreSQL, the server, database and table that a session reaches
    @mark                       what ends a marked name
    @separator                  a character that JSON text never holds unescaped
"""

import re
import time
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from handloom._util.clock import ManualClock
from handloom._util.micros import micros
from handloom.declarations.names import MARK
from handloom.stores.engine.queries import DialectName, Query, Statement

Style: TypeAlias = Literal["?1", "$1", "%s"]
"""How a driver marks parameters: sqlite3; libpq and asyncpg; psycopg and Django."""

SEPARATOR = "\x1f"

_WORDS: dict[DialectName, dict[str, str]] = {
    "sqlite": {
        "lock": "",
        "skip_locked": "",
        "share": "",
        "write": "",
        "skip_written": "",
        "or_rollback": "OR ROLLBACK",
        "key": "text",
        "transaction": "NULL",
        "payload": (
            "CAST(coalesce(payload, (SELECT payload FROM handloom_payloads WHERE job_id = id))"
            " AS text)"
        ),
    },
    "postgres": {
        "lock": "FOR UPDATE",
        "skip_locked": "FOR UPDATE SKIP LOCKED",
        "share": "FOR KEY SHARE",
        "write": "FOR NO KEY UPDATE",
        "skip_written": "FOR NO KEY UPDATE SKIP LOCKED",
        "key": 'text COLLATE "C"',
        "or_rollback": "",
        "payload": "payload",
        "identity": (
            "concat_ws(' ', CAST(date_part('epoch', pg_postmaster_start_time()) * 1000000"
            " AS bigint), current_database(), CAST(to_regclass('handloom_jobs') AS oid))"
        ),
        "transaction": "(SELECT CAST(CAST(pg_current_xact_id() AS text) AS bigint))",
    },
}
_MEMBERSHIP: dict[DialectName, str] = {
    "sqlite": r"IN (SELECT value FROM json_each(\1))",
    "postgres": r"= ANY(ARRAY(SELECT json_array_elements_text(CAST(\1 AS text)::json)))",
}
# Given a plain `=`, PostgreSQL reads a table that it last saw empty whole, as the outer loop.
_LOOKUP: dict[DialectName, str] = {"sqlite": r"= \1", "postgres": r"= ANY(ARRAY[\1])"}
# A subquery, so that it is worked out once a statement and not once a row.
_SERVER_NOW = "(SELECT (date_part('epoch', statement_timestamp()) * 1000000)::bigint)"
_UNEXPIRED = "(losses > 0 OR coalesce(expires_at, run_at + expires_after, :now + 1) > :now)"
_PARAMETER = re.compile(r"'[^']*'|(?<![:\w]):([a-z_]\w*)")
_SCALARS = frozenset({str, int, bool, type(None)})
_encode = msgspec.json.Encoder().encode


class Rendered(NamedTuple):
    sql: str
    values: list[Any]


class Dialect:
    """Renders statements for one store. It holds the clock, since any statement may use `:now`."""

    def __init__(self, name: DialectName, clock: ManualClock | None) -> None:
        self.name = name
        self.clock = clock

    def render(self, statement: Statement, style: Style) -> Rendered | None:
        """Return None if the query is marked `noop` for this database."""
        query, parameters, _ = statement
        if not query.text.get(self.name):
            if self.name in query.text:
                return None
            raise NotImplementedError(f"the query {query.name!r} is not written for {self.name}")
        now = self.now()
        sql, names = _compile(query, self.name, style, now is not None)
        values = [now if name == "now" else parameters[name] for name in names]
        for position, value in enumerate(values):
            if type(value) not in _SCALARS:
                values[position] = _flatten(value)
        return Rendered(sql, values)

    def now(self) -> int | None:
        """The time, unless it is the server's to tell. SQLite's clock is this machine's."""
        if self.clock is not None:
            return micros(self.clock.time())
        return time.time_ns() // 1000 if self.name == "sqlite" else None


def _flatten(value: object) -> object:
    if callable(value):
        value = value()
    return _encode(value).decode() if isinstance(value, list | tuple | dict) else value


@lru_cache(maxsize=2048)
def _compile(
    query: Query, dialect: DialectName, style: Style, knows_time: bool
) -> tuple[str, list[str]]:
    text = _expand(query.text[dialect], dialect)
    if dialect == "postgres":
        text = re.sub(r"(?<!:):now\b", "CAST(:now AS bigint)" if knows_time else _SERVER_NOW, text)
    names: list[str] = []

    def mark(match: re.Match[str]) -> str:
        name = match[1]
        if name is None:
            return match[0]
        if style == "%s" or name not in names:
            names.append(name)
        return style if style == "%s" else f"{style[0]}{names.index(name) + 1}"

    return _PARAMETER.sub(mark, text.replace("%", "%%") if style == "%s" else text), names


def _expand(text: str, dialect: DialectName) -> str:
    text = re.sub(r"@in\((:\w+)\)", _MEMBERSHIP[dialect], text)
    text = re.sub(r"@is\(([\w.]+)\)", _LOOKUP[dialect], text)
    text = re.sub(r"@rows\((:\w+),([^)]*)\)", lambda m: _table(m[1], m[2], dialect), text)
    text = text.replace("@unexpired", _UNEXPIRED)
    text = text.replace("@separator", f"'{SEPARATOR}'")
    words = _WORDS[dialect] | {"mark": f"'{MARK}'"}
    return re.sub(r"@(\w+)", lambda match: words[match[1]], text)


def _table(parameter: str, columns: str, dialect: DialectName) -> str:
    typed = [column.split() for column in columns.split(",")]
    if dialect == "sqlite":
        cells = [f"json_extract(value, '$[{at}]') AS {name}" for at, (name, _) in enumerate(typed)]
        source = f"json_each({parameter})"
    else:
        cells = [f"(value ->> {at})::{kind} AS {name}" for at, (name, kind) in enumerate(typed)]
        source = f"jsonb_array_elements(CAST({parameter} AS text)::jsonb)"
    return f"(SELECT {', '.join(cells)} FROM {source})"
