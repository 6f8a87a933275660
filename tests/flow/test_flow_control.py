import json
from datetime import timedelta
from pathlib import Path

import pytest

from handloom import ConfigError, Every
from handloom.stores.records import ServedJob, WorkerProfile
from handloom.stores.session import Session
from handloom.testing import Harness
from tests.support.databases import connect

EVENTS = """
    import attrs
    from handloom import job

    @attrs.frozen
    class Ping: ...

    @job(subscribe=True, expires="1m", ordered=True)
    async def on_ping(event: Ping) -> None: ...
"""


@pytest.fixture(scope="module")
def project(make_project):
    files = {"jobs.py": Path(__file__).with_name("sample.py"), "events.py": EVENTS}
    return make_project(files).generate()


@pytest.fixture
def seen(project):
    project.module("jobs").seen.clear()
    return project.module("jobs").seen


@pytest.fixture
def harness(project, store_url):
    with Harness(project.App, store=store_url) as harness:
        yield harness


@pytest.fixture
def jobs(harness):
    return harness.app.jobs


def stored(harness, handle):
    return harness.app.admin.get_sync(handle.id)


def causes(harness, handle):
    return [wait.cause for wait in harness.app.admin.waiting_for_sync(handle.id)]


def test_a_job_expires_with_no_worker_up_and_listeners_and_children_hear(
    project, harness, jobs, seen
):
    late = jobs.send_code.enqueue_sync("late", unique="ada")
    child = jobs.plain.using(after=late).enqueue_sync("child")
    jobs.plain.using(after=late, when="complete").enqueue_sync("clean-up")
    jobs.send_code.enqueue_sync("delayed", delay="4m")
    jobs.send_code.enqueue_sync("patient", expires="1h")
    jobs.plain.using(expires=harness.clock.now() + timedelta(minutes=1)).enqueue_sync("dated")
    harness.app.publish_sync(project.module("events").Ping())
    harness.clock.advance(timedelta(minutes=6))
    assert causes(harness, late) == ["expired"]
    assert jobs.send_code.enqueue_sync("again", unique="ada").id != late.id

    runs = harness.drain_sync()

    assert sorted(seen) == ["again", "clean-up", "delayed", "patient"]
    skipped = [run for run in runs if run.outcome.kind == "skipped"]
    assert sorted(run.details.job_name for run in skipped) == ["on-ping", "plain", "send-code"]
    assert stored(harness, late).error == skipped[0].outcome.reason
    assert (stored(harness, late).state, stored(harness, child).state) == ("skipped", "skipped")
    harness.app.admin.retry_sync(late.id)
    harness.advance_sync("1h")
    assert seen[-2:] == ["late", "child"]


def test_a_job_that_has_started_or_waits_for_parents_does_not_expire(harness, jobs, seen):
    flaky = jobs.send_code.enqueue_sync("flaky")
    jobs.send_code.enqueue_sync("child", after=flaky)
    harness.advance_sync("2h")
    assert seen == ["flaky", "flaky", "child"]


def test_a_retry_holds_its_own_instance_and_no_other(harness, jobs, seen):
    ours = jobs.deliver.using(instance="a")
    first, second = ours.enqueue_sync("flaky"), ours.using(priority=9).enqueue_sync("second")
    ours.enqueue_sync("third")
    jobs.deliver.enqueue_many_sync([jobs.deliver.payload(each) for each in ("x", "y")])
    harness.drain_sync()
    assert sorted(seen) == ["flaky", "x", "y"]
    [wait, _] = harness.app.admin.waiting_for_sync(second.id)
    assert (wait.cause, wait.job_id) == ("order", first.id)
    assert not stored(harness, second).waiting_for_code
    assert harness.app.admin.counts_sync(name="deliver")["pending"] == 2
    harness.advance_sync("1m")
    assert seen[3:] == ["flaky", "second", "third"]


def test_a_delay_holds_the_line_but_parents_and_an_operators_retry_go_to_its_back(
    harness, jobs, seen
):
    cancelled = jobs.deliver.enqueue_sync("retried")
    cancelled.cancel_sync()
    parent = jobs.plain.using(delay="1m").enqueue_sync("parent")
    jobs.deliver.using(after=parent).enqueue_sync("child")
    jobs.deliver.using(delay="2m").enqueue_sync("delayed")
    jobs.deliver.enqueue_sync("prompt")
    harness.advance_sync("90s")
    harness.app.admin.retry_sync(cancelled.id)
    harness.advance_sync("1m")
    assert seen == ["parent", "delayed", "prompt", "child", "retried"]


def test_a_job_that_commits_out_of_turn_waits_for_one_that_has_started(project, postgres_url, seen):
    with (
        Harness(project.App, store=postgres_url) as harness,
        connect(postgres_url, autocommit=True) as caller,
    ):
        deliver = harness.app.jobs.deliver
        harness.drain_sync()
        with caller.transaction():
            deliver.using(connection=caller).enqueue_sync("early")
            deliver.enqueue_sync("flaky")
            deliver.enqueue_sync("last")
            harness.drain_sync()
        harness.advance_sync("1m")
    assert seen == ["flaky", "flaky", "early", "last"]


def test_each_group_has_a_rate_of_its_own(harness, jobs, seen):
    for group in ("a", "b", None):
        payloads = [jobs.paced.payload(f"{group}{number}") for number in range(3)]
        *_, last = jobs.paced.enqueue_many_sync(payloads, group=group)
    harness.advance_sync("59s")
    assert sorted(seen) == ["None0", "None1", "a0", "a1", "b0", "b1"]
    assert causes(harness, last) == ["group_rate", "worker"]
    harness.advance_sync("2s")
    assert len(seen) == 9


