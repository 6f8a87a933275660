"""`@job(cron=)` while versions of the code come and go."""

import asyncio
from functools import cache

import psycopg
import pytest

from handloom import Every

SOURCE = """
from handloom import Cron, job

@job({})
class Digest:
    async def handle(self) -> None: ...
"""
OLD, NEW, NONE = 'cron="0 8 * * *"', 'cron="0 9 * * *"', ""
RENAMED = 'name="summary", aliases=["digest"], cron="0 8 * * *"'


@pytest.fixture(scope="module")
def version(make_project):
    return cache(lambda options: make_project({"jobs.py": SOURCE.format(options)}).generate().App)


@pytest.fixture
def start(version, store_url, clock):
    """Start a worker of one version, and return the triggers as it leaves them."""

    async def start(options):
        async with version(options)(store_url, clock=clock) as app:
            await app.worker().drain()
            return await app.admin.triggers.list()

    return start


def hours(triggers):
    return [trigger.next_at.hour for trigger in triggers]


async def test_an_unchanged_cron_keeps_its_next_time_over_a_restart(start, clock):
    [before] = await start(OLD)
    clock.advance("8h30m")
    [restarted] = await start(OLD)
    assert restarted.last_at == before.next_at


async def test_a_changed_cron_takes_effect_and_a_dropped_one_goes(start):
    assert hours(await start(OLD)) == [8]
    assert hours(await start(NEW)) == [9]
    assert await start(NONE) == []


async def test_cron_takes_a_schedule_and_one_that_has_ended_stops_no_worker(start, caplog):
    assert await start('cron=Cron.quartz("0 0 7 * * ? 2020")') == []
    assert "digest will not fire" in caplog.text
    assert hours(await start('cron=Cron.quartz("0 0 7 * * ?")')) == [7]


async def test_a_restart_undoes_no_pause(start, app):
    await start(OLD)
    await app.admin.triggers.pause("digest", "@cron")
    for version in (OLD, NEW, RENAMED):
        assert [trigger.paused for trigger in await start(version)] == [True]


@pytest.mark.parametrize(
    ("old", "new", "expected"), [(OLD, NEW, [9]), (NONE, NEW, [9]), (OLD, NONE, [])]
)
async def test_an_old_worker_restarting_does_not_revert_a_newer_schedule(
    start, clock, old, new, expected
):
    await start(old)
    for _ in range(3):
        await start(new)
        clock.advance("1h")
        assert hours(await start(old)) == expected


async def test_a_rollback_takes_over_once_the_newer_code_has_gone(start, clock):
    for version in (OLD, NEW, OLD):
        await start(version)
    clock.advance("10m")
    assert hours(await start(OLD)) == [8]


async def test_going_back_to_a_schedule_of_long_ago_is_an_ordinary_change(start, clock):
    for version in (OLD, NEW):
        await start(version)
    clock.advance("8d")
    assert hours(await start(OLD)) == [8]


async def test_a_renamed_job_has_one_cron_trigger_even_if_an_old_worker_restarts(start):
    for version in (OLD, RENAMED, OLD):
        triggers = await start(version)
    assert [trigger.job_name for trigger in triggers] == ["summary"]


async def test_a_renamed_job_goes_on_firing_its_stored_triggers(start, version, store_url, clock):
    async with version(NONE)(store_url, clock=clock) as app:
        await app.jobs.digest.add_trigger("hourly", Every("1h"))
    clock.advance("1h")
    assert [trigger.last_state for trigger in await start(RENAMED)] == ["succeeded", None]


async def test_a_trigger_added_by_two_at_once_keeps_what_became_of_the_first(
    project, postgres_url, cluster
):
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'transactionid'"
    async with project.App(postgres_url) as app:
        with psycopg.connect(postgres_url) as own:
            async with app.scope() as scope:
                scope.use_connection(own)
                await scope.jobs.tick.add_trigger("t", Every("1h"))
            own.execute("UPDATE handloom_triggers SET paused = true, due_at = NULL")
            second = asyncio.create_task(app.jobs.tick.add_trigger("t", Every("1h")))
            while not (second.done() or await asyncio.to_thread(cluster.execute, waiting)):
                pass
        await second
        assert (await app.admin.triggers.get("tick", "t")).paused
