import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from handloom import ConfigError
from handloom.testing import Harness

SOURCE = """
import asyncio
from datetime import datetime

from handloom import Execution, Injected, job

gate: list[asyncio.Event] = []

@job(max_attempts=1)
async def count(upto: float, execution: Injected[Execution]) -> None:
    execution.progress(0)
    execution.progress(1, upto, "row \\0 \\ud800")
    for each in gate:
        await each.wait()
    execution.progress(upto, upto)

@job
def tell_time(execution: Injected[Execution]) -> datetime:
    return execution.now()
"""


@pytest.fixture(scope="module")
def project(make_project):
    return make_project({"jobs.py": SOURCE}).generate()


async def test_progress_shows_while_a_job_runs_and_when_it_has_ended(project, store_url):
    gate = project.module("jobs").gate
    gate[:] = [asyncio.Event()]
    async with project.App(store_url) as app, asyncio.timeout(30):
        handle = await app.jobs.count.enqueue(7)
        assert await handle.progress() is None
        draining = asyncio.create_task(app.worker().drain())
        while (seen := await handle.progress()) in (None, (0, None, None)):
            await asyncio.sleep(0.02)
        gate.pop().set()
        await draining
        assert seen == (1, 7, "row \0 \\ud800")
        assert handle.progress_sync()._asdict() == {"done": 7, "total": 7, "message": None}


@pytest.mark.parametrize("total", [-1, 1e300])
async def test_progress_that_is_no_count_is_refused_at_the_call(project, total):
    async with Harness(project.App) as harness:
        handle = await harness.app.jobs.count.enqueue(total)
        await harness.drain(expect=ConfigError)
        assert await handle.progress() == (0, None, None)


async def test_now_follows_the_harness(project):
    start = datetime(2001, 2, 3, tzinfo=UTC)
    async with Harness(project.App, start=start) as harness:
        handle = await harness.app.jobs.tell_time.using(delay="2d").enqueue()
        await harness.advance("3d")
        assert await handle.result() == start + timedelta(days=2)


async def test_now_is_the_servers_time_and_not_the_workers(project, postgres_url, monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: 10**18)
    async with project.App(postgres_url) as app:
        before = await app.admin.now()
        handle = await app.jobs.tell_time.enqueue()
        await app.worker().drain()
        assert before <= await handle.result() <= await app.admin.now()
