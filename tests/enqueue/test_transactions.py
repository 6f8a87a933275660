"""Enqueueing on the application's own connection, with each library that it may come from."""

import asyncio
import sqlite3
from collections import namedtuple
from contextlib import asynccontextmanager, closing
from inspect import isawaitable

import asyncpg
import psycopg
import pytest
import sqlalchemy
from psycopg.rows import dict_row
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from handloom import ConfigError, Every, ForeignConnectionError, ParentGoneError
from tests.support.databases import connect

Own = namedtuple("Own", "connection execute commit rollback")


async def done(result):
    return await result if isawaitable(result) else result


@asynccontextmanager
async def with_sqlite3(url):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        connection.row_factory = lambda cursor, row: {"row": row}
        yield Own(connection, connection.execute, connection.commit, connection.rollback)


@asynccontextmanager
async def with_psycopg(url):
    with psycopg.connect(url, row_factory=dict_row, cursor_factory=psycopg.RawCursor) as connection:
        yield Own(connection, connection.execute, connection.commit, connection.rollback)


@asynccontextmanager
async def with_async_psycopg(url):
    async with await psycopg.AsyncConnection.connect(url, row_factory=dict_row) as connection:
        yield Own(connection, connection.execute, connection.commit, connection.rollback)


@asynccontextmanager
async def with_asyncpg(url):
    async with asyncpg.create_pool(url, min_size=1) as pool, pool.acquire() as connection:
        await connection.execute("BEGIN")
        commit, rollback = "COMMIT AND CHAIN", "ROLLBACK AND CHAIN"
        run = connection.execute
        yield Own(connection, run, lambda: run(commit), lambda: run(rollback))
        await run("ROLLBACK")


def with_sqlalchemy(driver, session, is_async):
    @asynccontextmanager
    async def connect(url):
        create = create_async_engine if is_async else sqlalchemy.create_engine
        engine = create(url.replace(":", f"+{driver}:", 1))
        own = (AsyncSession if is_async else Session)(engine) if session else engine.connect()
        own = await done(own)
        yield Own(own, lambda sql: own.execute(sqlalchemy.text(sql)), own.commit, own.rollback)
        await done(own.close())
        await done(engine.dispose())

    return connect


LIBRARIES = {
    "sqlite3": ("sqlite", with_sqlite3),
    "psycopg": ("postgres", with_psycopg),
    "psycopg-async": ("postgres", with_async_psycopg),
    "asyncpg": ("postgres", with_asyncpg),
    **{
        f"sqlalchemy-{driver}-{'async-' * is_async}{'session' if session else 'connection'}": (
            database,
            with_sqlalchemy(driver, session, is_async),
        )
        for database, driver, session, is_async in [
            ("sqlite", "pysqlite", True, False),
            ("sqlite", "aiosqlite", False, True),
            ("postgres", "psycopg", False, False),
            ("postgres", "psycopg", True, True),
            ("postgres", "asyncpg", True, True),
        ]
    },
}


@pytest.fixture(params=LIBRARIES)
def library(request):
    return LIBRARIES[request.param]


@pytest.fixture
def url(library, request):
    return request.getfixturevalue(f"{library[0]}_url")


async def test_jobs_commit_and_roll_back_with_the_application(
    library, url, open_app, jobs, journal
):
    app = open_app(url)

    async def work(own, name):
        # On SQLite this takes the write lock, the first time before the store has any tables.
        await done(own.execute("CREATE TABLE IF NOT EXISTS orders (id int)"))
        await done(own.execute("INSERT INTO orders VALUES (1)"))
        async with app.scope() as scope:
            scope.use_connection(own.connection)
            enqueue = app.jobs.step.enqueue
            first = await enqueue(jobs.Named(f"{name} 100%s :é"), unique="key")
            assert await enqueue(jobs.Named("duplicate"), unique="key") == first
            async with app.batch() as batch:
                await app.jobs.step.enqueue_many([jobs.Named(name)] * 2, batch=batch, after=first)
            await enqueue(jobs.Named("last"), after=batch)

    async with library[1](url) as own:
        await work(own, "undone")
        await done(own.rollback())
        await work(own, "kept")
        await done(own.commit())
    await app.worker().drain()
    assert journal.ran == ["kept 100%s :é", "kept", "kept", "last"]


async def test_nothing_is_stored_before_the_commit(library, url, open_app, jobs):
    app = open_app(url)
    await app.admin.counts()
    async with library[1](url) as own:
        await app.jobs.step.enqueue(jobs.Named("a"), connection=own.connection)
        assert await app.admin.list() == []
        await done(own.commit())
        assert len(await app.admin.list()) == 1


