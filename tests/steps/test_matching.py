"""Which record a call gets when tasks race, or when a deploy has changed the job's body."""

import asyncio
import random
from itertools import count

import pytest

from handloom import ReplayError, Snooze
from handloom.worker.steps import waits


async def redeploy(stage, old, new):
    """Run `old` up to a final wait, and then `new` in its place."""

    def ending(body):
        async def whole(steps, approvals, comments):
            result = await body(steps, approvals)
            await comments.receive()
            return result

        return whole

    await stage.start(ending(old))
    await stage.approve("ada")
    await stage.advance("1h")
    stage.script.body = ending(new)
    await stage.scheduler.send(stage.handle.id, stage.jobs.Comment("go on"))
    await stage.advance(0)


async def in_turn(steps, _):
    return [await steps.double(1), await steps.double(2), await steps.ticket()]


def at_once(steps, _):
    return asyncio.gather(steps.double(1), steps.double(2), steps.ticket())


@pytest.mark.parametrize(("old", "new"), [(in_turn, at_once), (at_once, in_turn)])
async def test_calls_keep_their_records_when_they_move_between_tasks(stored, old, new):
    await redeploy(stored, old, new)
    assert await stored.result() == [2, 4, stored.ran.index("ticket") + 1]
    assert len(stored.ran) == 3


async def test_a_task_added_ahead_runs_alone_and_the_others_keep_their_identical_calls(stage):
    tickets = {}

    async def chain(steps, number):
        await steps.double(number)
        ticket = await steps.ticket()
        assert tickets.setdefault(number, ticket) == ticket

    def chains(*numbers):
        return lambda steps, _: asyncio.gather(*(chain(steps, n) for n in numbers))

    await redeploy(stage, chains(1, 2), chains(0, 1, 2))
    assert (await stage.state(), stage.ran[4:]) == ("succeeded", [0, "ticket"])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shape", ["pool", "as_completed", "semaphore"])
async def test_racing_tasks_run_each_step_once_and_keep_their_results(stage, shape, seed):
    chance, tickets, items = random.Random(seed), {}, range(8)

    async def jitter():
        await asyncio.sleep(chance.choice([0, 0, 0.002]))

    async def handle(steps, item):
        await steps.double(item)
        if item % 3 == 1:
            await steps.sleep(item)
        ticket = await steps.ticket()
        assert tickets.setdefault(item, ticket) == ticket

    async def pool(steps, *_):
        queue = list(items)

        async def work():
            while await jitter() or queue:
                await handle(steps, queue.pop(0))

        await asyncio.gather(work(), work(), work())

    async def as_completed(steps, *_):
        async def fetch(item):
            await jitter()
            return item

        for each in asyncio.as_completed([fetch(item) for item in items]):
            await handle(steps, await each)

    async def semaphore(steps, *_):
        lock = asyncio.Semaphore(1)

        async def work(item):
            for turn in range(2):
                await jitter()
                async with lock:
                    ticket = await steps.ticket()
                assert tickets.setdefault((item, turn), ticket) == ticket
                await steps.sleep(item % 3 + 1)

        await asyncio.gather(*map(work, items))

    await stage.start(locals()[shape])
    await stage.advance("1m")
    assert (await stage.state(), len(stage.ran)) == ("succeeded", 16)
    assert len(set(tickets.values())) == len(tickets)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sleeps", ["in the loop", "after it"])
