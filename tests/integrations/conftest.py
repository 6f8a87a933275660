from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def project(make_project):
    return make_project({"jobs.py": HERE / "sample.py"}).generate()


@pytest.fixture(scope="session")
def jobs(project):
    return project.module("jobs")


@pytest.fixture(scope="session")
def timed_project(make_project):
    files = {"jobs.py": HERE / "sample.py", "timed.py": HERE / "sample_timed.py"}
    return make_project(files).generate()
