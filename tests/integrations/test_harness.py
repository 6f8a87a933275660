import sqlite3
import traceback
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from handloom import ConfigError, PayloadError, Retry, UnknownJobError
from handloom.testing import Harness

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
def journal(jobs):
    return jobs.Journal()


@pytest.fixture
def handloom_app(project):
    return project.App


@pytest.fixture
def handloom_overrides(jobs, journal):
    return {jobs.Journal: journal}


def kinds(runs):
    return [run.outcome.kind for run in runs]


async def test_jobs_wait_until_drained_and_then_take_the_whole_pipeline(harness, jobs, journal):
    async with harness.app.scope() as scope:
        scope.get(jobs.Tenant).id = "acme"
        handle = await scope.jobs.send_welcome.enqueue(jobs.Welcome(7, ("a",)))
    assert harness.enqueued(jobs.SendWelcome) == [jobs.Welcome(7, ("a",))]
    assert journal.entries == []

    assert kinds(await harness.drain()) == ["succeeded"]
    assert journal.entries[1] == ["welcome", "Welcome(user=7, tags=('a',))", "acme", "en"]
    assert (await harness.app.admin.get(handle.id)).state == "succeeded"
    assert harness.enqueued(jobs.SendWelcome) == []
    assert harness.enqueued(jobs.SendWelcome, finished=True) == [jobs.Welcome(7, ("a",))]


def test_a_payload_that_production_would_refuse_is_refused(harness, jobs):
    with pytest.raises(PayloadError, match=r"payload\.user"):
        harness.app.jobs.send_welcome.enqueue_sync(jobs.Welcome("7"))


def test_advance_runs_each_job_at_its_own_time(project, jobs):
    with Harness(project.App, start=NOON) as harness:
        harness.app.jobs.onboard.enqueue_sync(1, delay="10m")
        assert harness.advance_sync("9m59s") == []
        runs = harness.advance_sync("30d")
        assert [run.details.scheduled_at - NOON for run in runs] == [
            timedelta(minutes=10),
            timedelta(minutes=70),
        ]
        assert harness.clock.now() == NOON + timedelta(days=30, minutes=9, seconds=59)
        harness.drain_sync()
        assert harness.app.admin.counts_sync()["succeeded"] == 2


def test_advance_fires_every_tick_of_a_cron(timed_project):
    with Harness(timed_project.App, start=NOON + timedelta(minutes=1)) as harness:
        runs = harness.advance_sync("59m")
    assert [run.details.scheduled_at.minute for run in runs] == [10, 20, 30, 40, 50, 0]


def test_advance_lets_a_rate_refill(timed_project):
    with Harness(timed_project.App, start=NOON + timedelta(minutes=1)) as harness:
        harness.app.jobs.throttled.enqueue_many_sync(range(7))
        assert len(harness.drain_sync()) == 2
        assert len(harness.advance_sync("2m30s")) == 4


def test_a_failed_attempt_fails_the_test_with_the_jobs_own_traceback(harness):
    first, second = harness.app.jobs.script.enqueue_many_sync([["raise"], ["hopeless"]])
    with pytest.raises(ConnectionError, match="the line is down") as caught:
        harness.drain_sync()
    assert traceback.extract_tb(caught.tb)[-1].line == "raise errors[step]"
    assert not [each for each in caught.traceback if "handloom/worker" in each.path.as_posix()]
    assert f"attempt 1 of script {first.id}" in caught.value.__notes__[0]
    assert f"{second.id} raised KeyError" in caught.value.__notes__[1]
    assert harness.drain_sync() == []


def test_expected_failures_go_through_the_retry_policy(harness):
    harness.app.jobs.script.enqueue_many_sync([["raise", "raise", "pass"]])
    assert kinds(harness.drain_sync(expect=ConnectionError)) == ["retrying"]
    assert kinds(harness.advance_sync("1s", expect=OSError)) == ["retrying", "succeeded"]


def test_expecting_one_failure_hides_no_other(harness):
    harness.app.jobs.script.enqueue_sync(["raise", "hopeless"])
    with pytest.raises(KeyError):
        harness.advance_sync("1m", expect=ConnectionError)


def test_an_expected_failure_has_to_happen(harness):
    harness.app.jobs.script.enqueue_sync(["pass"])
    with pytest.raises(AssertionError, match=r"(?s)raise .*KeyError.*script \w+: succeeded"):
        harness.drain_sync(expect=KeyError)


def test_steering_is_no_failure_until_attempts_run_out(harness):
    harness.app.jobs.script.enqueue_sync(["retry", "snooze"])
    assert kinds(harness.advance_sync("1m")) == ["retrying", "snoozed", "succeeded"]
    harness.app.jobs.script.enqueue_sync(["retry"] * 3)
    with pytest.raises(Retry):
        harness.advance_sync("1m")


