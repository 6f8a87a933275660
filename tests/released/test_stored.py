"""What the first release stored is read whole by today's code, through public names alone."""

import hashlib
import json
import shutil
import subprocess
from datetime import UTC, datetime
from importlib.resources import files

import msgspec
import pytest
from celery import Celery

from handloom import Extension, JobFailed, JobListener
from handloom.celery import connect
from handloom.testing import Harness
from tests.released.release import FIXTURES, Depot
from tests.support.databases import kind_of, query

RECORDED_AT = datetime(2026, 1, 5, 12, tzinfo=UTC)
DIGESTS = {
    "0001_jobs.sql": "1dcecee947a099bbfd2830ac302ee2651ba23669a23c9d444ad64fd8b40cd59c",
    "0002_graphs.sql": "33b5608ad8988702e0d4fcbdee5737b33e0fb81ad869c133ce515ae11c2dd978",
    "0003_triggers.sql": "86996111778b3be5a527c55d38090eb3fa8c7895847327439e43468c32de2833",
    "0004_admin.sql": "216c33ba9977b1fde36453a0669eed9abb11cf9cc51d1728c1948dc3545e0fff",
}
SCHEMA = {
    "sqlite": ["SELECT type, name, sql FROM sqlite_master"],
    "postgres": [
        """SELECT relname, attname, attnum, format_type(atttypid, atttypmod), attnotnull,
            attcollation, attgenerated, attcompression, reloptions, pg_get_expr(adbin, adrelid)
        FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE relname LIKE 'handloom%' AND attnum > 0""",
        """SELECT pg_get_indexdef(indexrelid), indisvalid FROM pg_index
        WHERE indrelid::regclass::text LIKE 'handloom%'""",
        """SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
        WHERE conrelid::regclass::text LIKE 'handloom%'""",
        "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal",
    ],
}


def fixture(url, name):
    return (FIXTURES / kind_of(url) / name).read_text("utf-8")


def listed(url, kind):
    lines = map(json.loads, fixture(url, "listing.jsonl").splitlines())
    return [record for each, record in lines if each == kind]


def seen_as(old, new):
    """A record of today's, as JSON with only the attributes that the release's had."""
    if isinstance(old, list) and len(old) == len(new):
        return list(map(seen_as, old, new))
    if isinstance(old, dict) and not isinstance(new, dict):
        return {name: seen_as(value, getattr(new, name)) for name, value in old.items()}
    return msgspec.to_builtins(new)


@pytest.fixture
def harness(depot, old_store):
    with Harness(depot.App, store=old_store, start=RECORDED_AT) as harness:
        yield harness


@pytest.fixture
def ids(old_store):
    return json.loads(fixture(old_store, "ids.json"))


def test_a_store_is_listed_as_the_release_listed_it(harness, old_store):
    admin = harness.app.admin
    batches = admin.batches.list_sync()
    today = {
        "jobs": admin.list_sync(limit=None),
        "batches": batches,
        "graphs": [admin.batches.graph_sync(batch.id) for batch in batches],
        "triggers": admin.triggers.list_sync(),
        "failures": admin.failures_sync(),
    }
    for kind, records in today.items():
        old = listed(old_store, kind)
        assert old and seen_as(old, records) == old
    states = " ".join(sorted({job.state for job in today["jobs"]}))
    assert states == "cancelled failed pending running scheduled skipped succeeded waiting"


def test_results_and_unique_keys_hold(harness, depot, ids):
    sample, jobs = depot.module("jobs"), harness.app.jobs
    assert jobs.ship.handle(ids["shipped"]).result_sync() == ("acme", sample.PARCEL)
    assert jobs.echo.handle(ids["long result"]).result_sync() == sample.LONG_TEXT
    with pytest.raises(JobFailed, match="no answer 2"):
        jobs.flaky.handle(ids["failed"]).result_sync()
    assert jobs.echo.enqueue_sync("second", unique="key").id == ids["unique"]


