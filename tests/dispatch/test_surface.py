"""What a newcomer sees through `dir`, `help` and `inspect.signature`."""

import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import generated
import handloom
from generated import App
from handloom.staleness.interface import INTERFACE
from handloom.testing import Harness


def shown(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_dir_lists_every_name_before_any_is_imported():
    program = "import handloom; print(set(handloom.__all__) - set(dir(handloom)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_an_app_and_a_scope_show_only_what_users_call():
    app = App("memory://")
    both = {"batch", "handlers", "jobs"}
    assert shown(app.scope()) - {"publish", "publish_sync"} == both | {
        *("aget", "app", "get", "use_connection")
    }
    assert shown(app) - {"publish", "publish_sync"} == both | {
        *("admin", "close", "close_sync", "current_scope", "include", "scope", "worker")
    }


@pytest.mark.parametrize(
    ("function", "option"),
    [
        (handloom.job, "max_attempts"),
        (App.worker, "concurrency"),
        (Harness, "lease"),
        (handloom.Scheduler.enqueue, "delay"),
        (handloom.Scheduler.enqueue_many_sync, "group"),
        (handloom.NoPayloadScheduler.add_trigger, "misfire"),
    ],
)
def test_signatures_name_their_options(function, option):
    parameters = inspect.signature(function).parameters
    assert parameters[option].kind is inspect.Parameter.KEYWORD_ONLY
    assert inspect.Parameter.VAR_KEYWORD not in {each.kind for each in parameters.values()}


def test_generated_code_reaches_the_runtime_through_one_module():
    lines = [
        line.split()
        for path in Path(generated.__file__).parent.rglob("*.py")
        for line in path.read_text().splitlines()
    ]
    modules = {line[1] for line in lines if line[:1] == ["from"] and "handloom." in line[1]}
    assert modules == {"handloom.runtime"}


@pytest.mark.parametrize(("step", "age"), [(-1, "an older"), (1, "a newer")])
def test_output_for_another_interface_says_to_regenerate(make_project, step, age):
    project = make_project({}).generate()
    index = "generated/serializers/__init__.py"
    project.edit(index, f"interface={INTERFACE}", f"interface={INTERFACE + step}")
    project.edit("generated/app.py", "from handloom.runtime import", "from handloom.gone import")
    with pytest.raises(handloom.StaleCodeError, match=f"{age} version.*`handloom generate`"):
        project.module("generated")
    project.forget()
    assert project.generate().App("memory://").admin.list_sync() == []


def test_the_runtime_loads_no_optional_library():
    program = "import sys, handloom.runtime; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"cattrs", "click", "opentelemetry", "psycopg", "pydantic", "rich"} & set(loaded)
