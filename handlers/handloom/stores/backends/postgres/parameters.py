"""Turns a PostgreSQL URL, as hosts and SQLAlchemy hand them out, into libpq's parameters."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from handloom.errors import ConfigError
from handloom.stores.backends.postgres.wire import SHORTEST_WAIT

_DEFAULTS = {
    "fallback_application_name": "handloom",
    # A server that vanishes without a word is noticed in about a quarter of a minute.
    "keepalives_idle": 5,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
_LONGEST_CONNECT = 10
_RENAMED = {"ssl": "sslmode", "timeout": "connect_timeout"}
_SSL_MODES = {"true": "require", "1": "require", "false": "disable", "0": "disable"}
_FOR_OTHER_DRIVERS = {
    "async_fallback",
    "command_timeout",
    "connection_limit",
    "pgbouncer",
    "pool_timeout",
    "prepare_threshold",
    "prepared_statement_cache_size",
    "statement_cache_size",
    "supa",
}
"""They tune a driver or a pool, and say nothing of where or how safely to connect."""
_URL = re.compile(r"(\w+://(?:[^@/]*@)?[^?]*)\??(.*)", re.DOTALL)
_UNREADABLE = (
    "the store's PostgreSQL URL cannot be read; it should look like "
    "postgresql://user:password@host:5432/database, with special characters percent-encoded"
)


def read_url(url: str) -> dict[str, Any]:
    """The parameters that the URL itself gives."""
    [(address, query)] = _URL.findall(url)
    given = _read_address(address)
    known = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
    search_path = None
    for pair in filter(None, query.split("&")):
        if not re.match(r"\w+=", pair, re.ASCII):
            raise ConfigError(_UNREADABLE)
        name, _, value = pair.partition("=")
        # SQLAlchemy writes a space as "+". Elsewhere, as in a password, libpq keeps a "+".
        value = unquote(re.sub(r"(?<=-c)\+|\+(?=-)", " ", value) if name == "options" else value)
        if name == "ssl":
            value = _SSL_MODES.get(value.lower(), value)
        name = _RENAMED.get(name, name)
        if name == "search_path":
            search_path = re.sub(r"[\\ ]", r"\\\g<0>", value)
        elif name in known or name == "requiressl":
            given[name] = value
        elif name not in _FOR_OTHER_DRIVERS:
            raise ConfigError(
                f"the store's PostgreSQL URL has the unknown parameter `{name}`; "
                "it takes libpq's parameters, `search_path` and `patience`"
            )
    if search_path is not None:
        given["options"] = f"{given.get('options', '')} -c search_path={search_path}".lstrip()
    return given


def with_defaults(given: dict[str, Any], patience: float) -> dict[str, Any]:
    """Add our defaults, where neither the URL nor libpq's environment has a value."""
    timeout = int(min(max(patience, SHORTEST_WAIT), _LONGEST_CONNECT))
    defaults = {**_DEFAULTS, "connect_timeout": timeout}
    for option in pq.Conninfo.get_defaults():
        if option.val != option.compiled:
            defaults.pop(option.keyword.decode(), None)
    return {**defaults, **given, "client_encoding": "UTF8"}


def _read_address(url: str) -> dict[str, Any]:
    # libpq quotes what it cannot read, and takes the pieces of a password with a bare "@" or "/"
    # for a host, a port or a database, which it would then quote as well.
    with suppress(psycopg.Error, UnicodeError):
        given = conninfo_to_dict(url)
        host, port, database = (str(given.get(key, "")) for key in ("host", "port", "dbname"))
        if "@" not in host[1:] + database and set(port) <= set("0123456789,"):
            return given
    raise ConfigError(_UNREADABLE)