def test_the_last_payload_runs_once_edits_pause_or_the_longest_wait_is_over(harness, jobs, seen):
    edit = jobs.plain.using(unique="doc", debounce="30s", debounce_max="70s")
    handles = [edit.enqueue_sync("long" * 1000)]
    for revision in "234":
        harness.advance_sync("20s")
        handles.append(edit.enqueue_sync(revision))
    assert causes(harness, handles[0]) == ["debounce", "worker"]
    harness.advance_sync("9s")
    assert (seen, len({each.id for each in handles})) == ([], 1)
    harness.advance_sync("1s")
    assert seen == ["4"]
    edit.enqueue_many_sync([edit.payload(each) for each in "567"], unique=lambda _: "doc")
    harness.advance_sync("30s")
    assert seen == ["4", "7"]


def test_a_debounce_in_the_callers_transaction_goes_with_it(harness, jobs, store_url, seen):
    edit = jobs.plain.using(unique="doc", debounce="30s")
    edit.enqueue_sync("kept")
    with connect(store_url, autocommit=True) as caller:
        caller.execute("BEGIN")
        edit.using(connection=caller).enqueue_sync("undone")
        caller.execute("ROLLBACK")
    harness.advance_sync("30s")
    assert seen == ["kept"]


@pytest.mark.parametrize(("waited", "ran"), [(4, ["last"]), (5, [])])
def test_a_duplicate_of_an_overdue_job_gets_its_whole_expiry(harness, jobs, seen, waited, ran):
    edit = jobs.plain.using(unique="doc", debounce="30s", debounce_max="1m")
    edit.enqueue_sync("first")
    harness.clock.advance(timedelta(hours=1))
    edit.using(expires="5m").enqueue_sync("last")
    harness.clock.advance(timedelta(minutes=waited))
    harness.drain_sync()
    assert seen == ran


def test_a_unique_key_is_the_same_with_and_without_an_expiry(jobs):
    for key, first, second in (("a", None, "1h"), ("b", "1h", None)):
        one = jobs.plain.using(unique=key, expires=first).enqueue_sync("one")
        assert jobs.plain.using(unique=key, expires=second).enqueue_sync("two").id == one.id


def test_a_triggers_jobs_expire_and_keep_their_place(harness, jobs, seen):
    admin = harness.app.admin
    jobs.send_code.add_trigger_sync("often", Every("10m"), input="tick")
    jobs.deliver.using(delay="1h").enqueue_sync("first")
    jobs.deliver.add_trigger_sync("often", Every("10m"), input=jobs.deliver.payload("second"))
    harness.clock.advance(timedelta(minutes=16))
    harness.drain_sync()
    admin.triggers.run_sync("deliver", "often")
    harness.drain_sync()
    assert seen == []
    assert [job.state for job in admin.list_sync(name="send-code")] == ["skipped"]


def test_operators_are_told_all_that_a_job_waits_for(project, store_url):
    with project.App(store_url) as app:
        limited = app.jobs.limited.using(group="acme")
        running, held = limited.enqueue_sync("a"), limited.enqueue_sync("b")
        child = app.jobs.plain.using(after=held).enqueue_sync("child")
        free = app.jobs.plain.enqueue_sync("free")
        served = [ServedJob(each.name, each.contract, each.policy) for each in app.worker().jobs]
        session = Session(app._wiring.storage.store, WorkerProfile(served))
        app.admin.queues.pause_sync("default")
        session.chores.maintain()
        session.exchange_sync([], [], 5)
        session.abandon()

        def causes(handle):
            return {wait.cause for wait in app.admin.waiting_for_sync(handle.id)}

        assert causes(held) == {"concurrency", "rate", "group_concurrency", "queue_concurrency"}
        assert (causes(running), causes(child), causes(free)) == (set(), {"parents"}, {"paused"})
        app.admin.queues.resume_sync("default")
        assert causes(free) == {"slot"}
    shown = project.run("handloom", "jobs", "show", held.id, "--store", store_url).stdout
    assert "room under group_concurrency=1 in the group 'acme'" in " ".join(shown.split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"debounce": "1s"}, "needs unique="),
        ({"debounce_max": "1s", "unique": "a"}, "needs debounce="),
        ({"debounce": "1s", "unique": "a", "delay": "1s"}, "cannot go with delay="),
        ({"expires": 0}, "longer than zero"),
    ],
)
def test_options_that_make_no_sense_are_refused(project, options, message):
    with project.App("memory://") as app, pytest.raises(ConfigError, match=message):
        app.jobs.plain.using(**options).enqueue_sync("x")


def test_the_options_are_explained_and_a_client_stores_rows_that_obey_them(project, tmp_path):
    assert "  group_rate: 2/m\n" in project.run("handloom", "explain", "paced").stdout
    contracts = project.root / project.package / "generated" / "contracts.json"
    assert json.loads(contracts.read_text())["jobs"]["deliver"]["flow"] == {"ordered": True}
    url = f"sqlite:///{tmp_path}/jobs.db"
    project.run("handloom", "client", str(contracts), "--output", "remote")
    script = (
        "import sys; from remote import App; jobs = App(sys.argv[1]).jobs;"
        "jobs.send_code.enqueue_sync('a'); jobs.deliver.enqueue_sync('b')"
    )
    sent = project.run("python", "-c", script, url)
    assert sent.returncode == 0, sent.stderr
    with connect(url, autocommit=True) as store:
        rows = store.execute("SELECT name, expires_after, place > 0 FROM handloom_jobs ORDER BY id")
        assert list(rows) == [("send-code@2", 300_000_000, None), ("deliver@2", None, 1)]
