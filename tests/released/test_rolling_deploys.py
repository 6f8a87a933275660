"""The first release's real worker beside a store that later releases migrate.

These tests take in every migration that the package has, and so need no edit for a new one.
"""

import re
from contextlib import contextmanager
from itertools import count, takewhile

import psycopg
import pytest

from handloom import Every, StoreBusyError
from handloom.stores.engine.queries import read_queries
from handloom.stores.operations import schema
from tests.released import later
from tests.released.release import restore
from tests.support.databases import connect, query
from tests.support.processes import eventually

LATER_MIGRATIONS = [
    *(path for name, path in schema.migrations().items() if name > "0005"),
    later.MIGRATION,
]
INVALID_INDEXES = "SELECT indexrelid::regclass::text FROM pg_index WHERE NOT indisvalid"


@contextmanager
def old_worker(released, url):
    command = ["python", "-m", "handloom", "worker", "--store", url, "--poll", "0.05"]
    with released.start(*command) as worker:
        try:
            yield worker
        finally:
            worker.terminate()
            output = "".join(worker.communicate())
    assert worker.returncode == 0 and "Traceback" not in output, output


def test_an_old_worker_carries_on_through_the_migrations_and_starts_after_them(
    released, depot, store_url
):
    def add_as_the_release_does(id):
        query(
            store_url,
            "INSERT INTO handloom_jobs (id, payload, name, queue, contract, max_attempts,"
            f" created_at, run_at, state) VALUES ('{id}', '\"a\"', 'echo', 'default', '', 1, 0, 0,"
            " 'pending')",
        )
        state = f"SELECT state FROM handloom_jobs WHERE id = '{id}'"
        eventually(lambda: query(store_url, state) == [("succeeded",)])

    released.output("python", "-m", "handloom", "migrate", "--store", store_url)
    with old_worker(released, store_url):
        add_as_the_release_does("before")
        with later.start_migrating(store_url) as migrating:
            for number in takewhile(lambda _: migrating.poll() is None, count()):
                add_as_the_release_does(f"during{number}")
            applied = migrating.communicate()[0].split()
        assert {path.stem for path in LATER_MIGRATIONS} <= set(applied)
        add_as_the_release_does("after")
        with depot.App(store_url) as app:
            parts = app.jobs.echo.enqueue_many_sync(["a", "b" * 3000], group="acme", priority=1)
            joined = app.jobs.join.enqueue_sync(after=parts)
            counts = [app.jobs.count.enqueue_sync(data={"step": 2}) for _ in range(2)]
            assert joined.result_sync(timeout=60) == "a " + "b" * 3000
            assert [each.result_sync(timeout=60) for each in counts] == [2, 4]
            assert len(app.admin.workers_sync()) == 1

    # A rollback: the release starts on the migrated store, enqueues and works.
    script = (
        "import sys; from depot.generated import App; app = App(sys.argv[1]);"
        "job = app.jobs.echo.enqueue_sync('back'); app.worker().drain_sync();"
        "print(job.result_sync())"
    )
    assert released.output("python", "-c", script, store_url) == "back\n"


def test_an_old_worker_never_claims_a_job_whose_stored_name_is_marked(released, depot, store_url):
    """Even when it is the one that makes the job pending, by a release or after a lost lease."""
    with depot.App(store_url) as app:
        echo = app.jobs.echo
        parent = echo.enqueue_sync("parent")
        for way in ("pending", "scheduled", "running", "ranked"):
            echo.enqueue_sync(way, priority=int(way == "ranked"))
        echo.enqueue_sync("waiting", after=parent)
        echo.add_trigger_sync("due", Every("1s"), input="tick")
        for sql in (
            "UPDATE handloom_triggers SET job = 'echo@2', next_at = 0, due_at = 0",
            f"UPDATE handloom_jobs SET name = 'echo@2' WHERE id <> '{parent.id}'",
            "UPDATE handloom_jobs SET state = 'scheduled' WHERE payload = '\"scheduled\"'",
            "UPDATE handloom_jobs SET state = 'running', attempt = 1, token = 1, worker = 'gone',"
            " started_at = 0 WHERE payload = '\"running\"'",
            "INSERT INTO handloom_workers (id, host, pid, concurrency, names, started_at, seen_at,"
            " expires_at) VALUES ('gone', 'host', 1, 1, '[]', 0, 0, 0)",
        ):
            query(store_url, sql)
        with old_worker(released, store_url):
            unready = "SELECT 1 FROM handloom_jobs WHERE state IN ('running', 'waiting')"
            eventually(lambda: not query(store_url, unready))
            # It goes on to a job that is behind all of them.
            assert echo.enqueue_sync("last").result_sync(timeout=60) == "last"
    assert query(store_url, "SELECT due_at FROM handloom_triggers WHERE name = 'due'") == [(0,)]
    marked = "SELECT payload, state, attempt FROM handloom_jobs WHERE name = 'echo@2'"
    assert sorted(query(store_url, marked)) == [
        ('"pending"', "pending", 0),
        ('"ranked"', "pending", 0),
        ('"running"', "pending", 0),
        ('"scheduled"', "scheduled", 0),
        ('"waiting"', "pending", 0),
    ]


