"""Named SQL, and the driver-free form in which all store logic is written.

An *operation* is a generator that yields statements and is sent their rows. It does no I/O, so
the same one runs on the store's connection or the application's, sync or async:

    sql = Queries("jobs")

    def states(ids: list[str]) -> Operation[dict[str, str]]:
        rows = yield sql.states(ids=ids)
        return dict(rows)

A file in `sql/` holds one topic. `-- name: states` opens a query that every database runs, and
`-- name: states sqlite` or `postgres` one for that database alone. To run a query on a database
that lacks it is an error. These flags may follow:

    noop       this database has nothing to do, so there is no SQL and no rows come back
    breaking   in a migration: older code cannot use the store after it
    counted    it returns one row: the number of rows that it changed
    prepared   PostgreSQL plans it once; for hot queries whose plan suits a table of any size
    wakes      it makes work available, so idle workers are woken after the commit
"""

import re
from collections.abc import Generator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, get_args

T = TypeVar("T")
DialectName: TypeAlias = Literal["sqlite", "postgres"]
DIALECTS: tuple[DialectName, ...] = get_args(DialectName)
Rows: TypeAlias = list[Any]


class Query:
    """A piece of SQL, in each dialect that has it. Call it with its parameters."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.text: dict[DialectName, str] = {}
        self.flags: set[str] = set()

    def __call__(self, **parameters: Any) -> "Statement":
        """Parameters are text, integers, booleans or None.

        A list, tuple or dict is sent as JSON. A function is called if the dialect needs its value.
        """
        return Statement(self, parameters)

    def alone(self, **parameters: Any) -> "Statement":
        """The same, for a statement that need not open a transaction if none is open yet."""
        return Statement(self, parameters, alone=True)


class Statement(NamedTuple):
    query: Query
    parameters: dict[str, Any]
    alone: bool = False


Operation: TypeAlias = Generator[Statement, Rows, T]


class Queries:
    """The queries of `sql/<topic>.sql` as attributes. The file is read on first use."""

    def __init__(self, topic: str) -> None:
        self._path = Path(__file__).parents[1] / "sql" / f"{topic}.sql"

    def __getattr__(self, name: str) -> Query:
        query = read_queries(self._path).get(name)
        if query is None:
            raise AttributeError(f"{self._path.name} has no query named {name!r}")
        setattr(self, name, query)
        return query


@cache
def read_queries(path: Path) -> dict[str, Query]:
    queries: dict[str, Query] = {}
    _, *parts = re.split(r"^-- name: (.*)$", path.read_text("utf-8"), flags=re.MULTILINE)
    for header, body in zip(parts[::2], parts[1::2], strict=True):
        name, *words = header.split()
        query = queries.setdefault(name, Query(name))
        text = re.sub(r"^ *--.*\n", "", body, flags=re.MULTILINE).strip().removesuffix(";")
        if bool(text) == ("noop" in words):
            raise ValueError(f"{path.name}: {name} should have either SQL or the flag `noop`")
        for dialect in [each for each in DIALECTS if each in words] or DIALECTS:
            query.text[dialect] = text
        query.flags.update(words)
    return queries


@cache
def read_migration(path: Path) -> list[Query]:
    """A migration's steps. One that is written for one database does nothing on the other."""
    steps = []
    for query in read_queries(path).values():
        step = Query(query.name)
        step.text, step.flags = dict.fromkeys(DIALECTS, "") | query.text, query.flags
        steps.append(step)
    return steps


@lru_cache(maxsize=256)
def filled(template: Query, **fragments: str) -> Query:
    """Fill in a query's {blanks}, with fragments of our own and never with a user's text."""
    query = Query(template.name)
    query.text = {dialect: text.format(**fragments) for dialect, text in template.text.items()}
    return query


@lru_cache(maxsize=512)
def composed(text: str) -> Query:
    """A query from text that is in no SQL file. The text must never come from user input."""
    query = Query("composed")
    query.text = dict.fromkeys(DIALECTS, text)
    return query


def single(statement: Statement) -> Operation[Rows]:
    """The operation that runs one statement."""
    return (yield statement)
