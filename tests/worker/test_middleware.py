import asyncio
import threading

import pytest

from handloom import Abort, Every, Extension, JobListener, Snooze, Unschedule, Veto
from tests.worker.conftest import SAMPLES, Stage, raising


class Recorder(JobListener):
    def __init__(self, before=lambda: None, after=lambda: None):
        self.outcomes = []
        self._before, self._after = before, after

    def before(self, execution):
        return self._before()

    async def after(self, execution, outcome):
        self.outcomes.append(outcome)
        self._after()


async def test_the_first_is_outermost_and_the_applications_own_surround_a_librarys(make_project):
    lists = {"middleware": ["jobs.OwnMiddleware"], "listeners": ["jobs.OwnListener"]}
    project = make_project({"jobs.py": SAMPLES / "scripted.py"}, **lists).generate()
    stage = Stage(project, "memory://")
    note = stage.script.note
    for name in ("first", "second"):

        @stage.middleware
        async def around(execution, next, name=name):
            note(f"{name} in")
            await next()
            note(f"{name} out")

    stage.app.include(Extension(listeners=[Recorder(before=lambda: note("library listener"))]))
    stage.jobs.colour.set("red")
    async with stage.app:
        await stage.play(lambda execution: note("handle"))

    assert stage.events == [
        *["own listener", "library listener", "restore", "own middleware", "first in"],
        *["second in", "begin", "handle", "second out", "first out", "commit"],
    ]


@pytest.mark.parametrize(
    ("job", "state"), [("on_loop", "succeeded"), ("on_thread", "succeeded"), ("answer", "skipped")]
)
async def test_not_calling_next_leaves_the_job_unrun(stored, job, state):
    @stored.middleware
    async def hold(execution, next):
        pass

    assert ((await stored.play(job=job)).state, stored.events) == (state, [])


async def test_what_a_middleware_lets_out_is_classified_as_the_jobs_own(either):
    @either.middleware
    async def translate(execution, next):
        try:
            await next()
        except ConnectionError:
            raise Snooze(0) from None
        except KeyError as error:
            raise Abort("gone") from error

    record = await either.play(raising(ConnectionError(), KeyError()))
    assert (record.state, record.attempt, record.error) == ("failed", 1, "Abort: gone")


async def test_calling_next_twice_points_to_the_retry_policy(either):
    @either.middleware
    async def twice(execution, next):
        await next()
        await next()

    record = await either.play(lambda execution: either.script.note("handle"))
    assert "twice called next() twice" in record.error
    assert "retry policy" in record.error
    assert either.events.count("handle") == record.attempt


async def test_context_variables_flow_between_extractor_middleware_and_job(either):
    colour, seen = either.jobs.colour, []

    @either.middleware
    async def paint(execution, next):
        seen.append(colour.get())
        token = colour.set("the middleware's")
        await next()
        seen.append(colour.get())
        colour.reset(token)

    def body(execution):
        seen.append(colour.get())
        colour.set("the job's")

    colour.set("captured")
    assert (await either.play(body)).state == "succeeded"
    assert seen == ["captured", "the middleware's", "the job's"]


async def test_a_middleware_shares_the_jobs_scope_input_and_signal(either):
    seen = []

    def look(execution):
        transaction = execution.scope.get(either.jobs.Transaction)
        seen.append((transaction, execution.input(either.jobs.Step), execution.cancellation))

    @either.middleware
    async def peek(execution, next):
        look(execution)
        with pytest.raises(TypeError, match="takes Step, not str"):
            execution.input(str)
        await next()

    assert (await either.play(look)).state == "succeeded"
    assert seen[0] == seen[1]
    assert seen[0][1] == either.jobs.Step(7)


async def test_all_that_is_sync_in_a_sync_job_runs_on_one_thread(stage):
    @stage.middleware
    async def ask_first(execution, next):
        await execution.scope.aget(stage.jobs.Transaction)
        await execution.scope.aget(stage.jobs.Client)
        await next()

    stage.jobs.colour.set("red")
    await stage.play(lambda execution: stage.script.note("handle"), job="on_thread")

    threads = stage.script.threads
    assert stage.events == ["restore", "begin", "connect", "handle", "disconnect", "commit"]
    assert threads["connect"] == threads["disconnect"] == threading.get_ident()
    assert threads["restore"] == threads["begin"] == threads["handle"] == threads["commit"]
    assert threads["handle"] != threading.get_ident()


async def test_a_middleware_cannot_abandon_a_sync_job_mid_run(stage):
    entered, release = threading.Event(), threading.Event()

    @stage.middleware
    async def impatient(execution, next):
        rest = asyncio.ensure_future(next())
        await asyncio.to_thread(entered.wait)
        rest.cancel()
        asyncio.get_running_loop().call_later(0.05, release.set)
        raise Abort

    def body(execution):
        entered.set()
        release.wait()
        stage.script.note("returned")

    assert (await stage.play(body, job="on_thread")).state == "failed"
    assert stage.events == ["begin", "returned", "rollback"]


async def test_listeners_are_told_each_outcome_with_the_real_exception(stage):
    listener, error = Recorder(), ValueError()
    await stage.play(raising(error), worker={"listeners": [listener]})
    await stage.play(lambda execution: "yes", job="answer", worker={"listeners": [listener]})

    assert [(each.kind, each.error, each.result) for each in listener.outcomes] == [
        ("retrying", error, None),
        ("succeeded", None, None),
        ("succeeded", None, "yes"),
    ]


async def test_a_vetoed_firing_is_skipped_and_never_reaches_middleware(stored):
    @stored.middleware
    async def note(execution, next):
        stored.script.note("middleware")

    listener = Recorder(before=lambda: Veto("a holiday"))
    record = await stored.play(worker={"listeners": [listener]})
    assert (record.state, record.error, stored.events) == ("skipped", "a holiday", [])
    assert [each.kind for each in listener.outcomes] == ["skipped"]


async def test_a_listener_that_raises_before_fails_the_attempt(stored):
    record = await stored.play(worker={"listeners": [Recorder(before=lambda: 1 / 0)]})
    assert (record.state, record.attempt, stored.events) == ("failed", 3, [])


async def test_a_listener_that_raises_after_is_logged(stored, caplog):
    listeners = [Recorder(after=lambda: 1 / 0), Recorder()]
    assert (await stored.play(worker={"listeners": listeners})).state == "succeeded"
    assert "Recorder.after raised" in caplog.text
    assert len(listeners[1].outcomes) == 1


@pytest.mark.parametrize(("all_triggers", "left"), [(False, ["other"]), (True, [])])
async def test_unschedule_removes_triggers_and_commits_the_firing(stored, all_triggers, left):
    scheduler, triggers = stored.app.jobs.on_thread, stored.app.admin.triggers
    for name in ("firing", "other"):
        await scheduler.add_trigger(name, Every("1000d"), input=stored.jobs.Step())
    stored.script.body = raising(Unschedule(all_triggers=all_triggers))
    job_id = await triggers.run("on-thread", "firing")
    await stored.app.worker().drain()

    assert [trigger.name for trigger in await triggers.list()] == left
    assert (await stored.app.admin.get(job_id)).state == "succeeded"
    assert stored.events == ["begin", "commit"]
