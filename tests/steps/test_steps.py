import asyncio
import random
import time
from contextlib import suppress
from itertools import count

import pytest
from celery import Celery
from opentelemetry.trace import SpanKind

from handloom import (
    Abort,
    ConfigError,
    PayloadError,
    ReplayError,
    ScopeError,
    Snooze,
    StepFailed,
    StepLimitError,
    current_execution,
)
from handloom.celery import CeleryUnsupportedError, connect
from handloom.otel import instrument
from handloom.worker.steps import journal, trying, waits
from tests.integrations.test_observability import Collector


async def test_a_finished_step_does_not_run_again_after_a_retry_or_a_sleep(stored):
    failures = [ConnectionError()]

    async def body(steps, *_):
        doubled = [await steps.double(n) for n in (1, 1, 2)]
        if failures:
            raise failures.pop()
        await steps.sleep("1h")
        return doubled, steps.triple(5)

    await stored.start(body, expect=ConnectionError)
    await stored.advance("1h")
    record = await stored.record()
    assert (record.name, record.state, record.attempt) == ("on-loop", "scheduled", 1)
    await stored.advance("1s")
    assert await stored.result() == ([2, 2, 4], 15)
    assert stored.ran == [1, 1, 2, 5]
    assert [(each.name, each.result) for each in stored.harness.steps][2:] == [
        ("double", 4),
        ("triple", 15),
    ]
    assert [each.outcome for each in (await stored.record()).attempts] == ["retried", "succeeded"]
    assert await stored.app.admin.ids(name="on-loop") == [stored.handle.id]


async def test_a_sync_job_steps_sleeps_and_receives(stored):
    def body(steps, approvals):
        first = steps.triple(1)
        with suppress(Exception):
            steps.sleep_sync("1d")
        return first, approvals.receive_sync().by

    stored.script.errors.append(OSError())
    await stored.start(body, "on_thread", expect=OSError)
    await stored.advance("2d")
    assert await stored.state() == "waiting"
    stored.scheduler.send_sync(stored.handle.id, stored.jobs.Approval("ada"))
    await stored.advance(0)
    assert (await stored.result(), stored.ran) == ((3, "ada"), [1, 1])


async def test_a_step_has_its_own_scope_behaviors_and_the_jobs_context(stage):
    async def body(steps, *_):
        stage.jobs.tenant.set("changed by the job")
        greeting = await steps.greet(stage.jobs.Comment("hello"))
        return greeting, len(stage.script.closings), stage.jobs.tenant.get()

    stage.jobs.tenant.set("acme")
    await stage.start(body)
    assert await stage.result() == ("hello acme!", 1, "changed by the job")


async def test_a_suspension_passes_except_and_is_no_failure_to_clean_ups(stage):
    async def body(steps, *_):
        for catching in (Exception, BaseException):
            with suppress(catching):
                await steps.sleep("1h")
        with suppress(BaseException):
            await steps.double(1)

    [run] = await stage.start(body)
    assert (run.outcome.kind, run.outcome.delay) == ("suspended", 3600)
    assert (stage.script.closings, stage.ran) == ([None], [])
    await stage.advance("2h")
    assert (await stage.state(), stage.ran) == ("succeeded", [1])


async def test_a_step_retries_by_its_own_policy_and_then_fails_alike_on_every_replay(stage):
    seen = []

    async def body(steps, *_):
        try:
            await steps.double(1)
        except StepFailed as failed:
            seen.append((failed.step, failed.error_type, failed.message, failed.attempts))
        await steps.sleep("1h")

    stage.script.errors += [OSError("a"), Snooze("1m"), OSError("b"), OSError("c")]
    await stage.start(body)
    assert (await stage.state(), stage.ran) == ("scheduled", [1])
    await stage.advance("2h")
    assert seen == [("double", "OSError", "c", 3)] * 2
    assert ((await stage.record()).attempt, stage.ran) == (1, [1] * 4)


async def test_a_steps_policy_may_name_an_exception_group(stage):
    stage.script.errors.append(ExceptionGroup("both", [OSError(), KeyError()]))
    await stage.start(lambda steps, *_: steps.double(1), expect=StepFailed)
    assert (await stage.state(), stage.ran) == ("failed", [1])


