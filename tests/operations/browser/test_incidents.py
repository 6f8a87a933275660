"""What an engineer on call needs to read: true numbers, their age, and the job at fault."""

import asyncio
import re
import time
from datetime import date, timedelta

import pytest
from playwright.async_api import expect
from starlette.exceptions import HTTPException

from handloom import Cron, Every, Exclude
from handloom.dashboard import views
from handloom.stores.engine.queries import composed, single
from handloom.stores.errors import StoreUnavailableError
from handloom.stores.records import Failure
from tests.operations.browser.site import PHONE, visiting
from tests.stores.driver import new_job

pytestmark = pytest.mark.asyncio(loop_scope="session")

LONG_AGO = composed("UPDATE handloom_triggers SET next_at = 1, due_at = 1 WHERE name = :name")


async def test_a_backlog_is_counted_and_charted_with_the_time_left(scene):
    scene.db.add_many(1500)
    worker = scene.db.worker(lease=3600)
    scene.clock.advance(60)
    first, *others = worker.claim(100)
    scene.clock.advance(2)
    worker.succeed(*others)
    worker.settle(first, "failed", failure=Failure("OSError", "no"))
    await scene.open("/")
    await expect(scene.page.locator(".tiles .is-pending b")).to_have_text("1,400")
    await expect(scene.page.locator("[data-label=Due]")).to_have_text("1,400")

    await scene.follow("Trends and time left")
    queue = scene.page.get_by_role("region", name="Queue default")
    await expect(queue.locator("header")).to_have_text(
        "default 2m left at this rate 1,400 due or running 0 arriving 10/s finishing"
    )
    for kind, bars in [("backlog", 2), ("arrived", 1), ("finished", 1)]:
        await expect(queue.locator(f"rect.is-{kind}")).to_have_count(bars)
    await expect(scene.rows.locator("td")).to_have_text(
        ["100", "1.7/min", "1%", "1m", "1m", "2s", "2s"]
    )
    assert await scene.fits()


async def test_the_badge_is_green_only_on_fresh_figures(context, app, failed, monkeypatch):
    is_signed_in, answer = True, asyncio.Event()

    def authorize(request):
        if not is_signed_in:
            raise HTTPException(401)
        return True

    async def hang_and_fail(admin):
        await answer.wait()
        raise StoreUnavailableError("the server is gone")

    async def shows(status):
        """Look after each move of the clock, since the next may end the status."""
        deadline = time.monotonic() + 60
        while not re.fullmatch(status, shown := (await site.badge.text_content()).strip()):
            assert time.monotonic() < deadline, shown
            await site.page.clock.fast_forward(2000)
            await asyncio.sleep(0.05)

    async with visiting(context, app, authorize) as site:
        await site.page.clock.install()
        await site.open("/jobs")
        await site.rows.first.select_text()
        await shows(r"Held · \d+s old")
        await site.page.evaluate("getSelection().removeAllRanges()")
        await shows("Live")

        with monkeypatch.context() as patch:
            patch.setattr(type(app.admin), "now", hang_and_fail)
            await shows(r"No reply · \d+s old")
            answer.set()
            await shows(r"Store unavailable · \d+s old")
            await expect(site.rows).to_have_count(3)
            await site.page.reload()
            await expect(site.badge).to_contain_text("Store unavailable")
        await shows("Live")

        is_signed_in = False
        await shows(r"Signed out · \d+s old")
        await expect(site.page.get_by_role("alert")).to_contain_text("sign in again")


async def test_jobs_of_a_dead_worker_are_flagged(scene):
    scene.db.add()
    scene.db.worker(lease=30).claim()
    await scene.open("/")
    await expect(scene.page.locator("#alarms")).to_have_count(0)
    scene.clock.advance(31)
    await scene.page.reload()
    await scene.follow("1 running job")
    await expect(scene.rows).to_contain_text(["worker lost"])


async def test_a_search_goes_on_by_itself_and_shows_payloads(scene, monkeypatch):
    monkeypatch.setattr(views, "JOBS_REACH", 20)
    for name in ("Émile", "Zoë"):
        payload = f'{{"customer_id":4711,"name":"{name}"}}'
        scene.db.add(payload=payload, state="skipped", error="OSError: no")
        scene.db.add_many(45, group_key="émile")
    await scene.open("/")
    go_on = asyncio.Event()

    async def slowly(route):
        await go_on.wait()
        await route.continue_()

    await scene.page.route(re.compile("cursor="), slowly, times=1)
    await scene.search(' "customer_id": 4711 ')
    await expect(scene.page.locator("#scan")).to_have_text("Looked through 20 jobs so far…")
    go_on.set()
    await expect(scene.rows).to_contain_text([re.compile("no.*Zoë", re.DOTALL), "Émile"])
    await expect(scene.page.locator("#pager > *")).to_have_count(0)

    await scene.search("émile")
    await expect(scene.rows).to_contain_text(["Émile"])
    await expect(scene.page.get_by_role("link", name="Jobs in the group émile")).to_be_visible()


