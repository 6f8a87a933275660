"""Reading a store's URL. No error repeats it, since it may hold a password."""

import re
from pathlib import Path

from handloom._util.clock import ManualClock
from handloom.errors import ConfigError
from handloom.stores.backends.sqlite.database import FileDatabase, MemoryDatabase
from handloom.stores.engine.database import Database

DEFAULT_PATIENCE = 10.0
"""Seconds that a write waits for a lock or for the server to come back. `?patience=` sets it."""
_FOR_OTHER_DRIVERS = {"cached_statements", "check_same_thread", "detect_types", "isolation_level"}
"""SQLAlchemy's parameters for SQLite that concern only the application's own connections."""


def locate(url: str, clock: ManualClock | None) -> tuple[Database, float]:
    """Return the database that the URL names, without connecting, and the patience to have."""
    url, patience = _split_seconds(url, "patience")
    scheme, _, rest = url.partition("://")
    if url == "memory://":
        return MemoryDatabase(clock), _first(patience)
    if re.fullmatch(r"sqlite(\+(aio|py)sqlite)?", scheme) and re.match(r"/[^?]", rest):
        rest, timeout = _split_seconds(rest, "timeout")
        return _sqlite(rest[1:], url.partition(":///")[2], clock), _first(patience, timeout)
    # SQLAlchemy's spelling, which names a driver, is often what the environment already holds.
    if re.fullmatch(r"postgres(ql)?(\+\w+)?", scheme) and scheme != url:
        try:
            from handloom.stores.backends.postgres.database import PostgresDatabase
        except ImportError as error:
            raise ConfigError(
                f'a PostgreSQL store needs psycopg ({error}); pip install "handloom[postgres]"'
            ) from None
        patience = _first(patience)
        return PostgresDatabase(f"postgresql://{rest}", clock, patience), patience
    raise ConfigError(
        "the store's URL should be sqlite:///relative/path, sqlite:////absolute/path, "
        "postgresql://... or memory://"
    )


def _sqlite(target: str, whole: str, clock: ManualClock | None) -> Database:
    name, _, query = target.partition("?")
    # The first release took the query for part of the file's name, and jobs may be stored there.
    if "?" in whole and Path(whole).expanduser().is_file():
        name, query = whole, ""
    for parameter in filter(None, query.split("&")):
        if (unknown := parameter.partition("=")[0]) not in _FOR_OTHER_DRIVERS:
            raise ConfigError(
                f"the store's SQLite URL has the unknown parameter `{unknown}`; "
                "it takes `patience`, or `timeout` for the same"
            )
    if name == ":memory:":
        return MemoryDatabase(clock)
    return FileDatabase(Path(name).expanduser().resolve(), clock)


def _first(*patiences: float | None) -> float:
    return next((each for each in patiences if each is not None), DEFAULT_PATIENCE)


def _split_seconds(url: str, name: str) -> tuple[str, float | None]:
    """Take a parameter out of the URL."""
    found = re.search(rf"(?<=[?&]){name}=([^&]*)&?", url)
    if found is None:
        return url, None
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", found[1]):
        raise ConfigError(f"`{name}` in the store's URL should be a number of seconds")
    return (url[: found.start()] + url[found.end() :]).rstrip("?&"), float(found[1])
