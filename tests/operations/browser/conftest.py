import pytest
import pytest_asyncio
from playwright.async_api import async_playwright

from handloom._util.clock import ManualClock
from handloom.admin import Admin
from handloom.stores.store import Store
from tests.operations.browser.site import DESKTOP, PHONE, visiting
from tests.stores.driver import Driver
from tests.support.processes import find_program

# They keep Chromium from calling home.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def context():
    # The whole browser would spend as much time again on drawing a window for each test.
    chromium = find_program("chromium-headless-shell", "chromium-headless-shell")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield await browser.new_context()
        await browser.close()


@pytest_asyncio.fixture(loop_scope="session")
async def site(context, app):
    async with visiting(context, app) as opened:
        yield opened


@pytest_asyncio.fixture(
    loop_scope="session",
    params=[("sqlite", DESKTOP), ("postgres", PHONE)],
    ids=["sqlite-desktop", "postgres-phone"],
)
async def scene(request, context, sqlite_url):
    """A site with a `db` to drive, its `admin` and its `clock`: on each store and at each width."""
    kind, size = request.param
    url = sqlite_url if kind == "sqlite" else request.getfixturevalue("migrated_postgres_url")
    clock = ManualClock()
    with Driver(Store(url, clock=clock)) as db:
        async with visiting(context, Admin(db.store)) as site:
            site.db, site.admin, site.clock = db, Admin(db.store), clock
            await site.page.set_viewport_size(size)
            yield site


@pytest.fixture
def failed(app, sample, drain):
    """Two letters that met an outage, and then one that was bad."""
    letters = [sample.Letter(text) for text in ("one", "two", "bad address")]
    handles = [app.jobs.send_letter.enqueue_sync(each, group=each.text) for each in letters]
    drain()
    return [handle.id for handle in handles]
