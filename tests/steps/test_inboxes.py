import asyncio

import pytest

from handloom import ConfigError, HandloomError, JobFinishedError, JobNotFoundError, PayloadError
from handloom.stores.operations import inboxes


async def test_messages_keep_their_order_in_each_inbox_also_before_the_start(stored):
    async def body(_, approvals, comments):
        names = [(await approvals.receive()).by for _ in range(3)]
        return names, (await comments.receive()).text

    stored.script.body, stored.scheduler = body, stored.app.jobs.on_loop
    stored.handle = await stored.scheduler.enqueue()
    await stored.approve("a")
    await stored.approve("b")
    await stored.advance("1d")
    await stored.scheduler.send(stored.handle.id, stored.jobs.Comment("fine"))
    assert await stored.state() == "waiting"
    await stored.approve("c")
    await stored.advance(0)
    assert await stored.result() == (["a", "b", "c"], "fine")
    assert (await stored.record()).attempt == 1
    with pytest.raises(JobFinishedError, match="succeeded"):
        await stored.approve("d")


async def test_a_message_does_not_ignore_a_connection_given_to_using(stored):
    handle = await stored.app.jobs.on_loop.enqueue()
    scheduler = stored.app.jobs.on_loop.using(connection=object())
    with pytest.raises(ConfigError, match="only to enqueueing"):
        await scheduler.send(handle.id, stored.jobs.Comment("fine"))


async def test_a_timeout_stands_on_a_replay_and_a_later_message_is_kept(stored):
    async def body(steps, approvals, _):
        with pytest.raises(TimeoutError, match="no Approval came"):
            await approvals.receive(timeout="3d")
        await steps.sleep("1h")
        return (await approvals.receive(timeout=0)).by

    await stored.start(body)
    await stored.advance("71h")
    assert await stored.state() == "waiting"
    await stored.advance("1h")
    assert await stored.state() == "scheduled"
    await stored.approve("late")
    await stored.advance("1h")
    assert await stored.result() == "late"


async def test_a_message_that_comes_as_the_job_is_suspended_wakes_it(stored):
    async def body(_, approvals, __):
        try:
            return (await approvals.receive()).by
        except asyncio.CancelledError:
            await stored.approve("just then")
            raise

    await stored.start(body)
    assert await stored.result() == "just then"


async def test_a_message_reaches_a_job_that_other_tasks_keep_running(stage):
    async def body(steps, approvals, _):
        async with asyncio.TaskGroup() as group:
            slow = group.create_task(steps.double(1, pause=60))
            asyncio.get_running_loop().call_later(
                0.02, stage.scheduler.send_sync, stage.handle.id, stage.jobs.Approval("stop")
            )
            approval = await approvals.receive()
            slow.cancel()
        return approval.by

    await stage.start(body)
    assert await stage.result() == "stop"


async def test_cancelling_ends_a_waiting_job_for_good(stored):
    await stored.start(lambda _, approvals, __: approvals.receive("1h"))
    assert await stored.handle.cancel()
    assert await stored.advance("2h") == []
    assert await stored.state() == "cancelled"


async def test_what_cannot_be_delivered_is_refused(stage, monkeypatch):
    await stage.start(lambda steps, *_: steps.sleep("1h"))
    other = await stage.app.jobs.plain.enqueue()
    with pytest.raises(JobNotFoundError):
        await stage.scheduler.send(other.id, stage.jobs.Approval("ada"))
    with pytest.raises(PayloadError, match=r"message\.text"):
        await stage.scheduler.send(stage.handle.id, stage.jobs.Comment(7))
    monkeypatch.setattr(inboxes, "MAX_UNRECEIVED", 2)
    await stage.approve("a")
    await stage.approve("b")
    with pytest.raises(HandloomError, match="has yet to receive 2 messages"):
        await stage.approve("c")
