import asyncio
import os
import stat
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from handloom.errors import ConfigError
from handloom.stores.engine.queries import DIALECTS, read_queries
from handloom.stores.errors import StoreError, StoreVersionError
from handloom.stores.operations import schema
from handloom.stores.store import Store
from tests.stores.driver import Driver, ids, new_job

PRELUDE = """
import os, sys
from handloom._util.ids import new_id
from handloom.stores.records import NewJob
from handloom.stores.store import Store
store = Store(sys.argv[1])
def add(payload="{}"):
    return store.insert_sync([NewJob(new_id(), payload, "job")])[0]
"""


def python(script, url):
    command = [sys.executable, "-c", PRELUDE + script, url]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_memory_stores_are_apart_and_outlive_a_close():
    one, two = Driver(Store("memory://")), Driver(Store("memory://"))
    id = one.add()
    one.store.close()
    assert (ids(one.worker().claim()), two.count()) == ([id], 0)


@pytest.mark.parametrize("url", ["", "jobs.db", "sqlite://jobs.db", "mysql://u:hunter2@h/d"])
def test_a_url_that_names_no_store_is_refused(url):
    with pytest.raises(ConfigError, match="sqlite:///relative/path") as raised:
        Store(url)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://nobody:{0}@127.0.0.1:{1}/none",
        "postgresql+asyncpg://nobody@127.0.0.1:{1}/none?password={0}",
        "postgresql://nobody:{0}@127.0.0.1:{1}/none?nonsense=1",
        "postgresql://nobody:{0}%zz@127.0.0.1:{1}/none",
        "postgresql://nobody:x@{0}@127.0.0.1:{1}/none",
        "postgresql://nobody:{0}/{0}@127.0.0.1:{1}/none",
    ],
)
def test_no_error_shows_the_password(cluster, template):
    secret, shown = "hunter" + "2", []
    with pytest.raises((ConfigError, StoreError)) as raised:
        store = Store(template.format(secret, cluster.port))
        shown.append(repr(store))
        store.migrate_sync()
    assert secret not in "".join(shown + traceback.format_exception(raised.value))


def test_a_new_file_and_its_log_are_private(sqlite_url, tmp_path):
    with Driver(Store(sqlite_url)) as db:
        db.add()
        assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o600}
        assert db.query("PRAGMA journal_mode") + db.query("PRAGMA synchronous") == [("wal",), (2,)]


def test_a_file_that_is_no_database_is_left_alone(sqlite_url, tmp_path):
    (tmp_path / "jobs.db").write_text("notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        Store(sqlite_url).migrate_sync()
    assert (tmp_path / "jobs.db").read_text() == "notes " * 100


def test_eight_processes_open_one_new_store_at_once(new_store_url):
    script = "print(flush=True); input(); add()"
    processes = [python(script, new_store_url) for _ in range(8)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0] * 8
    with Driver(Store(new_store_url)) as db:
        assert db.count() == 8


def test_a_store_is_migrated_step_by_step_and_only_when_allowed(new_store_url, monkeypatch):
    first, *later = schema.steps()
    with monkeypatch.context() as patch:
        only_first = {first: schema.migrations()[first]}
        patch.setattr(schema, "migrations", lambda: only_first)
        with Driver(Store(new_store_url)) as old:
            old.query(
                "INSERT INTO handloom_jobs (id, state, name, queue, contract, max_attempts,"
                " created_at, run_at) VALUES ('old', 'pending', 'job', 'default', '', 1, 0, 0)"
            )
    with pytest.raises(StoreVersionError, match="handloom migrate"):
        Driver(Store(new_store_url, migrate=False)).count()
    with Driver(Store(new_store_url)) as new:
        assert new.store.migrate_sync() == later
        assert ids(new.worker().claim()) == ["old"]


@pytest.mark.parametrize("flag", ["", "breaking"])
def test_only_a_breaking_migration_locks_older_code_out(new_store_url, tmp_path, monkeypatch, flag):
    future = tmp_path / "9999_future.sql"
    future.write_text(f"-- name: table {flag}\nCREATE TABLE handloom_future (id bigint);")
    migrations = {**schema.migrations(), future.stem: future}
    with monkeypatch.context() as patch, Driver(Store(new_store_url)) as newer:
        patch.setattr(schema, "migrations", lambda: migrations)
        newer.add()
    with Driver(Store(new_store_url)) as older:
        if flag:
            with pytest.raises(StoreVersionError, match=r"9999_future.*upgrade Handloom"):
                older.count()
        else:
            assert (older.count(), older.store.migrate_sync()) == (1, [])


def test_every_migration_has_something_for_both_databases():
    for path in schema.migrations().values():
        assert {name for query in read_queries(path).values() for name in query.text} == {*DIALECTS}


def test_one_store_serves_many_threads_and_one_loop_after_another(db):
    async def add_some():
        await asyncio.gather(*(db.store.insert([new_job()]) for _ in range(5)))

    def work(_):
        db.add()
        asyncio.run(add_some())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(40)))
    assert db.count() == 240


def test_jobs_are_stored_before_and_after_a_fork_also_once_the_parent_has_closed(store_url):
    script = """
import asyncio
async def add_async():
    await store.insert([NewJob(new_id(), "{}", "job")])
asyncio.run(add_async())
opened, closed = os.pipe(), os.pipe()
if child := os.fork():
    os.read(opened[0], 1)
    asyncio.run(add_async())
    store.close()
    os.write(closed[1], b".")
    sys.exit(os.waitpid(child, 0)[1] != 0)
add()
os.write(opened[1], b".")
os.read(closed[0], 1)
asyncio.run(add_async())
os._exit(0)
"""
    with python(script, store_url) as process:
        assert process.wait() == 0
    with Driver(Store(store_url)) as db:
        assert db.count() == 4


def test_a_full_disk_is_named_and_only_acknowledged_jobs_exist(sqlite_url):
    script = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
store.migrate_sync()
_, most = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, most))
try:
    while True:
        print(add("1" * 50_000))
except Exception as error:
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
    print(add(), f"{type(error).__name__}: {error}", sep=os.linesep)
"""
    *acknowledged, error = python(script, sqlite_url).communicate()[0].splitlines()
    assert error.startswith("StoreUnavailableError") and "disk full" in error
    with Driver(Store(sqlite_url)) as db:
        assert ids(db.worker().claim()) == acknowledged


def test_a_listener_is_woken_by_another_process(store_url):
    woken = Event()
    with Driver(Store(store_url)) as db:
        db.store.migrate_sync()
        unsubscribe = db.subscribe(woken.set)
        woken.wait()  # once, as it begins to listen
        woken.clear()
        python("add()", store_url).communicate()
        assert woken.wait(60)
        unsubscribe()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems only poll")
def test_the_notifier_reaches_every_listener_also_after_one_has_left():
    from handloom.stores.backends.sqlite.notifier import Listener, Notifier

    notifier = Notifier(f"test {os.getpid()}")
    first, *others = listeners = [Listener(notifier) for _ in range(3)]
    for listener in listeners:
        listener.bind_lowest()
    first.close()
    for listener in others:
        listener.bind_lowest()
    notifier.notify()
    assert [listener.wait(10) for listener in others] == [b"!", b"!"]
    for listener in others:
        listener.close()
