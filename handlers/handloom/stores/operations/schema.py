"""Bringing a store's tables up to date. Migrations only go forward, and each is applied once."""

from functools import cache
from pathlib import Path

from handloom.stores.engine.queries import Operation, Queries, read_migration
from handloom.stores.errors import StoreVersionError
from handloom.stores.operations import common

sql = Queries("schema")


@cache
def migrations() -> dict[str, Path]:
    folder = Path(__file__).parents[1] / "migrations"
    return {path.stem: path for path in sorted(folder.glob("*.sql"))}


def missing() -> Operation[list[str]]:
    """The migrations that the store lacks. One that is newer than this code is refused."""
    applied = set()
    if (yield sql.is_set_up.alone()):
        applied = {name for (name,) in (yield sql.applied.alone())}
    if unknown := applied - migrations().keys():
        raise StoreVersionError(
            f"the store was migrated by a newer version of Handloom (to {max(unknown)}, while "
            f"this one knows {max(migrations())}); upgrade Handloom"
        )
    return [name for name in migrations() if name not in applied]


def require_current() -> Operation[list[str]]:
    if behind := (yield from missing()):
        raise StoreVersionError(
            f"the store lacks the migrations {', '.join(behind)}; run `handloom migrate`"
        )
    return []


def migrate() -> Operation[list[str]]:
    """Apply what is missing, and return its names. A store that is current is only read."""
    if not (yield from missing()):
        return []
    yield from common.lock("migrations")
    yield sql.set_up()
    names = yield from missing()
    for name in names:
        for query in read_migration(migrations()[name]):
            yield query()
        yield sql.record(name=name)
    return names
