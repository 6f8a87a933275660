"""Functions as handlers and jobs."""

import inspect
from datetime import date, timedelta

import pytest

from handloom import ConfigError, Every, PayloadError, Queue, StaleCodeError
from handloom.testing import Harness
from handloom_codegen.contracts.compat import breaks_between
from handloom_codegen.contracts.model import Contracts
from handloom_codegen.diagnostics import BuildError
from handloom_codegen.generate import load_plan
from tests.support.projects import Project


@pytest.fixture
def tasks(project):
    module = project.module("tasks")
    module.seen.clear()
    return module


@pytest.fixture
async def harness(tasks):
    async with Harness(tasks.app) as harness:
        yield harness


@pytest.fixture
def jobs(harness):
    return harness.app.jobs


async def test_a_function_runs_with_its_services_context_data_and_behaviors(tasks, harness, jobs):
    token = tasks.tenant.set("acme")
    handle = await jobs.send_welcome.using(data={"signature": "me"}).enqueue(7)
    tasks.tenant.reset(token)
    harness.assert_enqueued(tasks.send_welcome, jobs.send_welcome.payload(7, template="v2"))
    await harness.drain()
    assert await handle.result() == "sent v2 to 7 of acme from me"
    assert tasks.seen == [(tasks.send_welcome, 7)]


async def test_a_default_is_stored_at_enqueue(harness, jobs):
    handle = await jobs.send_welcome.enqueue(7)
    assert (await harness.app.admin.get(handle.id)).payload == '{"user_id":7,"template":"v2"}'


async def test_any_name_kind_and_default_of_a_parameter_arrives(tasks, harness, jobs):
    jobs.awkward.enqueue_sync(1, "c", queue="q")
    await jobs.awkward.using(delay="1m").enqueue(2, cls="d", delay=9.0, list=[3], queue="r")
    await harness.advance("1m")
    rest = (timedelta(minutes=5), b"\xff", True)
    assert tasks.seen == [
        (1, "c", 1.5, date(2027, 1, 1), [], "q", *rest),
        (2, "d", 9.0, date(2027, 1, 1), [3], "r", *rest),
    ]


async def test_the_scheduler_and_invoker_have_the_signature_and_docstring(tasks, harness, jobs):
    for method in (jobs.send_welcome.enqueue, harness.app.handlers.send_welcome.__call__):
        parameters = inspect.signature(method).parameters
        assert [*parameters] == ["user_id", "template"]
        assert parameters["template"].default == "v2"
        assert inspect.getdoc(method).strip() == inspect.getdoc(tasks.send_welcome)
    with pytest.raises(PayloadError, match=r"payload\.user_id"):
        await jobs.send_welcome.enqueue("7")


async def test_direct_calls_of_each_kind(tasks, harness):
    handlers = harness.app.handlers
    assert await handlers.send_welcome(1, "v3") == "sent v3 to 1 of none from us"
    assert handlers.add(2) == tasks.add(2) == 3
    assert [each async for each in handlers.numbers(up_to=2)] == [0, 1]


async def test_a_job_enqueues_itself_and_another(tasks, harness, jobs):
    await jobs.count_down.enqueue(2)
    await harness.drain()
    assert tasks.seen == [2, 1, 0, (tasks.send_welcome, 0)]


async def test_a_constraint_on_a_parameter_is_checked_both_ways(jobs):
    with pytest.raises(PayloadError, match=r"payload\.left"):
        await jobs.count_down.enqueue(-1)
    with pytest.raises(PayloadError, match=r"payload\.left"):
        jobs.count_down.serializer.loads('{"left": -1}')


async def test_another_decorator_may_stand_above_or_below(tasks, harness, jobs):
    handles = [await jobs.inner_wrapped.enqueue(), await jobs.outer_wrapped.enqueue()]
    await harness.drain()
    assert [await each.result() for each in handles] == [4, 4]
    assert tasks.seen == ["traced", "traced"]


async def test_options_apply_to_one_scheduler_and_to_many_payloads(tasks, harness, jobs):
    later = jobs.count_down.using(delay="10m").using(unique=lambda payload: str(payload.left))
    await later.enqueue_many([later.payload(left) for left in (1, 1, 2)])
    await jobs.count_down.enqueue(3)
    harness.assert_enqueued(tasks.count_down, delay="10m", times=2)
    harness.assert_enqueued(tasks.count_down, delay=0, times=1)
    with pytest.raises(TypeError, match="delay"):
        later.using(dealy=1)
    with pytest.raises(ConfigError, match="only to enqueueing"):
        await later.add_trigger("hourly", Every("1h"), input=later.payload(0))


async def test_graphs_and_triggers_take_a_function(tasks, harness, jobs):
    first = await jobs.send_welcome.using(delay="1m").enqueue(1)
    await jobs.send_welcome.using(after=first).enqueue(2)
    await jobs.send_welcome.add_trigger("hourly", Every("1h"), input=jobs.send_welcome.payload(3))
    await harness.advance("61m")
    assert [user for _, user in tasks.seen][:3] == [1, 2, 3]


