import asyncio
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

from handloom import (
    ConfigError,
    Every,
    JobData,
    JobFailed,
    JobNotFoundError,
    PayloadError,
    ScopeError,
)


def stored(app):
    return sum(app.admin.counts_sync().values())


async def test_a_handle_gives_the_typed_result_from_any_app(app, jobs, drain, open_app, store_url):
    handle = await app.jobs.measure.enqueue(jobs.Side(3))
    elsewhere = open_app(store_url).jobs.measure.handle(handle.id)
    await drain()
    assert await handle.result(timeout=0) == elsewhere.result_sync() == jobs.Area(9)
    assert handle == elsewhere


async def test_many_callers_wait_for_results_at_once(app, jobs, drain):
    handles = await app.jobs.measure.enqueue_many(map(jobs.Side, range(40)))
    waiting = [handle.result() for handle in handles[:-1]]
    *areas, _ = await asyncio.gather(*waiting, asyncio.to_thread(handles[-1].result_sync), drain())
    assert areas == [jobs.Area(n * n) for n in range(40)]


async def test_a_wait_times_out_and_the_job_stays(step, states):
    handle = await step("later", delay="1h")
    with pytest.raises(TimeoutError, match=handle.id):
        await handle.result(timeout="10ms")
    with pytest.raises(TimeoutError, match=handle.id):
        handle.result_sync(timeout=0)
    assert await states(handle) == ["scheduled"]


async def test_a_job_without_a_result_says_why(app, step, journal, drain):
    journal.failing.add("bad")
    failed, cancelled = await step("bad"), await step("unwanted")
    assert cancelled.cancel_sync()
    await drain()
    assert not await failed.cancel()
    with pytest.raises(JobFailed, match="failed: ValueError: bad went wrong") as caught:
        await failed.result()
    assert pickle.loads(pickle.dumps(caught.value)).state == "failed"
    with pytest.raises(JobFailed, match="was cancelled"):
        await cancelled.result()
    await app.admin.delete(failed.id)
    with pytest.raises(JobNotFoundError):
        await failed.result()


async def test_options_reach_the_stored_job(app, step, clock):
    at = clock.now() + timedelta(days=2)
    record = await app.admin.get((await step("a", at=at, priority=7, group="acme")).id)
    assert (record.scheduled_at, record.priority, record.group) == (at, 7, "acme")
    record = await app.admin.get((await step("b", delay="1h30m")).id)
    assert record.scheduled_at == clock.now() + timedelta(minutes=90)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"dely": 1}, TypeError, "did you mean 'delay'"),
        ({"delay": "soon"}, ConfigError, "not a duration"),
        ({"delay": -1}, ConfigError, "between zero"),
        ({"at": datetime(2030, 1, 1)}, ConfigError, "time zone"),
        ({"at": datetime.now().astimezone(), "delay": 1}, ConfigError, "not both"),
        ({"priority": "high"}, ConfigError, "whole number"),
        ({"priority": 2**63}, ConfigError, "whole number"),
        ({"group": "a\0b"}, ConfigError, "printable"),
        ({"instance": 7}, ConfigError, "printable"),
        ({"unique": True}, ConfigError, "should be a string"),
        ({"unique": "key", "after": []}, ConfigError, "cannot go with"),
        ({"data": [1]}, PayloadError, "mapping"),
        ({"data": {"key": object()}}, PayloadError, "cannot load again"),
        ({"when": "failure"}, ConfigError, "needs after="),
        ({"when": "always", "after": []}, ConfigError, "one of"),
        ({"after": "01923"}, ConfigError, "handles and batches"),
        ({"batch": "nightly"}, ConfigError, r"app.batch\(\)"),
        ({"follow": "beside"}, ConfigError, "inside a running job"),
        ({"connection": "sqlite://"}, ConfigError, "cannot enqueue on a builtins.str"),
    ],
)
def test_a_bad_option_is_refused_and_nothing_is_stored(open_app, jobs, options, error, message):
    app = open_app("memory://")
    with pytest.raises(error, match=message):
        app.jobs.step.enqueue_sync(jobs.Named("a"), **options)
    assert stored(app) == 0


async def test_a_wrong_missing_or_surplus_payload_is_refused(open_app, jobs):
    app = open_app("memory://")
    with pytest.raises(PayloadError, match="Side"):
        await app.jobs.measure.enqueue(jobs.Named("a"))
    with pytest.raises(TypeError, match="payload"):
        await app.jobs.measure.enqueue()
    with pytest.raises(TypeError, match="positional"):
        await app.jobs.report.enqueue(jobs.Side(1))
    with pytest.raises(TypeError, match="payload"):
        await app.jobs.report.enqueue(payload=jobs.Side(1))
    with pytest.raises(TypeError, match="input"):
        await app.jobs.report.configure(input=jobs.Side(1))
    with pytest.raises(PayloadError, match=r"payload.length .* payloads\[1\]"):
        await app.jobs.measure.enqueue_many([jobs.Side(1), jobs.Side("2")])
    with pytest.raises(TypeError, match="collection of payloads"):
        await app.jobs.greet.enqueue_many("hello")
    assert await app.jobs.greet.enqueue_many([]) == []
    assert stored(app) == 0


