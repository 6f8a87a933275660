"""One transaction for each request and each attempt, which its enqueues join."""

import os
from collections.abc import AsyncIterator

from sqlalchemy import Column, Integer, MetaData, Table, Text
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from handloom import service
from notes.generated import Scope

URL = os.environ.get("DATABASE_URL", "sqlite:///notes.db")

notes = Table(
    "notes",
    MetaData(),
    Column("id", Integer, primary_key=True),
    Column("text", Text, nullable=False),
    Column("indexed_for", Text),
)


@service(lifetime="singleton")
async def engine() -> AsyncIterator[AsyncEngine]:
    url = URL.replace("sqlite:", "sqlite+aiosqlite:").replace("postgresql:", "postgresql+psycopg:")
    opened = create_async_engine(url)
    try:
        async with opened.begin() as connection:
            await connection.run_sync(notes.metadata.create_all)
        yield opened
    finally:
        await opened.dispose()


@service
async def transaction(engine: AsyncEngine, scope: Scope) -> AsyncIterator[AsyncConnection]:
    async with engine.begin() as connection:
        scope.use_connection(connection)
        yield connection
