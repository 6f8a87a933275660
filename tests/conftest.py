import pytest

from tests.support.projects import Project

pytest_plugins = ["tests.support.postgres"]


@pytest.fixture(scope="session")
def make_project(tmp_path_factory):
    """Write a project from `{file name: source}`; call `.generate()` on it to build it."""
    return lambda files, **settings: Project(tmp_path_factory.mktemp("project"), files, **settings)


@pytest.fixture(autouse=True)
def no_store_from_the_environment(monkeypatch):
    monkeypatch.delenv("HANDLOOM_STORE", raising=False)