async def test_data_reaches_a_job_that_takes_no_payload(open_app):
    app = open_app("memory://")
    typed = await app.jobs.report.enqueue(data={"days": 7})
    free = app.jobs.report.enqueue_sync(data=JobData(days="8", note="free-form"))
    await app.worker().drain()
    assert (await typed.result(), await free.result()) == (7, 8)


def test_the_size_limit_counts_bytes_of_all_that_is_stored(open_app):
    app = open_app("memory://")
    app.jobs.greet.enqueue_sync("x" * (1024 * 1024 - 2))
    with pytest.raises(PayloadError, match="pass an id"):
        app.jobs.greet.enqueue_sync("é" * (512 * 1024))
    small = open_app("memory://", max_job_bytes=100)
    with pytest.raises(PayloadError, match="limit is 100"):
        small.jobs.greet.enqueue_sync("x" * 60, data=JobData(note="y" * 60))
    assert (stored(app), stored(small)) == (1, 0)


async def test_context_is_captured_with_or_without_a_scope(app, jobs, drain):
    jobs.tenant.set("acme")
    handles = [await app.jobs.greet.enqueue("a"), app.jobs.greet.enqueue_sync("b")]
    async with app.scope() as scope:
        greet = scope.jobs.greet
        handles += await greet.enqueue_many(["c"])
    with pytest.raises(ScopeError, match="closed"):
        await greet.enqueue("d")
    await drain()
    assert [await handle.result() for handle in handles] == ["a, acme", "b, acme", "c, acme"]


async def test_triggers_and_configuration_have_blocking_twins(app, jobs, clock, drain, journal):
    app.jobs.step.configure_sync(input=jobs.Named("configured"))
    app.jobs.step.add_trigger_sync("plain", Every("1h"))
    await app.jobs.step.add_trigger("own", Every("1h"), input=jobs.Named("own"))
    await app.jobs.step.add_trigger("dropped", Every("1h"), input=jobs.Named("dropped"))
    assert app.jobs.step.remove_trigger_sync("dropped")
    assert not await app.jobs.step.remove_trigger("dropped")
    clock.advance("1h")
    await drain()
    assert sorted(journal.ran) == ["configured", "own"]


@pytest.mark.parametrize("key", ["user:7", "long " * 2000, "nul \0 and \ud800"], ids=range(3))
async def test_a_duplicate_gets_the_existing_handle_until_that_job_starts(app, step, drain, key):
    first = await step("a", unique=key)
    assert await step("b", unique=key) == first
    assert await step("c", unique=key + "!") != first
    assert await step("d", unique=key, group="other") != first
    assert await app.jobs.report.enqueue(unique=key) != first
    await drain()
    assert await step("e", unique=key) != first


async def test_many_payloads_each_have_a_unique_key(app):
    first = await app.jobs.greet.enqueue("a", unique="a")
    a, b, b_again = await app.jobs.greet.enqueue_many(["a", "B", "b"], unique=str.lower)
    assert first == a != b == b_again
    with pytest.raises(ConfigError, match="each payload's key"):
        await app.jobs.greet.enqueue_many(["x", "y"], unique="same")
    assert stored(app) == 2


def test_enqueue_from_many_threads_and_one_loop_after_another(app):
    start = threading.Barrier(8)

    def enqueue(_):
        start.wait()
        handles = [app.jobs.greet.enqueue_sync("sync") for _ in range(5)]
        handles += [asyncio.run(app.jobs.greet.enqueue("async")) for _ in range(5)]
        return [*handles, app.jobs.greet.enqueue_sync("once", unique="key")]

    with ThreadPoolExecutor(8) as pool:
        ids = {handle.id for handles in pool.map(enqueue, range(8)) for handle in handles}
    assert len(ids) == stored(app) == 81


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_enqueue_before_and_after_a_fork(app):
    first = asyncio.run(app.jobs.greet.enqueue("before"))
    with pytest.raises(TimeoutError):
        first.result_sync(timeout=0)
    children = []
    for _ in range(3):
        if (pid := os.fork()) == 0:
            status = 1
            try:
                app.jobs.greet.enqueue_sync("child")
                asyncio.run(app.jobs.greet.enqueue("child"))
                status = first.result_sync(timeout=60) != "before, None"
            finally:
                os._exit(status)
        children.append(pid)
    asyncio.run(app.jobs.greet.enqueue("after"))
    asyncio.run(app.worker().drain())
    assert [os.waitpid(pid, 0)[1] for pid in children] == [0, 0, 0]
    assert stored(app) == 8
