"""Four type checkers, with no plugin, on a varied app's generated code and on calls to it."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.functions.conftest import FILES
from tests.support.projects import Project

ROOT = Path(__file__).parents[2]

CALLS = """
from typing import assert_type

from handloom import Every, Inbox, JobHandle
from handloom.testing import Harness

from . import durable, events, tasks
from .generated import App, Steps


async def calls(app: App, harness: Harness[App]) -> None:
    welcome = app.jobs.send_welcome
    assert_type(await welcome.enqueue(7, template="v3"), JobHandle[str])
    assert_type(welcome.using(delay="1m", data={"signature": "me"}).enqueue_sync(7), JobHandle[str])
    assert_type(await app.handlers.send_welcome(user_id=7), str)
    assert_type(app.handlers.add(1), int)
    assert_type(tasks.add(1), int)
    await welcome.enqueue_many([welcome.payload(7)], unique=lambda each: str(each.user_id))
    await welcome.add_trigger("often", Every("1m"), input=welcome.payload(7))
    await app.jobs.awkward.enqueue(1, cls="c", delay=2.0, queue="q")
    harness.assert_enqueued(tasks.send_welcome, welcome.payload(7))
    harness.assert_not_enqueued(tasks.outer_wrapped)
    assert_type(await app.publish(events.OrderPlaced(7), delay=1), list[JobHandle[object]])
    app.scope().publish_sync(events.OrderCancelled(7))

    await app.publish(events.Unheard())  # wrong
    app.scope().publish_sync(events.Echo(1))  # wrong
    await welcome.enqueue("7")  # wrong
    await welcome.enqueue()  # wrong
    await welcome.enqueue(7, "v2", 3)  # wrong
    await welcome.enqueue(7, delay="1m")  # wrong
    await welcome.enqueue(7, mailer=tasks.Mailer())  # wrong
    await welcome.using(delay="1m").enqueue("7")  # wrong
    welcome.using(data={"signature": 1})  # wrong
    await welcome.enqueue_many([app.jobs.count_down.payload(1)])  # wrong
    await app.jobs.awkward.enqueue(1, "c")  # wrong
    await app.jobs.nightly.enqueue(1)  # wrong
    app.handlers.add("1")  # wrong


async def step_calls(app: App, steps: Steps, inbox: Inbox[durable.Approval]) -> None:
    assert_type(await steps.double(1, pause=0.5), int)
    assert_type(steps.triple(1), int)
    assert_type(await steps.greet(durable.Comment("hi")), str)
    assert_type(await inbox.receive(timeout="3d"), durable.Approval)
    await app.jobs.on_loop.send("id", durable.Comment("hi"), connection=None)
    app.jobs.on_thread.send_sync("id", durable.Approval("ada"))

    await steps.double("1")  # wrong
    await steps.greet(durable.Approval("ada"))  # wrong
    steps.triple()  # wrong
    steps.missing()  # wrong
    await app.jobs.on_thread.send("id", durable.Comment("hi"))  # wrong
    await app.jobs.plain.send("id", durable.Comment("hi"))  # wrong
"""


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    files = {
        **FILES,
        "calls.py": CALLS,
        "events.py": ROOT / "tests/events/sample.py",
        "durable.py": ROOT / "tests/steps/sample.py",
        "data.py": ROOT / "tests/job_data/sample.py",
        "payloads.py": ROOT / "tests/plugin/payloads.py",
    }
    project = Project(tmp_path_factory.mktemp("varied"), files)
    shop = project.root / project.package / "shop"
    shutil.copytree(ROOT / "examples/shop", shop, ignore=shutil.ignore_patterns("__pycache__"))
    for path in shop.glob("*.py"):
        text = re.sub(r"from (shop|generated)\b", rf"from {project.package}.\1", path.read_text())
        path.write_text(text.replace("def send_welcome", "def greet_customer"))
    with (project.root / "pyproject.toml").open("a") as settings:
        settings.write(f'[tool.pyright]\nstrict = ["{project.package}"]\n')
    return project.generate()


@pytest.mark.parametrize(
    "command",
    [
        "mypy --strict --follow-imports=silent",
        f"python -m pyright --pythonpath {sys.executable}",
        f"ty check --output-format concise --python {sys.prefix}",
        f"pyrefly check --output-format min-text --python-interpreter-path {sys.executable}",
    ],
    ids=["mypy", "pyright", "ty", "pyrefly"],
)
@pytest.mark.usefixtures("warm_mypy")
def test_generated_code_is_clean_and_exactly_the_wrong_calls_are_errors(varied, command):
    targets = [f"{varied.package}/{name}" for name in ("generated", "calls.py")]
    output = varied.run(*command.split(), *targets).stdout
    found = re.findall(rf"{varied.package}/(\S+\.py):(\d+):", output)
    wrong = [at for at, line in enumerate(CALLS.splitlines(), 1) if line.endswith("# wrong")]
    assert set(found) == {("calls.py", str(at)) for at in wrong}, output
