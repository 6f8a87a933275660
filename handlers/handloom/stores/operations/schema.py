"""Bringing a store's tables up to date, while older code goes on using them.

A migration is a file in `migrations/`, applied in steps: first all but its indexes, and then each
index. Write a plain CREATE INDEX; where the database can, it is built while writes go on.

Code refuses a store whose `handloom_migrations` has a name that it does not know, so the latest
name there marks the oldest code that can use the store. A migration goes there only if one of its
queries has the flag `breaking`. All other steps go in `handloom_additions`, and lock nobody out.
"""

import re
import time
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from handloom.stores.engine.database import Database
from handloom.stores.engine.executor import Perform
from handloom.stores.engine.queries import DIALECTS, Operation, Queries, Query, read_migration
from handloom.stores.errors import StoreError, StoreVersionError
from handloom.stores.operations import common

sql = Queries("schema")

_FIRST_IN_STEPS = "0005"
"""The first release applied those before it whole, and recorded them as it would breaking ones."""
_INDEX = re.compile(r"CREATE\s+(UNIQUE\s+)?INDEX\b", re.IGNORECASE)
_TABLE = re.compile(r"CREATE\s+TABLE\s+(\w+)\s*\(", re.IGNORECASE)
_MARKS = {"handloom_marker", "handloom_jobs", "handloom_additions"}
"""Any of them shows that there has been a store here."""
_LONGEST_PAUSE = 0.1
"""Seconds after a step. A writer that waits for SQLite's lock tries again well within that."""


class Step(NamedTuple):
    queries: list[Query]
    is_breaking: bool = False
    is_index: bool = False
    tables: Collection[str] = ()
    """Those that it creates in every database."""


@cache
def migrations() -> dict[str, Path]:
    folder = Path(__file__).parents[1] / "migrations"
    return {path.stem: path for path in sorted(folder.glob("*.sql"))}


def steps() -> dict[str, Step]:
    """Every migration's steps in order, by the names under which they are recorded."""
    return {name: step for path in migrations().values() for name, step in _split(path)}


@cache
def _split(path: Path) -> list[tuple[str, Step]]:
    queries = read_migration(path)
    texts = ["".join(query.text[dialect] for query in queries) for dialect in DIALECTS]
    tables = set.intersection(*(set(_TABLE.findall(text)) for text in texts))
    if path.stem < _FIRST_IN_STEPS:
        return [(path.stem, Step(queries, is_breaking=True, tables=tables))]
    indexes = [query for query in queries if any(map(_INDEX.match, query.text.values()))]
    rest = [query for query in queries if query not in indexes]
    is_breaking = any("breaking" in query.flags for query in queries)
    return [
        (path.stem, Step(rest, is_breaking, tables=tables)),
        *((f"{path.stem}/{query.name}", Step([query], is_index=True)) for query in indexes),
    ]


def missing() -> Operation[list[str]]:
    """The steps that the store lacks. A store that needs newer code than this is refused."""
    found = yield sql.tables.alone()
    tables = {name for name, elsewhere in found if elsewhere is None}
    others = [elsewhere for name, elsewhere in found if name == "handloom_jobs"]
    if others and not tables & _MARKS:
        raise StoreError(
            f"the first schema of the search_path has no store, but the later schema {others[0]} "
            f"has one, which may be another environment's. To use it, put {others[0]} first in the "
            "search_path; to make a separate store, run `handloom migrate` once with only the "
            "first schema in the search_path"
        )
    applied = set()
    if "handloom_migrations" in tables:
        applied = {name for (name,) in (yield sql.applied.alone())}
    if unknown := applied - migrations().keys():
        raise StoreVersionError(
            f"the store was migrated by a newer version of Handloom (to {max(unknown)}, while "
            f"this one knows {max(migrations())}) in a way that older ones cannot use; "
            "upgrade Handloom"
        )
    if "handloom_additions" in tables:
        applied.update(name for (name,) in (yield sql.added.alone()))
    known = steps()
    expected = {table for name in applied & known.keys() for table in known[name].tables}
    if tables & _MARKS:
        expected |= {"handloom_migrations", "handloom_jobs"}
    if expected - tables:  # Another process may have been migrating since they were listed.
        tables = {name for name, elsewhere in (yield sql.tables.alone()) if elsewhere is None}
    if lost := expected - tables:
        raise StoreError(
            f"the store has lost the tables {', '.join(sorted(lost))}, and the jobs that were in "
            "them; was a migration of the application's, such as Alembic's, run on it? Restore "
            "them from a backup or, to start empty, drop the view handloom_marker, if it is "
            "there, and every table named handloom_*"
        )
    return [name for name in known if name not in applied]


def require_current() -> Operation[list[str]]:
    if behind := (yield from missing()):
        raise StoreVersionError(
            f"the store lacks the migrations {', '.join(behind)}; run `handloom migrate`"
        )
    return []


def migrate() -> Operation[list[str]]:
    """Apply all that is missing in one transaction. A store that is current is only read."""
    names = yield from missing()
    return (yield from _apply(names)) if names else []


def migrate_in_steps(database: Database, patience: float, perform: Perform) -> Iterator[str]:
    """Apply what is missing with a transaction for each step, so that writers get in between."""
    names, known = perform(missing()), steps()
    if len(names) == len(known):  # Nobody is using a new store.
        yield from perform(_apply(names))
        return
    for name in names:
        began, step = time.monotonic(), known[name]
        is_built = step.is_index and database.build_index(step.queries[0], patience)
        yield from perform(_apply([name], only_record=is_built))
        time.sleep(min(time.monotonic() - began, _LONGEST_PAUSE))


def _apply(wanted: Collection[str], *, only_record: bool = False) -> Operation[list[str]]:
    """Apply those of the steps that no other process has in the meantime, and return them."""
    yield from common.lock("migrations")
    yield sql.set_up()
    names = [name for name in (yield from missing()) if name in wanted]
    for name in names:
        step = steps()[name]
        for query in () if only_record else step.queries:
            yield query()
        if step.is_breaking:
            yield sql.record(name=name)
        else:
            yield sql.set_up_additions()
            yield sql.record_addition(name=name)
    return names
