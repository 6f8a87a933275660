"""A harness in memory keeps the jobs that a store in the same database would have kept."""

import random
import sqlite3
from contextlib import closing
from inspect import isawaitable
from unittest.mock import Mock

import asyncpg
import psycopg
import pytest
from psycopg.rows import dict_row
from sqlalchemy import MetaData, Table, create_engine, make_url
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from handloom import Cron
from handloom.testing import Harness


@pytest.fixture
def harness(project):
    with Harness(project.App) as harness:
        yield harness


async def done(result):
    return await result if isawaitable(result) else result


DRIVERS = {
    "sqlite3": lambda url: sqlite3.connect(":memory:", isolation_level=None),
    "psycopg": lambda url: psycopg.connect(url, autocommit=True, row_factory=dict_row),
    "psycopg-async": lambda url: psycopg.AsyncConnection.connect(url, autocommit=True),
    "asyncpg": asyncpg.connect,
}


@pytest.mark.parametrize("driver", DRIVERS)
async def test_any_nesting_of_savepoints(harness, jobs, postgres_url, driver):
    connection = await done(DRIVERS[driver](postgres_url))
    chance, levels = random.Random(driver), [[]]
    for user in range(120):
        depth, step = len(levels) - 1, chance.choice(["enqueue", "enqueue", "in", "keep", "undo"])
        statements = []
        if step == "enqueue":
            await harness.app.jobs.onboard.enqueue(user, connection=connection)
            levels[-1].append(user)
        elif step == "in":
            statements = [f'SAVEPOINT "s {depth}"' if depth else "BEGIN"]
            levels.append([])
        elif depth:
            ended = chance.randrange(depth)
            name = f'"s {ended}"'
            keep = [f"release {name}"] if ended else ["COMMIT"]
            undo = [f"ROLLBACK TO SAVEPOINT {name}", *keep] if ended else ["ROLLBACK"]
            statements = keep if step == "keep" else undo
            inner, levels[ended + 1 :] = levels[ended + 1 :], []
            levels[-1] += [each for level in inner for each in level if step == "keep"]
        for statement in statements:
            await done(connection.execute(statement))
        if user % 10 == 9:
            assert harness.enqueued(jobs.Onboard) == [each for level in levels for each in level]
    await done(connection.close())


@pytest.mark.parametrize(
    "driver",
    [
        "sqlite",
        "sqlite+aiosqlite",
        "postgresql+psycopg",
        "postgresql+psycopg2",
        "postgresql+asyncpg",
    ],
)
async def test_sessions_whose_engine_is_gone(harness, jobs, postgres_url, tmp_path, driver):
    is_async = driver.endswith(("aiosqlite", "asyncpg"))
    url = make_url(f"sqlite:///{tmp_path}/shop.db" if "sqlite" in driver else postgres_url)
    engine = (create_async_engine if is_async else create_engine)(url.set(drivername=driver))
    session = AsyncSession(engine) if is_async else Session(binds={Table("t", MetaData()): engine})
    for user, end in [(1, session.rollback), (2, session.commit), (3, session.close)]:
        await harness.app.jobs.onboard.enqueue(user, connection=session)
        nested = await done(session.begin_nested())
        await harness.app.jobs.onboard.enqueue(-user, connection=session)
        await done(nested.rollback())
        await done(end())
    await done(engine.dispose())
    assert [run.details.attempt for run in await harness.drain()] == [1]
    assert harness.enqueued(jobs.Onboard, finished=True) == [2]


def test_a_rollback_takes_back_every_kind_of_write(harness, jobs):
    app, onboard = harness.app, harness.app.jobs.onboard
    parent = onboard.enqueue_sync(0)
    with closing(sqlite3.connect(":memory:")) as db, app.scope() as scope:
        scope.use_connection(db)
        onboard.enqueue_sync(1, unique="key")
        with app.batch() as batch:
            onboard.enqueue_sync(2, batch=batch, after=parent)
        onboard.add_trigger_sync("hourly", Cron("0 * * * *"), input=3)
        app.jobs.script.enqueue_sync(["large" * 10_000])
        db.rollback()
        onboard.enqueue_sync(4, unique="key")
        db.commit()
        onboard.enqueue_sync(5)
    assert (app.admin.triggers.list_sync(), app.admin.batches.list_sync()) == ([], [])
    assert len(harness.drain_sync()) == 2
    assert harness.enqueued(jobs.Onboard, finished=True) == [0, 4]


def test_a_commit_that_fails_keeps_nothing(harness):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("CREATE TABLE t (a PRIMARY KEY, b REFERENCES t DEFERRABLE INITIALLY DEFERRED)")
        with pytest.raises(sqlite3.IntegrityError), db:
            db.execute("INSERT INTO t VALUES (1, 2)")
            harness.app.jobs.onboard.enqueue_sync(1, connection=db)
        harness.assert_nothing_enqueued()


def test_a_fake_connection_keeps_its_jobs(harness, jobs):
    harness.app.jobs.onboard.enqueue_sync(1, connection=Mock(spec=Session))
    assert harness.enqueued(jobs.Onboard) == [1]