async def test_parents_given_as_an_iterator_hold_back_every_enqueue(harness, jobs):
    later = jobs.send_welcome.using(after=iter([await jobs.send_welcome.enqueue(1)]))
    await later.enqueue(2)
    await later.enqueue(3)
    assert (await harness.app.admin.counts())["waiting"] == 2


async def test_queue_and_priority_come_from_the_job_unless_the_enqueue_says(harness, jobs):
    await jobs.send_welcome.enqueue(1)
    await jobs.send_welcome.using(queue="slow", priority=0).enqueue(1)
    await jobs.send_welcome.using(queue=Queue("bulk")).enqueue(1)
    await harness.advance("1d")
    found = {(each.queue, each.priority, each.state) for each in await harness.app.admin.list()}
    expected = [("mail", 3), ("slow", 0), ("bulk", 3), ("default", 2)]
    assert found == {(*each, "succeeded") for each in expected}
    with pytest.raises(ConfigError, match="cannot name a queue"):
        await jobs.send_welcome.using(queue="").enqueue(1)
    with pytest.raises(ConfigError, match="no worker would know"):
        await jobs.send_welcome.using(queue=Queue("bulk", concurrency=1)).enqueue(1)


@pytest.mark.parametrize(("error", "attempts"), [("os", 3), ("file", 1), ("value", 1)])
async def test_only_retry_on_is_retried_and_no_retry_on_wins(harness, jobs, error, attempts):
    await jobs.flaky.enqueue(error)
    assert len(await harness.drain(expect=Exception)) == attempts


async def test_a_queued_payload_survives_renamed_retired_and_new_parameters(jobs):
    loaded = jobs.evolved.serializer.loads('{"width": 3, "colour": "red"}')
    assert loaded == jobs.evolved.payload(3) == jobs.evolved.payload(3, ("new",))


def test_explain_and_schema_take_a_function(project):
    explained = project.run("handloom", "explain", "send_welcome").stdout
    assert "send_welcome(user_id: int, template: str) -> str" in explained
    assert f"queue: (set at run time) {project.package}.main.settings.mail_queue" in explained
    assert '"user_id"' in project.run("handloom", "schema", "send-welcome").stdout


GREET = """
    from handloom import job

    @job
    def greet(name: str, times: int = 1) -> str:
        return name * times
"""
GREET_AS_CLASS = """
    from dataclasses import dataclass
    from handloom import job

    @dataclass
    class Greeting:
        name: str
        times: int = 1

    @job
    class Greet:
        def handle(self, request: Greeting) -> str:
            return request.name * request.times
"""


def test_a_function_can_become_a_class_and_back(tmp_path):
    project = Project(tmp_path, {})

    def contracts(source):
        project.write({"jobs.py": source})
        return Contracts.of(load_plan(tmp_path))

    function, cls = contracts(GREET), contracts(GREET_AS_CLASS)
    assert breaks_between(function, cls) == breaks_between(cls, function) == []
    changed = contracts(GREET.replace("name: str", "name: int"))
    assert [each.name for each in breaks_between(function, changed)] == ["greet:payload.name"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("= 1", "= 2"), (" = 1", ""), ("name: str", "name: int"), ("= 1", "= 1, loud: bool = False")],
)
def test_a_changed_signature_is_stale(tmp_path, old, new):
    project = Project(tmp_path, {"jobs.py": GREET}).generate()
    project.edit("jobs.py", old, new)
    with Harness(project.App()) as harness, pytest.raises(StaleCodeError, match="greet"):
        harness.app.jobs.greet.enqueue_sync("a")


@pytest.mark.parametrize(
    ("parameter", "advice"),
    [
        ("client: Client", r"write `client: Injected\[Client\]`"),
        ("scope: Scope", r"write `scope: Injected\[Scope\]`"),
        ("name: str = None", r"write `str \| None`"),
    ],
)
def test_what_only_the_generator_sees_is_refused_with_advice(tmp_path, parameter, advice):
    source = f"""
        from handloom import handler, service
        from .generated import Scope

        class Client: ...

        @service
        def client() -> Client: ...

        @handler
        def fetch({parameter}) -> None: ...
    """
    with pytest.raises(BuildError, match=advice):
        Project(tmp_path, {"jobs.py": source}).generate()


CRON = """
    from datetime import date
    from handloom import job

    @job(cron="@hourly")
    def purge(days: int = 30, since: date = date(2020, 1, 2)) -> None:
        print(days, since)
"""


def test_a_firing_with_no_input_gives_a_function_its_defaults(make_project, capsys):
    with Harness(make_project({"jobs.py": CRON}).generate().App) as harness:
        harness.advance_sync("1h")
        harness.app.jobs.purge.configure_sync(input=harness.app.jobs.purge.payload(7))
        harness.advance_sync("1h")
    assert capsys.readouterr().out == "30 2020-01-02\n7 2020-01-02\n"