@pytest.mark.parametrize("name", ["hang", "dawdle"])
async def test_a_step_times_out(stage, name):
    stage.script.before_return = lambda: time.sleep(0.02)

    async def body(steps, *_):
        return await steps.hang() if name == "hang" else steps.dawdle()

    with pytest.raises(StepFailed, match=f"TimeoutError: {name} timed out after"):
        await stage.start(body)
    assert await stage.state() == "failed"


async def test_an_operators_retry_resumes_at_the_failure_and_a_restart_at_the_start(stored):
    async def body(steps, approvals, _):
        with suppress(StepFailed):  # The job got past this failure, so it stands.
            await steps.double(0)
        await steps.double(1)
        approval = await approvals.receive()
        return approval.by, await steps.double(2)

    stored.script.errors.append(Abort())
    await stored.start(body)
    await stored.approve("ada")
    stored.script.errors += [Abort(), Abort()]
    await stored.advance(0, expect=StepFailed)
    await stored.app.admin.retry(stored.handle.id)
    await stored.advance(0, expect=StepFailed)
    assert stored.ran == [0, 1, 2, 2]

    await stored.app.admin.restart(stored.handle.id)
    await stored.advance(0)
    assert (stored.ran[4:], await stored.state()) == ([0, 1], "waiting")
    await stored.approve("bob")
    await stored.advance(0)
    assert await stored.result() == ("bob", 4)


async def test_run_now_ends_a_sleep(stored):
    await stored.start(lambda steps, *_: steps.sleep("1d"))
    await stored.app.admin.run_now(stored.handle.id)
    await stored.advance(0)
    assert await stored.state() == "succeeded"


@pytest.mark.parametrize("in_a_task", [False, True])
async def test_other_arguments_on_a_replay_fail_the_job_whatever_it_catches(stage, in_a_task):
    numbers = count(1)

    async def body(steps, *_):
        with suppress(BaseException):
            call = steps.double(next(numbers))
            await (asyncio.gather(call) if in_a_task else call)
        await steps.sleep("1m")

    await stage.start(body)
    with pytest.raises(ReplayError, match=r'was made with {"number":1.*now with {"number":2'):
        await stage.advance("1m")
    assert (await stage.state(), stage.ran) == ("failed", [1])


@pytest.mark.parametrize("seed", range(4))
async def test_chains_that_interleave_differently_each_get_their_own_results(stage, seed):
    chance, tickets = random.Random(seed), {}

    async def chain(steps, name, depth):
        for place in range(3):
            await asyncio.sleep(chance.choice([0, 0, 0.002]))
            ticket = await steps.ticket()
            assert tickets.setdefault((name, place), ticket) == ticket
            if place == 1:
                await steps.sleep(len(name) + int(name[-1]))
        if depth:
            async with asyncio.TaskGroup() as group:
                for child in "12":
                    group.create_task(chain(steps, name + child, depth - 1))

    await stage.start(lambda steps, *_: asyncio.gather(*(chain(steps, n, 1) for n in "123")))
    await stage.advance("1m")
    assert await stage.state() == "succeeded"
    assert sorted(tickets.values()) == list(range(1, 28))


async def test_a_wait_in_one_task_holds_up_no_other(stage):
    async def other(steps):
        await asyncio.sleep(0.05)
        return await steps.double(1, pause=0.05)

    async def body(steps, approvals, _):
        approval, doubled = await asyncio.gather(
            approvals.receive(), other(steps), return_exceptions=True
        )
        return approval.by, doubled

    await stage.start(body)
    assert (await stage.state(), stage.ran) == ("waiting", [1])
    await stage.approve("ada")
    await stage.advance(0)
    assert (await stage.result(), stage.ran) == (("ada", 2), [1])


async def test_a_task_that_awaits_an_event_keeps_no_job_from_its_sleep(stage, monkeypatch):
    monkeypatch.setattr(waits, "LINGER", 0.05)

    async def watch():
        await asyncio.Event().wait()

    await stage.start(lambda steps, *_: asyncio.gather(steps.sleep("1h"), watch()))
    assert await stage.state() == "scheduled"