async def test_identical_calls_that_as_completed_reorders_run_once_each(stage, sleeps, seed):
    chance, items = random.Random(seed), range(9)

    async def fetch(item, turns):
        for _ in range(turns):
            await asyncio.sleep(0)
        return item

    async def body(steps, *_):
        turns = chance.sample(range(0, 90, 10), len(items))
        for each in asyncio.as_completed([*map(fetch, items, turns)]):
            item = await each
            await steps.double(item // 3)
            if item % 4 == 0 and sleeps == "in the loop":
                await steps.sleep(item + 1)
        await steps.sleep(1)

    await stage.start(body)
    await stage.advance("1m")
    assert (await stage.state(), sorted(stage.ran)) == ("succeeded", [n // 3 for n in items])


async def test_a_call_that_moves_and_changes_is_refused_before_it_runs(stage):
    with pytest.raises(ReplayError, match="now with"):
        await redeploy(stage, script("1h", 1), script(2, "1h"))
    assert stage.ran == [1]


async def test_a_call_that_changes_as_it_moves_to_a_task_fails_the_job_as_it_ends(stage):
    with pytest.raises(ReplayError, match="now with"):
        await redeploy(stage, script(1), lambda steps, _: asyncio.gather(steps.double(2)))


async def test_records_of_a_task_that_a_replay_cancels_sooner_are_not_missed(stage):
    pauses = iter([0, 60])

    async def body(steps, *_):
        async def beside():
            await asyncio.sleep(next(pauses))
            await steps.double(1)

        task = asyncio.create_task(beside())
        while 1 not in stage.ran:
            await asyncio.sleep(0.001)
        await asyncio.sleep(0.02)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        await steps.sleep(1)
        await steps.double(2)

    await stage.start(body)
    await stage.advance("1m")
    assert (await stage.state(), stage.ran) == ("succeeded", [1, 2])


async def test_other_arguments_are_refused_before_the_step_runs_also_after_a_gather(stage):
    numbers = count(10)

    async def body(steps, _):
        await asyncio.gather(steps.double(1), steps.double(2))
        await steps.double(next(numbers))

    with pytest.raises(ReplayError, match="now with"):
        await redeploy(stage, body, body)
    assert sorted(stage.ran) == [1, 2, 10]


@pytest.mark.parametrize("shape", ["gather", "task_group", "semaphore"])
async def test_other_arguments_in_one_of_several_tasks_are_refused_before_it_runs(stage, shape):
    async def gather(steps, numbers):
        await asyncio.gather(*map(steps.double, numbers))

    async def task_group(steps, numbers):
        async with asyncio.TaskGroup() as group:
            for number in numbers:
                group.create_task(steps.double(number))

    async def semaphore(steps, numbers):
        lock = asyncio.Semaphore(1)

        async def work(number):
            async with lock:
                await steps.double(number)

        await asyncio.gather(*map(work, numbers))

    body = locals()[shape]
    with pytest.raises(ReplayError, match="now with"):
        await redeploy(stage, lambda x, _: body(x, [1, 2, 3]), lambda x, _: body(x, [1, 9, 3]))
    assert sorted(stage.ran) == [1, 2, 3]


@pytest.mark.parametrize(("last", "state"), [(1, "succeeded"), (3, "failed")])
async def test_only_a_later_call_tells_another_order_from_other_arguments(stage, last, state):
    """The two replays are alike until the step has returned for 2, so both have to run it."""

    def finishing(*numbers):
        async def body(steps, _, comments):
            answers = {number: asyncio.Event() for number in numbers}

            async def fetch(number):
                await answers[number].wait()
                return number

            tasks = [asyncio.create_task(fetch(number)) for number in sorted(numbers)]
            for number, result in zip(numbers, asyncio.as_completed(tasks), strict=True):
                answers[number].set()
                await steps.double(await result)
                if not stage.ran[1:]:
                    answers[2].set()
                    await asyncio.gather(*tasks)
                    raise Snooze("1s")

        return body

    await stage.start(finishing(1, 2))
    stage.script.body = finishing(2, last)
    await stage.advance("1s", expect=ReplayError if state == "failed" else ())
    assert (await stage.state(), stage.ran[:2], stage.ran.count(1)) == (state, [1, 2], 1)


async def test_other_arguments_after_a_race_fail_the_job_as_it_ends(stage):
    numbers = count(10)

    async def body(steps, _):
        for each in asyncio.as_completed([steps.double(1)]):
            await each
            await steps.double(next(numbers))

    with pytest.raises(ReplayError, match="now with"):
        await redeploy(stage, body, body)


@pytest.mark.parametrize("shape", ["moved to a task", "after a race"])
async def test_other_arguments_fail_the_job_though_it_waits_before_it_ends(stored, shape):
    async def moved(steps, _):
        await asyncio.gather(steps.double(2))
        await steps.sleep("1h")

    def raced(number, *rest):
        async def body(steps, approvals):
            for each in asyncio.as_completed([steps.ticket()]):
                await each
                await script(number, *rest)(steps, approvals)

        return body

    old, new = (script(1), moved) if shape == "moved to a task" else (raced(1), raced(2, "1h"))
    await redeploy(stored, old, new)
    with pytest.raises(ReplayError, match=r"made with .*1.*, and now with .*2"):
        await stored.advance("1h")
    assert (await stored.state(), stored.ran.count(2)) == ("failed", 1)

    stored.script.body = lambda steps, approvals, _: old(steps, approvals)
    await stored.app.admin.retry(stored.handle.id)
    await stored.advance(0)
    assert (await stored.state(), stored.ran.count(1)) == ("succeeded", 1)


async def test_a_deploy_may_remove_one_of_a_steps_concurrent_calls(stage):
    def doubling(*numbers):
        return lambda steps, _: asyncio.gather(*map(steps.double, numbers))

    await redeploy(stage, doubling(1, 2), doubling(2))
    assert (await stage.result(), sorted(stage.ran)) == ([4], [1, 2])


def script(*calls):
    async def body(steps, approvals):
        for call in calls:
            if call == "receive":
                await approvals.receive()
            elif call == "5m":  # From a line of its own, as a deploy would add it.
                await steps.sleep(call)
            else:
                await (steps.sleep(call) if isinstance(call, str) else steps.double(call))

    return body


async def test_a_sleep_added_ahead_is_slept_and_the_old_one_is_not_slept_again(stage):
    await redeploy(stage, script(1, "1h"), script("5m", 1, "1h"))
    assert await stage.state() == "scheduled"
    await stage.advance("5m")
    assert (await stage.state(), stage.ran) == ("succeeded", [1])


async def test_a_sleep_that_is_over_stays_so_with_another_duration_and_a_step_ahead(stage):
    await redeploy(stage, script("1h", "receive"), script(1, "2h", 2, "receive"))
    assert await stage.state() == "succeeded"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["1h"], ["5m", "1h"]),
        ([1, "1h"], ["1h", 1, "1h"]),
        ([1, "receive"], ["receive", 1, "receive"]),
    ],
)
async def test_a_wait_that_took_the_record_of_a_later_one_fails_the_job(stage, old, new):
    with pytest.raises(ReplayError, match="another now comes ahead of it"):
        await redeploy(stage, script(*old), script(*new))


async def test_a_loop_may_sleep_for_random_durations(stage):
    chance = random.Random(0)

    async def body(steps, *_):
        for _ in range(10):
            await steps.sleep(chance.randint(1, 3))

    await stage.start(body)
    await stage.advance("1m")
    assert await stage.state() == "succeeded"


async def test_slow_work_beside_a_wait_is_not_cut_off(stage, monkeypatch):
    async def ask(steps):
        await asyncio.sleep(0.1)
        await steps.double(1)

    monkeypatch.setattr(waits, "LINGER", 0.01)
    await stage.start(lambda steps, approvals, _: asyncio.gather(approvals.receive(), ask(steps)))
    assert (await stage.state(), stage.ran) == ("waiting", [1])


async def test_a_step_removed_from_concurrent_chains_shifts_nothing(stage):
    async def chain(steps, number, is_old):
        if is_old:
            await steps.double(number)
        return await steps.ticket()

    def chains(is_old):
        return lambda steps, _: asyncio.gather(*(chain(steps, n, is_old) for n in (1, 2)))

    await redeploy(stage, chains(True), chains(False))
    assert (await stage.state(), len(stage.ran)) == ("succeeded", 4)