@pytest.mark.parametrize("name", [name for name, each in LIBRARIES.items() if "postgres" in each])
async def test_a_connection_that_has_enqueued_is_still_checked(name, postgres_url, open_app, jobs):
    app = open_app(postgres_url)
    async with LIBRARIES[name][1](postgres_url) as own:
        for letter in "abcd":
            await app.jobs.step.enqueue(jobs.Named(letter), connection=own.connection)
        await done(own.execute("SET LOCAL search_path = elsewhere"))
        with pytest.raises(ForeignConnectionError):
            await app.jobs.step.enqueue(jobs.Named("e"), connection=own.connection)
        assert await app.admin.list() == []
        await done(own.commit())
    assert len(await app.admin.list()) == 4


async def test_another_database_is_refused_and_its_transaction_goes_on(
    library, url, open_app, jobs, cluster, tmp_path
):
    stores = ["memory://", f"sqlite:///{tmp_path}/other.db", cluster.url()]
    async with library[1](url) as own:
        for store in stores:
            with pytest.raises(ForeignConnectionError):
                await open_app(store).jobs.step.enqueue(jobs.Named("a"), connection=own.connection)
        await done(own.execute("SELECT 1"))


async def test_an_async_connection_is_refused_in_a_blocking_call(postgres_url, open_app):
    async with with_async_psycopg(postgres_url) as own:
        with pytest.raises(ConfigError, match="is async"):
            open_app(postgres_url).jobs.report.enqueue_sync(connection=own.connection)


def test_an_autocommit_connection_commits_at_once(app, store_url):
    with connect(store_url, autocommit=True) as connection:
        with app.batch(connection=connection) as batch:
            app.jobs.greet.enqueue_many_sync(["a", "b"], batch=batch)
        assert app.admin.counts_sync()["pending"] == 2


def test_a_refused_batch_leaves_the_transaction_as_it_was(app, store_url):
    greet = app.jobs.greet
    with connect(store_url) as connection:
        kept = greet.enqueue_sync("kept", connection=connection)
        with pytest.raises(ParentGoneError), app.batch(connection=connection) as batch:
            greet.enqueue_sync("a", batch=batch)
            greet.enqueue_sync("b", batch=batch, after=greet.handle("0" * 32))
        connection.commit()
    assert [job.id for job in app.admin.list_sync()] == [kept.id]


def test_a_batch_cannot_leave_its_scopes_transaction(app, store_url):
    with connect(store_url) as connection, app.batch() as batch, app.scope() as scope:
        scope.use_connection(connection)
        with pytest.raises(ConfigError, match="open the batch inside the scope"):
            scope.jobs.greet.enqueue_sync("a", batch=batch)


def test_triggers_join_the_scopes_transaction(app, store_url):
    with connect(store_url) as connection, app.scope() as scope:
        scope.use_connection(connection)
        app.jobs.greet.add_trigger_sync("undone", Every("1h"), input="a")
        connection.rollback()
        app.jobs.greet.configure_sync(input="b")
        app.jobs.greet.add_trigger_sync("kept", Every("1h"))
        connection.commit()
    assert [trigger.name for trigger in app.admin.triggers.list_sync()] == ["kept"]