@pytest.fixture
def queued(harness, jobs):
    with harness.app.scope() as scope:
        scope.get(jobs.Tenant).id = "acme"
        scope.jobs.send_welcome.enqueue_sync(jobs.Welcome(7), delay="10m")
    return harness


def test_assertions_pass_on_what_is_queued(queued, jobs):
    queued.assert_enqueued(jobs.SendWelcome)
    queued.assert_enqueued(
        jobs.SendWelcome, jobs.Welcome(7), delay="10m", context={"tenant": "acme"}, times=1
    )
    queued.assert_not_enqueued(jobs.SendWelcome, jobs.Welcome(8))
    queued.assert_not_enqueued(jobs.Hang)
    queued.advance_sync("10m")
    queued.assert_nothing_enqueued()


@pytest.mark.parametrize(
    "check",
    [
        lambda harness, jobs: harness.assert_enqueued(jobs.Onboard),
        lambda harness, jobs: harness.assert_enqueued(jobs.SendWelcome, jobs.Welcome(8)),
        lambda harness, jobs: harness.assert_enqueued(jobs.SendWelcome, delay=0),
        lambda harness, jobs: harness.assert_enqueued(jobs.SendWelcome, context={"tenant": "b"}),
        lambda harness, jobs: harness.assert_enqueued(jobs.SendWelcome, times=2),
        lambda harness, jobs: harness.assert_not_enqueued(jobs.SendWelcome),
        lambda harness, jobs: harness.assert_nothing_enqueued(),
    ],
)
def test_a_failed_assertion_shows_what_is_queued(queued, jobs, check):
    with pytest.raises(AssertionError, match=r"^expected") as caught:
        check(queued, jobs)
    assert str(caught.value).endswith(
        "SendWelcome(Welcome(user=7, tags=()))  "
        "[scheduled, due in 0:10:00, context {'tenant': 'acme'}]"
    )


def test_a_class_that_is_no_job_is_refused(harness, jobs):
    with pytest.raises(UnknownJobError, match="Welcome"):
        harness.assert_not_enqueued(jobs.Welcome)


def test_a_borrowed_app_never_reaches_its_store_and_is_given_back(project, jobs, tmp_path):
    app = project.App(f"sqlite:///{tmp_path}/real.db")
    with Harness(app, overrides={jobs.Journal: jobs.Journal()}) as harness:
        with app:
            app.jobs.onboard.enqueue_sync(1)
        assert harness.enqueued(jobs.Onboard) == [1]
    assert list(tmp_path.iterdir()) == []
    with app:
        assert (app._wiring.overrides, app._wiring.storage.clock, app.admin.list_sync()) == (
            {},
            None,
            [],
        )
    assert (tmp_path / "real.db").exists()
    with pytest.raises(ConfigError, match="closed"):
        harness.drain_sync()


def test_an_app_that_the_harness_was_not_given_cannot_reach_its_store(project, tmp_path):
    with project.App(f"sqlite:///{tmp_path}/real.db") as app:
        with Harness(project.App), pytest.raises(ConfigError, match="give the harness this"):
            app.jobs.onboard.enqueue_sync(1)
        assert list(tmp_path.iterdir()) == []
        handle = app.jobs.onboard.enqueue_sync(2)
        assert app.admin.ids_sync() == [handle.id]


def test_a_store_in_the_tests_database_joins_its_transactions(project, jobs, tmp_path):
    with Harness(project.App, store=f"sqlite:///{tmp_path}/shop.db") as harness:
        with closing(sqlite3.connect(tmp_path / "shop.db")) as db, harness.app.scope() as scope:
            scope.use_connection(db)
            for user, end in [(1, db.rollback), (2, db.commit)]:
                scope.jobs.onboard.enqueue_sync(user)
                end()
        assert harness.enqueued(jobs.Onboard) == [2]
        assert len(harness.advance_sync("1h")) == 2


def test_blocking_calls_share_one_event_loop(project, jobs, journal):
    with Harness(project.App, overrides={jobs.Journal: journal}) as harness:
        for _ in range(2):
            harness.app.jobs.use_pool.enqueue_sync()
            harness.drain_sync()
    assert journal.entries == [["pool used", True], ["pool used", True], ["pool closed", True]]


async def test_async_with_cleans_up_on_the_tests_loop(project, jobs, journal):
    async with Harness(project.App, overrides={jobs.Journal: journal}) as harness:
        await harness.app.jobs.use_pool.enqueue(delay=5)
        await harness.advance(5)
        with pytest.raises(ConfigError, match="await drain"):
            harness.drain_sync()
    assert journal.entries == [["pool used", True], ["pool closed", True]]


