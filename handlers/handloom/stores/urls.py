"""Reading a store's URL. No error repeats it, since it may hold a password."""

import re
from pathlib import Path

from handloom._util.clock import ManualClock
from handloom.errors import ConfigError
from handloom.stores.backends.sqlite.database import FileDatabase, MemoryDatabase
from handloom.stores.engine.database import Database

DEFAULT_PATIENCE = 10.0
"""Seconds that a write waits for a lock or for the server to come back. `?patience=` sets it."""


def locate(url: str, clock: ManualClock | None) -> tuple[Database, float]:
    """Return the database that the URL names, without connecting, and the patience to have."""
    url, patience = _split_patience(url)
    scheme, _, rest = url.partition("://")
    if url in ("memory://", "sqlite:///:memory:"):
        return MemoryDatabase(clock), patience
    if scheme == "sqlite" and rest.startswith("/") and rest != "/":
        return FileDatabase(Path(rest[1:]).expanduser().resolve(), clock), patience
    # SQLAlchemy's spelling, which names a driver, is often what the environment already holds.
    if re.fullmatch(r"postgres(ql)?(\+\w+)?", scheme) and scheme != url:
        try:
            from handloom.stores.backends.postgres.database import PostgresDatabase
        except ImportError as error:
            raise ConfigError(
                f'a PostgreSQL store needs psycopg ({error}); pip install "handloom[postgres]"'
            ) from None
        return PostgresDatabase(f"postgresql://{rest}", clock), patience
    raise ConfigError(
        "the store's URL should be sqlite:///relative/path, sqlite:////absolute/path, "
        "postgresql://... or memory://"
    )


def _split_patience(url: str) -> tuple[str, float]:
    found = re.search(r"(?<=[?&])patience=([^&]*)&?", url)
    if found is None:
        return url, DEFAULT_PATIENCE
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", found[1]):
        raise ConfigError("`patience` in the store's URL should be a number of seconds")
    return (url[: found.start()] + url[found.end() :]).rstrip("?&"), float(found[1])