async def test_steps_under_way_finish_when_a_sibling_fails_the_attempt(stage):
    failures = [ConnectionError()]

    async def flaky():
        await asyncio.sleep(0.01)
        if failures:
            raise failures.pop()

    await stage.start(
        lambda steps, *_: asyncio.gather(steps.double(1, 0.05), flaky()), expect=ConnectionError
    )
    assert stage.ran == [1]
    await stage.advance("1s")
    assert (await stage.result(), stage.ran) == ([2, None], [1])


async def test_a_task_that_a_library_starts_on_one_run_only_shifts_nothing(stage):
    first = [True]

    async def body(steps, *_):
        if first and first.pop():
            await asyncio.create_task(asyncio.sleep(0))
        await asyncio.gather(steps.double(1), steps.double(2))
        await steps.sleep("1m")

    await stage.start(body)
    await stage.advance("1m")
    assert (await stage.state(), stage.ran) == ("succeeded", [1, 2])


async def test_what_a_replay_could_not_repeat_is_refused(stage):
    async def body(steps, *_):
        problems = []
        for misuse in (steps.ticket, stage.app.jobs.plain.using(follow="detached").enqueue):
            stage.script.before_return = misuse
            with pytest.raises(StepFailed) as failed:
                await steps.inside()
            problems.append(failed.value.error_type)
        with pytest.raises(ScopeError, match="could not tell this task's calls"):
            await asyncio.Task(steps.ticket())
        with pytest.raises(PayloadError, match=r"request\.number"):
            await steps.double("one")
        return problems

    await stage.start(body)
    assert await stage.result() == [ScopeError.__name__, ConfigError.__name__]
    with pytest.raises(ScopeError, match="only in a running job"):
        await stage.app.handlers.on_loop()
    assert await stage.app.handlers.double(4) == 8


@pytest.mark.parametrize(("limit", "value"), [("MAX_CALLS", 3), ("MAX_CHARACTERS", 60)])
async def test_a_job_past_a_limit_fails_with_its_name(stage, monkeypatch, limit, value):
    async def body(steps, *_):
        for number in count():
            await steps.double(number)

    monkeypatch.setattr(journal, limit, value)
    with pytest.raises(StepLimitError, match=f"on-loop has reached the limit of {value} "):
        await stage.start(body)
    assert (await stage.state(), stage.ran) == ("failed", [0, 1, 2])


async def test_a_sync_step_that_hangs_spends_its_own_attempt(stored, monkeypatch):
    monkeypatch.setattr(trying, "TIME_TO_RETURN", 0)
    stored.script.before_return = lambda: current_execution().cancellation.wait(30)

    def body(steps, _):
        with pytest.raises(StepFailed, match="attempt 1: TimeoutError: dawdle timed out after"):
            steps.dawdle()

    await stored.start(body, "on_thread")
    assert (await stored.state(), (await stored.record()).attempt) == ("succeeded", 1)


async def test_a_worker_that_stops_hands_the_job_on_between_two_steps(stage):
    worker, stopped = stage.app.worker(grace="1m"), []

    async def body(steps, *_):
        for number in range(3):
            await steps.double(number)
            if number == 1 and not stopped:
                stopped.append(worker.stop())
                while not current_execution().is_wanted_back:  # Another thread tells the job.
                    await asyncio.sleep(0.01)

    stage.script.body = body
    stage.handle = await stage.app.jobs.on_loop.enqueue()
    await worker.run()
    assert (stage.ran, await stage.state()) == ([0, 1], "pending")
    await stage.advance(0)
    assert (stage.ran, (await stage.record()).attempt) == ([0, 1, 2], 1)


async def test_each_try_of_a_step_has_a_span_inside_its_jobs(stage):
    collector = Collector()
    instrument(stage.app, **collector.providers)
    stage.script.errors.append(OSError())
    await stage.start(lambda steps, *_: steps.double(1))
    await stage.advance("1m")
    tries, runs = collector.spans(SpanKind.INTERNAL), collector.spans(SpanKind.CONSUMER)
    assert [(each.name, each.attributes.get("error.type")) for each in tries] == [
        ("step double", "OSError"),
        ("step double", None),
    ]
    assert [each.parent.span_id for each in tries] == [each.context.span_id for each in runs]


def test_celery_refuses_a_job_with_steps_by_name(sample):
    with pytest.raises(CeleryUnsupportedError, match="Steps or an Inbox on on-loop"):
        connect(sample.App(), Celery(broker="memory://", set_as_current=False), jobs=["on-loop"])