async def test_a_link_with_absolute_times_keeps_its_meaning(scene):
    scene.db.add()
    worker = scene.db.worker(lease=36_000)
    worker.succeed(*worker.claim())
    finished = scene.clock.now()
    scene.clock.advance(60)
    await scene.open("/jobs?state=succeeded&since=15m")
    await scene.follow("Link with absolute times")
    scene.clock.advance(timedelta(hours=2).total_seconds())
    scene.db.add()
    worker.succeed(*worker.claim())
    await scene.page.reload()
    await expect(scene.rows.locator("time")).to_have_text(["2h 1m ago"])
    await scene.page.get_by_role("button", name="Show absolute times").click()
    await expect(scene.rows.locator("time")).to_have_text([f"{finished:%Y-%m-%d %H:%M:%S} UTC"])


async def test_long_errors_are_whole_and_long_names_leave_the_buttons_in_view(scene):
    name, error = "very_long_name" * 12, "x" * 3000 + " the end"
    scene.db.store.insert_sync([new_job(name, queue=name, group_key=name)])
    worker = scene.db.worker({name: {}})
    [job] = worker.claim()
    worker.settle(job, "failed", failure=Failure(name, error, f'File "{name}"\n{error}'))
    for path in ["/", "/activity", "/jobs", "/failures", f"/jobs/{job.id}"]:
        await scene.open(path)
        assert await scene.fits(), path
    await expect(scene.page.locator("#error")).to_have_text(f"{name}: {error}")
    traceback = scene.page.locator(".timeline pre")
    assert await traceback.evaluate("e => e.scrollWidth === e.clientWidth")


async def test_a_large_batch_shows_what_failed_and_what_follows(site, app, sample):
    async with app.batch() as batch:
        shipments = await app.jobs.ship.enqueue_many(map(sample.Order, range(120)), batch=batch)
        letter = await app.jobs.send_letter.enqueue(sample.Letter("hi"), batch=batch)
        await app.jobs.tidy.enqueue(batch=batch, after=[*shipments, letter])
    follower = await app.jobs.tidy.enqueue(after=batch)
    async with app.batch() as other:
        await app.jobs.tidy.enqueue(batch=other)
    await app.worker().drain()

    await site.open("/batches")
    await site.page.locator("select[name=name]").select_option("send-letter")
    await site.button("Filter").click()
    await expect(site.rows).to_have_count(1)
    await site.follow("send-letter, ship, tidy")
    nodes = site.page.locator("#graph a")
    await expect(nodes.locator("text")).to_have_text(
        [
            *("ship", "120 succeeded", "send-letter", "failed", "tidy", "skipped"),
            *("This batch", "failed", "tidy", "skipped"),
        ]
    )
    await expect(site.page.locator("#graph path")).to_have_count(4)
    await nodes.last.click()
    await expect(site.page).to_have_url(f"{site.base}/jobs/{follower.id}")
    await site.follow(f"Batch {batch.id}")


async def test_triggers_show_clock_times_exclusions_and_lateness(site, app, monkeypatch):
    monkeypatch.setattr(views, "TRIGGERS_REACH", 1)
    calendar = Exclude(weekdays=["sat"], dates=[date(2040, 12, 24)])
    await app.jobs.tidy.add_trigger("mornings", Cron("30 9 * * *", "Asia/Tokyo"), calendar=calendar)
    await app.jobs.tidy.add_trigger("late" * 40, Every("1h"))
    await app.admin.store.run(single, LONG_AGO(name="late" * 40))
    await site.open("/")
    await site.follow("tidy", site.page.locator("#alarms"))
    await expect(site.rows).to_contain_text([re.compile("late.*overdue", re.DOTALL)])
    assert await site.fits()

    await site.page.set_viewport_size(PHONE)
    await site.open("/triggers?text=TOKYO&limit=1")
    await expect(site.rows).to_contain_text(["except Saturdays, 2040-12-24"])
    await expect(site.rows.locator("[data-label=Next] time")).to_contain_text(["09:30 JST"] * 3)
    assert await site.fits()