@pytest.mark.parametrize("name", ["psycopg", "asyncpg", "sqlalchemy-asyncpg-async-session"])
async def test_a_duplicate_newer_than_the_snapshot_is_refused_until_a_retry(
    postgres_url, open_app, name
):
    app = open_app(postgres_url)
    greet = app.jobs.greet
    await app.admin.counts()
    async with LIBRARIES[name][1](postgres_url) as own:
        await done(own.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
        await done(own.execute("SELECT 1"))
        unseen = await greet.enqueue("a", unique="key")
        with pytest.raises(Exception, match="could not serialize access"):
            await greet.enqueue("b", unique="key", connection=own.connection)
        other = await greet.enqueue("c", unique="other", connection=own.connection)
        await done(own.commit())
        assert await greet.enqueue("b", unique="key", connection=own.connection) == unseen
        await done(own.commit())
    assert {job.id for job in await app.admin.list()} == {unseen.id, other.id}


async def test_keys_taken_in_opposite_orders_are_each_stored_once(postgres_url, open_app):
    app = open_app(postgres_url)
    await app.admin.counts()
    both_hold_one = asyncio.Barrier(2)

    async def take(first, second):
        async with await psycopg.AsyncConnection.connect(postgres_url) as own:
            await own.execute("SET deadlock_timeout = '20ms'")
            await app.jobs.greet.enqueue(first, unique=first, connection=own)
            await both_hold_one.wait()
            await app.jobs.greet.enqueue(second, unique=second, connection=own)

    ends = await asyncio.gather(take("a", "b"), take("b", "a"), return_exceptions=True)
    assert [type(end) for end in ends if end] == [psycopg.errors.DeadlockDetected]
    assert sorted(job.unique for job in await app.admin.list()) == ["a", "b"]


async def test_one_call_takes_its_keys_in_a_fixed_order(postgres_url, open_app):
    app = open_app(postgres_url)
    greet = app.jobs.greet
    await app.admin.counts()
    waiting = "SELECT 1 FROM pg_locks WHERE pid = %s AND NOT granted"
    async with with_async_psycopg(postgres_url) as one, with_async_psycopg(postgres_url) as two:
        a = await greet.enqueue("a", unique="a", connection=one.connection)
        pid = two.connection.info.backend_pid
        both = greet.enqueue_many(["b", "a"], unique=str, connection=two.connection)
        both = asyncio.create_task(both)
        while not await (await one.execute(waiting, [pid])).fetchone():
            await asyncio.sleep(0.005)
        b = await greet.enqueue("b", unique="b", connection=one.connection)
        await one.commit()
        assert await both == [b, a]


async def test_a_duplicate_holds_the_existing_job_back_until_commit(
    postgres_url, open_app, jobs, journal
):
    app = open_app(postgres_url)
    held = await app.jobs.step.enqueue(jobs.Named("held"), unique="key")
    with connect(postgres_url) as connection:
        again = await app.jobs.step.enqueue(jobs.Named(""), unique="key", connection=connection)
        free = await app.jobs.step.enqueue(jobs.Named("free"))
        async with running(app):
            await free.result()
            assert (again, journal.ran) == (held, ["free"])
            connection.commit()
            await held.result()


@asynccontextmanager
async def running(app):
    worker = app.worker(poll="20ms")
    task = asyncio.create_task(worker.run())
    yield
    worker.stop()
    await task


async def test_an_open_transaction_with_a_continuation_holds_up_no_worker(
    postgres_url, open_app, jobs, journal
):
    app = open_app(postgres_url)
    step = app.jobs.step
    parent = await step.enqueue(jobs.Named("parent"))
    with connect(postgres_url) as connection:
        await step.enqueue(jobs.Named("late"), after=parent, connection=connection)
        await step.enqueue(jobs.Named("prompt"), after=parent)
        await app.worker().drain()
        await app.admin.delete(parent.id)
        connection.commit()
    await app.worker().drain()
    assert journal.ran == ["parent", "prompt", "late"]


async def test_a_parent_whose_row_is_locked_is_linked_later(postgres_url, open_app, jobs, journal):
    app = open_app(postgres_url)
    step = app.jobs.step
    parent = await step.enqueue(jobs.Named("parent"), unique="key")
    with connect(postgres_url) as connection:
        await step.enqueue(jobs.Named(""), unique="key", connection=connection)
        await step.enqueue(jobs.Named("child"), after=parent)
    await app.worker().drain()
    assert journal.ran == ["parent", "child"]


DJANGO = """
import asyncio, sys
from django.conf import settings
settings.configure(DATABASES={databases})
from asgiref.sync import async_to_sync
from django.db import connection, connections, transaction
from {package}.generated import App

greet = App(sys.argv[1]).jobs.greet
with transaction.atomic():
    connection.cursor().execute("CREATE TABLE orders (id int)")
    greet.enqueue_sync("outer 100%s", connection=connection)
    with transaction.atomic():
        greet.enqueue_sync("undone", connection=connections["default"])
        async_to_sync(greet.enqueue)("undone from async code", connection=connection)
        transaction.set_rollback(True)
greet.enqueue_sync("autocommit", connection=connection)
asyncio.run(greet.enqueue("async", connection=connection))
"""


def test_django_connections_join_atomic_blocks(project, app, store_url):
    if store_url.startswith("sqlite"):
        engine, place = "sqlite3", {"NAME": store_url.removeprefix("sqlite:///")}
    else:
        parts = psycopg.conninfo.conninfo_to_dict(store_url)
        engine, place = "postgresql", {"NAME": parts.pop("dbname"), "OPTIONS": parts}
    database = {"default": {"ENGINE": f"django.db.backends.{engine}", **place}}
    script = DJANGO.format(package=project.package, databases=database)
    finished = project.run("python", "-c", script, store_url)
    assert finished.returncode == 0, finished.stderr
    stored = {job.preview for job in app.admin.list_sync()}
    assert stored == {'"outer 100%s"', '"autocommit"', '"async"'}


@pytest.mark.parametrize("through", ["scope", "argument"])
async def test_cancel_joins_the_transaction_that_holds_the_job(
    open_app, postgres_url, jobs, through
):
    app = open_app(postgres_url)
    first = await app.jobs.step.enqueue(jobs.Named("a"), unique="k")
    with psycopg.connect(postgres_url) as own:
        for end, state in [(own.rollback, "pending"), (own.commit, "cancelled")]:
            async with app.scope() as scope:
                if through == "scope":
                    scope.use_connection(own)
                handle = await scope.jobs.step.enqueue(jobs.Named("b"), unique="k", connection=own)
                assert await handle.cancel(connection=own if through == "argument" else None)
            end()
            assert (await app.admin.get(first.id)).state == state
