"""One attempt: its retry boundary, its signals, and what is recorded of it."""

import asyncio
import logging
from dataclasses import dataclass
from datetime import timedelta

import pytest

from handloom import Abort, RefireNow, Retry, Snooze, Unschedule, current_execution
from tests.worker.conftest import raising


async def test_a_job_knows_its_details(either):
    seen = []
    record = await either.play(lambda execution: seen.append((execution, current_execution())))

    [(execution, current)] = seen
    details = execution.details
    assert current is execution
    assert current_execution() is None
    assert (details.job_id, details.job_name, details.queue) == (
        record.id,
        record.name,
        record.queue,
    )
    assert (details.attempt, details.batch_id, execution.trigger) == (1, None, None)
    assert details.created_at == details.scheduled_at == either.app._wiring.storage.clock.now()


async def test_each_attempt_has_a_new_scope_that_sees_its_failure(either):
    record = await either.play(raising(ValueError("one"), KeyError("two")))

    assert (record.state, record.attempt) == ("succeeded", 3)
    assert record.errors == ["ValueError: one", "KeyError: 'two'"]
    assert "in body" in record.attempts[0].traceback
    assert "handloom/worker" not in record.attempts[0].traceback
    assert either.events == ["begin", "rollback", "begin", "rollback", "begin", "commit"]


async def test_a_failed_commit_fails_the_attempt(either):
    either.script.commit_error = OSError("disk")
    record = await either.play()
    assert (record.state, record.errors) == ("failed", ["OSError: disk"] * 3)


async def test_a_failed_restore_fails_the_attempt_before_the_handler(either):
    either.jobs.colour.set("unrestorable")
    record = await either.play()
    assert (record.state, either.events) == ("failed", ["restore"] * 3)


async def test_no_context_leaks_into_an_attempt(either):
    colour, seen = either.jobs.colour, []

    def body(execution):
        seen.append(colour.get())
        colour.set("left behind")

    await either.enqueue(body)
    await either.enqueue(body)
    colour.set("the worker's")
    await either.app.worker(concurrency=1).drain()
    assert seen == ["none", "none"]


@pytest.mark.parametrize("error", [Abort("no such user"), PermissionError("no such user")])
async def test_a_hopeless_error_is_not_retried(either, error):
    record = await either.play(raising(error))
    assert (record.state, record.attempt) == ("failed", 1)
    assert "no such user" in record.error


@pytest.mark.parametrize(("signal", "spent"), [(Retry(after="10m"), 1), (Snooze(after="10m"), 0)])
async def test_a_job_chooses_when_to_come_back(either, signal, spent):
    record = await either.play(raising(signal))
    assert (record.state, record.attempt) == ("scheduled", spent)
    assert record.scheduled_at - record.created_at == timedelta(minutes=10)

    either.app._wiring.storage.clock.advance("10m")
    await either.app.worker().drain()
    record = await either.app.admin.get(record.id)
    assert (record.state, record.attempt) == ("succeeded", spent + 1)


async def test_retry_cannot_outlast_max_attempts_and_snooze_can(stage):
    assert (await stage.play(raising(*[Retry()] * 3))).state == "failed"
    assert (await stage.play(raising(*[Snooze(0)] * 5))).state == "succeeded"


@pytest.mark.parametrize(
    ("base", "least", "most"),
    [(6, 60, 60), (10**400, 1e9, 1e10), (None, 1, 5)],
    ids=["plain", "huge", "broken"],
)
async def test_a_backoff_function_sets_the_delay(stage, base, least, most):
    record = await stage.play(raising(ValueError(base)), job="patient")
    assert least <= (record.scheduled_at - record.created_at).total_seconds() <= most


async def test_refire_now_reruns_in_the_same_attempt_with_nothing_left_over(either):
    seen = []

    def body(execution):
        seen.append((execution.refire_count, execution.details.attempt, either.jobs.colour.get()))
        either.jobs.colour.set("left behind")
        if execution.refire_count < 2:
            raise RefireNow

    record = await either.play(body)
    assert seen == [(0, 1, "none"), (1, 1, "none"), (2, 1, "none")]
    assert (record.state, record.attempt, record.errors) == ("succeeded", 1, [])


async def test_refire_now_is_capped(stage):
    record = await stage.play(raising(*[RefireNow()] * 99), job="answer", worker={"max_refires": 4})
    assert (record.state, stage.events.count("begin")) == ("failed", 5)
    assert "cap of 4" in record.error


@pytest.mark.parametrize("result", [7, "x" * 2_000_000], ids=["wrong type", "too large"])
async def test_a_result_that_cannot_be_stored_fails_before_the_commit(stage, result):
    record = await stage.play(lambda execution: result, job="answer")
    assert (record.state, stage.events) == ("failed", ["begin", "rollback"])
    assert record.error.startswith("PayloadError: result")


@pytest.mark.parametrize("with_middleware", [False, True])
async def test_data_that_cannot_be_saved_fails_before_the_commit(either, with_middleware):
    if with_middleware:
        either.middleware(lambda execution, next: next())
    record = await either.play(lambda each: each.job_data.update(bad=object()), job="saves_{}")
    assert (record.state, either.events) == ("failed", ["begin", "rollback"])
    assert "data['bad']" in record.error


