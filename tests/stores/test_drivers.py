"""Canaries for what the backends use of their drivers beyond the documented interface."""

import psycopg
import pytest
from django.db import connection
from django.utils.connection import ConnectionProxy
from psycopg.adapt import Transformer
from sqlalchemy.ext.asyncio import create_async_engine


def test_psycopg_loads_rows_from_a_libpq_result(postgres_url):
    with psycopg.connect(postgres_url) as own:
        transformer = Transformer(own)
        transformer.set_pgresult(own.pgconn.exec_(b"SELECT 1, 'a', true"))
        assert transformer.load_rows(0, 1, tuple) == [(1, "a", True)]


@pytest.mark.parametrize(("level", "expected"), [("AUTOCOMMIT", True), ("READ COMMITTED", False)])
async def test_sqlalchemys_asyncpg_wrapper_says_if_it_autocommits(postgres_url, level, expected):
    engine = create_async_engine(postgres_url.replace(":", "+asyncpg:", 1), isolation_level=level)
    async with engine.connect() as own:
        assert await own.run_sync(lambda inner: inner.connection.autocommit) is expected
    await engine.dispose()


def test_djangos_default_connection_is_a_connection_proxy():
    assert type(connection) is ConnectionProxy