def test_the_fixture_finds_the_project_and_is_free_until_used(make_project):
    project = make_project(
        {
            "jobs.py": """
                from handloom import job

                @job
                class Divide:
                    def handle(self, by: int) -> None:
                        1 / by
            """,
            "main.py": "from .generated import App\napp = App()",
            "test_it.py": """
                import sys

                def test_little_is_imported():
                    ours = {name for name in sys.modules if name.startswith("handloom")}
                    assert ours == {
                        "handloom", "handloom._util", "handloom._util.lazy",
                        "handloom.testing", "handloom.testing.plugin",
                    }

                def test_a_job_fails(harness):
                    from .main import app

                    app.jobs.divide.enqueue_sync(0)
                    harness.drain_sync()
            """,
        },
        app="main:app",
    ).generate()
    output = project.run("pytest", "-q").stdout
    assert "1 failed, 1 passed" in output
    assert ">       1 / by" in output
    assert not (project.root / "handloom.db").exists()


@pytest.mark.usefixtures("warm_mypy")
def test_payloads_are_typed_by_the_job_class(project):
    calls = """
        from typing import assert_type

        from handloom.testing import Harness

        from .generated import App
        from .jobs import Hang, SendWelcome, Welcome

        harness = Harness(App)
        assert_type(harness.app, App)
        assert_type(harness.enqueued(SendWelcome), list[Welcome])
        assert_type(harness.enqueued(Hang), list[None])
        harness.assert_enqueued(SendWelcome, Welcome(1))
        harness.assert_enqueued(SendWelcome, 1)  # type: ignore[misc]
    """
    project.write({"calls.py": calls})
    checked = project.run(
        "mypy", "--strict", "--follow-imports=silent", f"{project.package}/calls.py"
    )
    assert checked.returncode == 0, checked.stdout


def test_the_fixture_under_other_peoples_loops_and_clocks(make_project):
    project = make_project(
        {
            "jobs.py": """
                import asyncio
                from collections.abc import AsyncIterator
                from dataclasses import dataclass
                from datetime import date, datetime

                from handloom import Injected, job, service

                SEEN: list[object] = []

                class Pool: ...

                @service(lifetime="singleton")
                async def pool() -> AsyncIterator[Pool]:
                    loop = asyncio.get_running_loop()
                    yield Pool()
                    SEEN.append(loop is asyncio.get_running_loop())

                @job
                async def use(pool: Injected[Pool]) -> None: ...

                @dataclass
                class Remind:
                    at: datetime
                    day: date

                @job(timeout="1m")
                def remind(what: Remind) -> date:
                    SEEN.append((what, datetime.now()))
                    return what.day

                @job(timeout=0.05, max_attempts=1)
                async def hang() -> None:
                    await asyncio.sleep(60)
            """,
            "test_it.py": """
                import datetime as dt

                import pytest
                from freezegun import freeze_time

                from handloom.testing import Harness

                from . import jobs
                from .generated import App

                def remind(harness):
                    what = jobs.Remind(dt.datetime.now(dt.UTC), dt.date.today())
                    handle = harness.app.jobs.remind.using(delay="1h").enqueue_sync(what)
                    harness.app.jobs.hang.enqueue_sync()
                    assert len(harness.advance_sync("1h", expect=TimeoutError)) == 2
                    assert handle.result_sync() == what.day
                    assert jobs.SEEN.pop()[0] == what

                @freeze_time("2020-05-17 12:00")
                def test_frozen_before_anything_is_loaded():
                    with Harness(App) as harness:
                        assert harness.clock.now().year == 2020
                        remind(harness)

                @freeze_time("2040-05-17 12:00")
                def test_frozen_inside_the_fixture(harness):
                    remind(harness)

                def test_thawed(harness):
                    remind(harness)

                @pytest.fixture
                def anyio_backend():
                    return "asyncio"

                async def use(harness):
                    await harness.app.jobs.use.enqueue()
                    await harness.drain()

                @pytest.mark.asyncio
                async def test_asyncio(harness):
                    await use(harness)

                @pytest.mark.asyncio(loop_scope="module")
                async def test_a_loop_that_lives_on(harness):
                    await use(harness)

                @pytest.mark.anyio
                async def test_anyio(harness):
                    await use(harness)

                def test_each_singleton_was_closed_on_its_loop():
                    assert jobs.SEEN == [True] * 3
            """,
        }
    ).generate()
    ran = project.run("pytest", "-q", "--tb=short", "-p", "no:django")
    assert "7 passed" in ran.stdout, ran.stdout