@pytest.mark.parametrize(
    ("members", "state", "spent"),
    [
        ([Abort("gone")], "failed", 1),
        ([ValueError(), ExceptionGroup("inner", [PermissionError()])], "failed", 1),
        ([Snooze("1m"), Snooze("10m"), RefireNow()], "scheduled", 0),
        ([Snooze("1h"), Retry("10m"), ValueError()], "scheduled", 1),
        ([Unschedule()], "succeeded", 1),
    ],
)
async def test_the_gravest_member_of_a_group_decides(stage, members, state, spent):
    async def fail(error):
        raise error

    async def body(execution):
        async with asyncio.TaskGroup() as group:
            for error in members:
                group.create_task(fail(error))

    record = await stage.play(body)
    assert (record.state, record.attempt) == (state, spent)
    if state == "scheduled":
        assert record.scheduled_at - record.created_at == timedelta(minutes=10)


@pytest.mark.parametrize("error", [SystemExit(3), KeyboardInterrupt()])
async def test_an_exit_in_a_jobs_own_task_fails_the_job_and_not_the_loop(stage, error):
    async def leave():
        raise error

    async def body(execution):
        await asyncio.gather(leave())

    record = await stage.play(body)
    assert (record.state, record.attempt) == ("failed", 3)
    assert record.error.startswith(type(error).__name__)


@dataclass(frozen=True)
class Immutable(Exception):
    code: int


@pytest.mark.parametrize("with_middleware", [False, True])
@pytest.mark.parametrize("error", [Immutable(7), StopIteration(7)])
async def test_each_clean_up_sees_the_exception_itself(either, error, with_middleware):
    seen = []

    def watch():
        try:
            yield
        except BaseException as failure:
            seen.append(failure)
            raise

    def body(execution):
        for _ in range(2):
            execution._scope.enter_sync(watch())
        execution._scope.once_sync("a service whose factory fails", raising(error))

    if with_middleware:
        either.middleware(lambda execution, next: next())
    record = await either.play(body, job="saves_{}")
    assert (seen, record.error) == ([error, error], f"{type(error).__name__}: 7")


async def test_failures_are_logged_after_the_app_has_configured_logging(stage, caplog):
    def body(execution):
        logging.getLogger("handloom.worker").disabled = True  # as `dictConfig` does
        raise ValueError("card declined")

    await stage.play(body, job="answer")
    assert "giving up: ValueError: card declined" in caplog.text


class BrokenStr(Exception):
    def __str__(self):
        raise SystemExit


class BrokenEverything(Exception):
    def __getattr__(self, name):
        raise RuntimeError(name)


@pytest.mark.parametrize("kind", ["on_loop", "on_thread"])
async def test_any_exception_is_a_recorded_failure_and_the_worker_goes_on(stored, kind, caplog):
    errors = [
        asyncio.CancelledError(),
        SystemExit(3),
        KeyboardInterrupt(),
        GeneratorExit(),
        ValueError("nul \0 surrogate \ud800 escape \x1b[2J\nnext line"),
        ValueError("x" * 10_000_000),
        BrokenStr(),
        BrokenEverything(),
        BaseExceptionGroup("several", [SystemExit(), ValueError()]),
        StopIteration(),
    ]
    by_id = {}

    def body(execution):
        if execution.details.attempt == 1:
            raise by_id[execution.details.job_id]

    for error in errors:
        by_id[(await stored.enqueue(body, job=kind)).id] = error
    await stored.app.worker().drain()

    for job_id, error in by_id.items():
        record = await stored.app.admin.get(job_id)
        assert (record.state, record.attempt) == ("succeeded", 2)
        assert record.errors[0].startswith(type(error).__name__)
        assert "in body" in record.attempts[0].traceback
        assert len(record.attempts[0].traceback) < 40_000
    lines = [each.getMessage() for each in caplog.records if each.levelno == logging.WARNING]
    assert len(lines) == len(errors)
    assert all(line.isprintable() and len(line) < 1000 for line in lines)


async def test_an_execution_has_no_dict_for_two_threads_to_make_at_once(either):
    """That race corrupts memory on Python 3.11, and is too rare for a test to bring about."""
    seen = []
    await either.play(seen.append)
    assert [hasattr(execution, "__dict__") for execution in seen] == [False]


async def test_a_log_filter_that_raises_does_not_keep_a_failed_job_running(stage, capsys):
    def needs_a_request(record):
        if "failed on attempt" in record.getMessage():
            raise LookupError("no request")
        return True

    logging.getLogger("handloom.worker").addFilter(needs_a_request)
    try:
        record = await stage.play(raising(PermissionError("denied")))
    finally:
        logging.getLogger("handloom.worker").removeFilter(needs_a_request)
    assert (record.state, record.error) == ("failed", "PermissionError: denied")
    assert "LookupError: no request" in capsys.readouterr().err
