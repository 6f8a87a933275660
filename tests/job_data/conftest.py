from pathlib import Path

import pytest


@pytest.fixture(scope="package")
def project(make_project):
    files = {"jobs.py": Path(__file__).with_name("sample.py")}
    return make_project(files, middleware=["jobs.PeeksAtInput"]).generate()


@pytest.fixture
def jobs(project):
    module = project.module("jobs")
    module.seen.clear()
    return module


@pytest.fixture
async def app(project, store_url):
    async with project.App(store_url) as app:
        yield app


@pytest.fixture
def run(app, jobs):
    """Enqueue one job and run it. Return its record, and what it saw if anything."""

    async def run(scheduler, **options):
        handle = await scheduler.enqueue(**options)
        await app.worker().drain()
        return await app.admin.get(handle.id), jobs.seen.pop() if jobs.seen else None

    return run