def test_a_store_drains(harness, depot, ids):
    sample, app = depot.module("jobs"), harness.app
    harness.clock.advance("1m")  # The lease of the worker that died has run out.
    harness.advance_sync("1h")
    results = {
        ("ship", "pending"): ("acme", sample.PARCEL),
        ("echo", "long payload"): sample.LONG_TEXT,
        ("echo", "unique"): "first",
        ("echo", "scheduled"): "later",
        ("echo", "after batch"): "after",
        ("join", "joined"): "in parts",
        ("flaky", "retrying"): 2,
        ("crash", "running"): "survived",
        ("count", "counting"): 20,
        ("inspect", "with data"): [],
    }
    for (name, label), result in results.items():
        assert getattr(app.jobs, name).handle(ids[label]).result_sync(timeout=1) == result
    assert app.admin.get_sync(ids["on failure"]).state == "skipped"
    assert app.admin.batches.get_sync(ids["open batch"]).state == "succeeded"
    assert app.admin.ids_sync(state=["pending", "scheduled", "waiting"]) == [ids["paused"]]

    app.admin.queues.resume_sync("night")
    app.admin.retry_sync(ids["failed"])
    assert app.admin.get_sync(ids["skipped"]).state == "waiting"
    harness.drain_sync(expect=ConnectionError)
    assert app.admin.get_sync(ids["paused"]).state == "succeeded"


def test_triggers_keep_their_ticks_input_data_and_context(harness):
    harness.advance_sync("5d")
    jobs = harness.app.admin.list_sync(name="report", oldest_first=True)
    assert [(job.trigger, f"{job.tick_at:%d %H:%M}", job.result) for job in jobs] == [
        ("interval", "07 14:00", '"acme configured None"'),
        ("completion", "08 00:00", '"acme configured None"'),
        ("cron", "08 06:00", '"acme own 2"'),
        ("calendar", "08 12:00", '"acme configured None"'),
        ("cron", "09 06:00", '"acme own 2"'),
        ("quartz", "09 12:00", '"acme configured None"'),
        ("rule", "09 17:00", '"acme configured None"'),
        ("completion", "10 12:00", '"acme configured None"'),
    ]
    assert harness.app.admin.counts_sync(name="purge")["succeeded"] == 5


def test_an_upgraded_store_has_the_schema_of_a_fresh_one(depot, old_store, request, tmp_path):
    def schema(url):
        with depot.App(url) as app:
            app.admin.counts_sync()
        return [sorted(query(url, sql), key=repr) for sql in SCHEMA[kind_of(url)]]

    fresh = f"sqlite:///{tmp_path}/fresh.db"
    if kind_of(old_store) == "postgres":
        fresh = request.getfixturevalue("cluster").create_database()
    assert schema(old_store) == schema(fresh)


def test_released_migrations_are_never_edited():
    folder = files("handloom") / "stores" / "migrations"
    found = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in DIGESTS}
    assert found == DIGESTS


def test_the_released_contracts_pass_compat(tmp_path):
    project = Depot(tmp_path)
    (tmp_path / "depot/generated").mkdir()
    shutil.copy(FIXTURES / "contracts.json", tmp_path / "depot/generated")
    git = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Release"]):
        subprocess.run([*git, *arguments], cwd=tmp_path, check=True)
    assert "No change" in project.output("handloom", "compat", "--against", "HEAD")
    project.edit("jobs.py", "    weight: float", "    weight: int")
    assert "ship:payload.weight" in project.run("handloom", "compat", "--against", "HEAD").stdout


def test_jobs_are_stored_with_the_fingerprints_and_text_of_the_release(harness, depot, old_store):
    sample, jobs = depot.module("jobs"), harness.app.jobs
    stored = "SELECT DISTINCT name, contract FROM handloom_jobs"
    before = set(query(old_store, stored))
    token = sample.tenant.set("acme")
    jobs.ship.enqueue_sync(sample.PARCEL)
    sample.tenant.reset(token)
    jobs.inspect.enqueue_sync(data=sample.SETTINGS)
    jobs.echo.enqueue_sync("")
    jobs.flaky.enqueue_sync(0)
    jobs.split.enqueue_sync([])
    for scheduler in (jobs.sweep, jobs.crash, jobs.join, jobs.count):
        scheduler.enqueue_sync()
    assert set(query(old_store, stored)) == before
    for name in ("ship", "inspect"):
        records = harness.app.admin.list_sync(name=name)
        assert len({(job.payload, job.context, job.data) for job in records}) == 1 < len(records)


def test_celery_messages_still_run(depot):
    results = []

    class Note(JobListener):
        def after(self, execution, outcome):
            results.append((outcome.kind, outcome.result))

    celery = Celery(broker="memory://", set_as_current=False)
    celery.conf.task_always_eager = True
    with depot.App("memory://") as app:
        app.include(Extension(listeners=[Note()]))
        connect(app, celery, jobs=["ship", "echo", "inspect"])
        for message in json.loads((FIXTURES / "celery.json").read_text("utf-8")):
            celery.tasks[message["task"]].apply(message["args"], throw=True)
    expected = [("acme", depot.module("jobs").PARCEL), [], "a", "b"]
    assert results == [("succeeded", result) for result in expected]