def faults_in(sql, dialect, new_tables, new_columns=()):
    """Why a statement could break older code, or hold a lock for as long as a table is large."""
    sql = " ".join(sql.upper().split())
    if index := re.match(r"CREATE (UNIQUE )?INDEX \w+ ON (\w+)", sql):
        if index[2] not in new_tables and " WHERE " not in sql:
            if index[1]:
                yield "it could refuse what older code writes; give it a WHERE"
            if dialect == "sqlite":
                yield "SQLite sorts the whole table under its write lock; give it a WHERE"
    elif column := re.match(r"ALTER TABLE \w+ ADD COLUMN (.*)", sql):
        if re.search(r"\b(STORED|CHECK|REFERENCES|UNIQUE|PRIMARY|\w*SERIAL)\b|[(,]", column[1]):
            yield "it reads or rewrites every row; add one plain column with a constant default"
        if "NOT NULL" in column[1] and "DEFAULT" not in column[1]:
            yield "older code gives the column no value; give it a default"
    elif default := re.match(r"ALTER TABLE (\w+) ALTER COLUMN (\w+) SET DEFAULT [^,]*$", sql):
        if default.groups() not in new_columns:
            yield "older code may rely on the default of a column that it knows"
    elif not re.match(r"CREATE ((TABLE|TRIGGER|FUNCTION) (?!\w+ AS )|(OR REPLACE )?VIEW )", sql):
        yield "it is not a plain CREATE or ADD COLUMN; mark it `breaking` if it must be"


@pytest.mark.parametrize("path", LATER_MIGRATIONS, ids=lambda path: path.stem)
def test_a_migration_that_is_not_marked_breaking_only_adds_and_is_quick(path):
    text = path.read_text("utf-8").upper()
    new_tables = re.findall(r"CREATE TABLE (\w+)", text)
    new_columns = re.findall(r"ALTER TABLE (\w+) ADD COLUMN (\w+)", text)
    assert not [
        f"{query.name} on {dialect}: {fault}"
        for query in read_queries(path).values()
        if "breaking" not in query.flags
        for dialect, sql in query.text.items()
        if sql
        for fault in faults_in(sql, dialect, new_tables, new_columns)
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE handloom_jobs SET priority = 1",
        "ALTER TABLE handloom_jobs DROP COLUMN trace",
        "ALTER TABLE handloom_jobs ALTER COLUMN priority SET DEFAULT 1",
        "ALTER TABLE handloom_jobs ADD COLUMN a bigint NOT NULL",
        "ALTER TABLE handloom_jobs ADD COLUMN a bigint GENERATED ALWAYS AS (priority) STORED",
        "CREATE INDEX a ON handloom_jobs (created_at)",
        "CREATE INDEX CONCURRENTLY a ON handloom_jobs (id) WHERE linked",
        "CREATE TABLE a AS SELECT * FROM handloom_jobs",
    ],
)
def test_that_check_finds_what_it_should(sql):
    assert list(faults_in(sql, "sqlite", []))


def test_a_migration_gives_way_to_a_long_transaction_and_is_tried_again(postgres_url):
    url = restore(postgres_url)
    with psycopg.connect(url) as application:
        application.execute("SELECT FROM handloom_jobs")
        with pytest.raises(StoreBusyError):
            later.migrate(f"{url}?patience=0.1")
        with later.start_migrating(f"{url}?patience=60") as migrating:
            eventually(lambda: query(url, "SELECT 1 FROM pg_locks WHERE not granted"))
            # This queues behind the migration's request for the table, so it shows that it ends.
            query(url, "UPDATE handloom_jobs SET priority = priority")
            application.commit()
            assert migrating.wait() == 0


@pytest.mark.parametrize("route", ["postgres_url", "pgbouncer_url"])
def test_an_index_lets_writes_pass_and_is_mended_by_several_processes_after_a_kill(
    route, postgres_url, request
):
    url = restore(postgres_url)
    routed = request.getfixturevalue(route) + "?patience=60"
    with connect(url, autocommit=True) as reader:
        # A concurrent build cannot end while an older snapshot is open.
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        with later.start_migrating(routed) as killed:
            eventually(lambda: query(url, INVALID_INDEXES))
            query(url, "UPDATE handloom_jobs SET priority = priority")
            killed.kill()
        builder = "SELECT pid FROM pg_stat_progress_create_index WHERE datname = current_database()"
        query(url, f"SELECT pg_terminate_backend(pid, 60000) FROM ({builder}) AS builder")
    assert query(url, INVALID_INDEXES)

    processes = [later.start_migrating(routed) for _ in range(3)]
    applied = [name for process in processes for name in process.communicate()[0].split()]
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert len(applied) == len(set(applied)) and "9000_later/whole_index" in applied
    assert not query(url, INVALID_INDEXES)
    assert len(query(url, "SELECT 1 FROM pg_class WHERE relname LIKE 'handloom_jobs_later%'")) == 2
