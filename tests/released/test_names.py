"""Every import path and name that the first release's manual shows is still there."""

import inspect
import pkgutil
import re
from datetime import timedelta
from functools import reduce

import pytest
from typing_extensions import is_typeddict

from handloom import BatchNotFoundError, Every, JobFailed, JobListener
from handloom.testing import Harness
from handloom.web import ErrorResponse
from tests.released.release import FIXTURES

LINES = re.findall(r"(?m)^([\w.]+): (.+)$", (FIXTURES / "names.txt").read_text("utf-8"))


@pytest.fixture(scope="module")
def objects(depot):
    """What the manual's examples hold, by the names that the list gives them."""
    executions = []

    class Note(JobListener):
        def before(self, execution):
            executions.append(execution)

    depot.module("generated.invokers")
    with Harness(depot.App, listeners=[Note()]) as harness, harness.app.scope() as scope:
        app = harness.app
        app.jobs.sweep.add_trigger_sync("often", Every("1s"))
        [run] = harness.advance_sync("1s")
        handle = app.jobs.echo.enqueue_sync("")
        handle.cancel_sync()
        with pytest.raises(JobFailed) as failed:
            handle.result_sync()
        yield {
            "app": app,
            "scope": scope,
            "harness": harness,
            "handle": handle,
            "batch": app.batch(),
            "worker": app.worker(),
            "failure": failed.value,
            "error_response": ErrorResponse(404),
            "execution": executions[0],
            "run": run,
            "record": app.admin.get_sync(handle.id),
            "page": app.admin.page_sync(),
        }


def keywords_of(function):
    """The names of its parameters, with the keys of a `**options: Unpack[...]`."""
    names = set()
    for parameter in inspect.signature(function).parameters.values():
        names.add(parameter.name)
        if parameter.kind is parameter.VAR_KEYWORD:
            # The class may be imported only for type checkers, so it is found by its name.
            words = re.findall(r"\w+", str(parameter.annotation))
            for cls in filter(is_typeddict, dict.__subclasses__()):
                names.update(cls.__annotations__ if cls.__name__ in words else ())
    return names


def test_every_documented_name_is_there(objects):
    missing = []
    for path, entries in LINES:
        first, *rest = path.split(".")
        if first in objects:
            owner = reduce(getattr, rest, objects[first])
        else:
            owner = pkgutil.resolve_name(path)
        for twin, name, keywords in re.findall(r"(\*?)(\w+)(?:\((.*?)\))?", entries):
            for each in [name, f"{name}_sync"] if twin else [name]:
                if each not in dir(owner) and not hasattr(owner, each):
                    missing.append(f"{path}.{each}")
                elif keywords:
                    refused = set(keywords.split(",")) - keywords_of(getattr(owner, each))
                    missing += [f"{path}.{each}({keyword}=)" for keyword in refused]
    assert LINES
    assert not missing, "\n".join(missing)


def test_admin_takes_its_documented_arguments(objects):
    admin, job = objects["app"].admin, objects["record"]
    now = admin.now_sync()
    filters = {"state": "cancelled", "name": "echo", "queue": "default", "text": "echo"}
    filters |= {"since": now - timedelta(1), "until": now + timedelta(1)}
    assert admin.list_sync(limit=None, oldest_first=True, **filters) == [job]
    assert admin.ids_sync(limit=1, **filters) == [job.id]
    assert admin.page_sync(limit=5, cursor=None, reach=10, **filters).jobs[0].id == job.id
    assert admin.counts_sync(cap=5, **filters)["cancelled"] == 1
    assert admin.ids_sync(group="a", batch="b", error_type="c") == []
    assert admin.failures_sync(cap=5) == admin.stranded_sync(cap=5) == []
    assert admin.throughput_sync(period="1h", step="1m")
    assert not any(queue.paused for queue in admin.queues.list_sync(cap=5))
    assert admin.batches.list_sync(limit=5, before=None) == []
    with pytest.raises(BatchNotFoundError):
        admin.batches.graph_sync("none", limit=5)


def test_the_documented_pytest_fixtures_are_there(pytestconfig):
    plugin = pytestconfig.pluginmanager.get_plugin("handloom")
    assert {"harness", "handloom_app", "handloom_overrides"} <= set(dir(plugin))
