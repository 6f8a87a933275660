"""What an operator sees of a run: in `app.admin`, the command and the dashboard's API."""

import asyncio
import json
from contextlib import suppress
from datetime import timedelta

import httpx
import pytest
from click.testing import CliRunner

from handloom import ConfigError, JobNotFoundError, StepFailed, current_execution
from handloom.cli import main
from handloom.dashboard import Dashboard
from tests.steps.conftest import Stage


async def test_each_call_is_listed_with_what_the_job_now_waits_for(stored):
    async def body(steps, approvals, comments):
        await steps.double(1)
        await steps.sleep("1h")
        with suppress(TimeoutError):
            await comments.receive(timeout="1h")
        await approvals.receive()
        await approvals.receive()

    async def standing():
        wait, *_ = await admin.waiting_for(stored.handle.id)
        left = wait.until and round((wait.until - await admin.now()) / timedelta(minutes=1))
        return wait.cause, wait.text, left

    admin = stored.app.admin
    stored.script.errors.append(OSError("down"))
    await stored.start(body)
    assert await standing() == ("step", "the next try of the step double", 1)
    [call] = (await admin.steps(stored.handle.id)).calls
    assert (call.state, call.error) == ("waiting", "OSError: down") and "note" in call.traceback
    await stored.advance("1m")
    assert await standing() == ("sleep", "its sleep to end", 60)
    await stored.advance("1h")
    assert await standing() == ("message", "a message: Comment", 60)
    await stored.approve("ada")
    await stored.advance("1h")
    assert await standing() == ("message", "a message: Approval", None)
    await admin.cancel(stored.handle.id)

    calls = (await admin.steps(stored.handle.id, characters=8)).calls
    assert [(x.kind, x.name, x.state, x.attempts, x.result, x.error) for x in calls] == [
        ("step", "double", "succeeded", 2, "2", None),
        ("sleep", "", "succeeded", 0, None, None),
        ("receive", "Comment", "timed out", 0, None, None),
        ("receive", "Approval", "succeeded", 0, '{"by":"a…', None),
        ("receive", "Approval", "unfinished", 0, None, None),
    ]
    assert calls[1].finished_at - calls[1].started_at == timedelta(hours=1)


async def test_pages_of_steps_cover_each_once(stored):
    async def body(steps, *_):
        for number in range(7):
            await steps.double(number)

    await stored.start(body)
    admin, job_id = stored.app.admin, stored.handle.id
    latest = await admin.steps(job_id, limit=3)
    assert ([x.position for x in latest.calls], latest.earlier, latest.later) == (
        [5, 6, 7],
        2,
        None,
    )
    start, results = 1, []
    while start:
        page = await admin.steps(job_id, start=start, limit=3)
        start, results = page.later, results + [int(call.result) for call in page.calls]
    assert results == list(range(0, 14, 2))
    assert (await admin.steps(job_id, start=10**30)).calls == []
    with pytest.raises(ConfigError):
        await admin.steps(job_id, start=0)
    with pytest.raises(JobNotFoundError):
        await admin.steps("0" * 32)


async def test_the_command_and_the_api_show_a_run_and_restart_it(sample, sqlite_url):
    async def body(steps, *_):
        await steps.double(1)
        current_execution().progress(1, 4, "row \x1b[2J")
        with suppress(StepFailed):
            await steps.hang()
        await steps.double(2)
        await steps.hang()

    async def jobs(*arguments, input=None):
        command = ["jobs", *arguments, "--store", sqlite_url]
        return await asyncio.to_thread(CliRunner().invoke, main, command, input)

    stage = Stage(sample, sqlite_url)
    async with stage.harness:
        await stage.start(body, expect=StepFailed)
        job_id = stage.handle.id
        shown = (await jobs("show", job_id)).stdout
        assert "[#####---------------] 25%  1 of 4  row \\x1b[2J" in shown
        assert '{"number":2,"pause":0.0} -> 4' in shown and "hang timed out" in shown
        paged = await jobs("show", job_id, "--from-step", "1", "--limit", "1")
        assert "1 of 4 steps" in paged.stderr and "step 4, which failed" in paged.stderr

        described = json.loads((await jobs("show", job_id, "--json")).stdout)
        assert described["progress"] == {"done": 1, "total": 4, "message": "row \x1b[2J"}
        assert [call["result"] for call in described["steps"]["calls"]] == [2, None, 4, None]
        transport = httpx.ASGITransport(Dashboard(stage.app, authorize=lambda _: True))
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
            assert (await client.get(f"/api/jobs/{job_id}")).json()["steps"] == described["steps"]
            assert (await client.get(f"/api/jobs/{job_id}?from_step=x")).status_code == 400

        declined = await jobs("restart", "--all", input="n\n")
        assert "Finished steps run again" in declined.stderr and await stage.state() == "failed"
        assert (await jobs("restart", job_id)).stdout == "1 job restarted.\n"
        assert "cannot be restarted" in (await jobs("restart", job_id)).stderr
        await stage.advance(0, expect=StepFailed)
        assert stage.ran == [1, 2, 1, 2]
