from pathlib import Path

import pytest


@pytest.fixture(scope="package")
def project(make_project):
    return make_project({"jobs.py": Path(__file__).with_name("sample_jobs.py")}).generate()


@pytest.fixture(scope="package")
def jobs(project):
    return project.module("jobs")


@pytest.fixture
def journal(jobs):
    return jobs.Journal()


@pytest.fixture
def open_app(project, jobs, journal, clock):
    apps = []

    def open_app(url, **options):
        apps.append(project.App(url, clock=clock, overrides={jobs.Journal: journal}, **options))
        return apps[-1]

    yield open_app
    for app in apps:
        app.close_sync()


@pytest.fixture
def app(open_app, store_url):
    return open_app(store_url)


@pytest.fixture
def step(app, jobs):
    """Enqueue the job that does as the journal says."""
    return lambda name, **options: app.jobs.step.enqueue(jobs.Named(name), **options)


@pytest.fixture
def states(app):
    async def states(*handles):
        return [(await app.admin.get(handle.id)).state for handle in handles]

    return states


@pytest.fixture
def drain(app):
    return lambda: app.worker().drain()
