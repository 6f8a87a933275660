from datetime import UTC, datetime
from pathlib import Path

import pytest

from handloom._util.clock import ManualClock


@pytest.fixture(scope="package")
def project(make_project):
    return make_project({"jobs.py": Path(__file__).with_name("sample.py")}).generate()


@pytest.fixture
def jobs(project):
    module = project.module("jobs")
    module.seen.clear()
    return module


@pytest.fixture
def clock():
    return ManualClock(datetime(2026, 3, 2, tzinfo=UTC))  # A Monday.


@pytest.fixture
def fire_due(app):
    """Have a ticker fire all that is due, and return the seconds that it would then pause."""

    def fire(ticker):
        while (pause := ticker.fire_some(app._wiring.storage.store.run_sync, 500, 1)) is None:
            pass
        return pause

    return fire


@pytest.fixture
async def app(project, store_url, clock):
    async with project.App(store_url, clock=clock) as app:
        yield app


@pytest.fixture
def after(app, clock, jobs):
    """Move the clock, run all that is due, and return what the jobs saw meanwhile."""

    async def advance(duration, **options):
        jobs.seen.clear()
        clock.advance(duration)
        await app.worker(**options).drain()
        return list(jobs.seen)

    return advance
