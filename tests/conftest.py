import gc
import os
import sys

import pytest

from handloom import ManualClock
from handloom.stores.store import Store
from tests.stores.driver import Driver
from tests.support.projects import Project

pytest_plugins = ["tests.support.postgres", "tests.support.typecheck"]

# A runner holds 300,000 objects from its imports alone, which each full collection searches.
gc.set_threshold(50_000)

# Otherwise each run of pyright asks the network whether there is a newer one.
os.environ["PYRIGHT_PYTHON_IGNORE_WARNINGS"] = "1"

# A runner takes a whole file, but these folders are kept whole for their costly fixtures.
KEPT_WHOLE = ["tests/operations/browser/", "tests/released/"]
LONGEST = [
    "tests/operations/browser/",
    "tests/worker/test_faults.py",
    "tests/test_docs.py",
    "tests/integrations/test_django.py",
    "tests/functions/test_typing.py",
    "tests/plugin/",
    "tests/installed/",
    "tests/released/",
    "tests/integrations/",
    "tests/worker/",
    "tests/serialization/",
    "tests/triggers/",
    "tests/generator/",
    "tests/job_data/",
    "tests/enqueue/",
    "tests/stores/",
]


def pytest_collection_modifyitems(config, items):
    """Start the longest files first, so that no runner ends alone."""
    if not config.pluginmanager.hasplugin("xdist"):
        return
    items.sort(key=lambda item: [not item.nodeid.startswith(path) for path in LONGEST])
    for item in items:
        file = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(next(filter(file.startswith, KEPT_WHOLE), file)))


def pytest_collection_finish():
    """From here on, bytecode would hide an edit that keeps a file's size and its second."""
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"


@pytest.fixture(scope="session")
def make_project(tmp_path_factory):
    """Write a project from `{file name: source}`; call `.generate()` on it to build it."""
    return lambda files, **settings: Project(tmp_path_factory.mktemp("project"), files, **settings)


@pytest.fixture(autouse=True)
def no_store_from_the_environment(monkeypatch):
    monkeypatch.delenv("HANDLOOM_STORE", raising=False)


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def db(store_url, clock):
    """An empty store of each kind, driven without an application on a clock that the test moves."""
    with Driver(Store(store_url, clock=clock)) as driver:
        yield driver
