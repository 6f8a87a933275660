"""Every page and action of the dashboard, in a real Chromium."""

import asyncio
import re

import pytest
from playwright.async_api import expect
from starlette.responses import PlainTextResponse

from handloom import Every, JobData, JobNotFoundError
from handloom.dashboard.standalone import Standalone
from tests.operations.browser.site import Site, serving, states

pytestmark = pytest.mark.asyncio(loop_scope="session")

MARKUP = '"><img src=x onerror=alert(1)></pre><script>alert(2)</script>{{7*7}}'


async def test_the_token_reaches_neither_the_history_nor_another_port(context, app, failed):
    overheard = []

    async def neighbour(scope, receive, send):
        overheard.append(scope["headers"])
        await PlainTextResponse("Hello")(scope, receive, send)

    dashboard = Standalone(app.admin)
    async with (
        serving(dashboard) as ours,
        serving(neighbour) as theirs,
        await context.new_page() as page,
    ):
        site = Site(page, ours.url)
        await site.open(f"/jobs/{failed[0]}?token={dashboard.token}")
        assert dashboard.token not in page.url
        await page.reload()
        await site.press("Retry", says="1 job retried.")
        await site.follow("Failures")
        await expect(site.rows).to_have_count(2)

        prefix = page.url.split("/")[3]
        async with page.expect_navigation():
            await page.evaluate("url => { location.href = url }", theirs.url)
    assert overheard
    assert dashboard.token not in str(overheard) and prefix not in str(overheard)


async def test_from_the_overview_to_a_traceback_and_a_mended_job(site, app, sample, failed):
    await site.open("/")
    await site.follow("failed 3")
    await expect(site.rows).to_have_count(3)
    await site.follow("send-letter", site.rows.filter(has_text="cannot send one"))

    await expect(site.page.locator("#payload")).to_contain_text('"text": "one"')
    first, last = await site.page.locator("#attempts pre").all()
    await expect(last).to_contain_text("raise ConnectionError")
    await expect(first).to_be_hidden()
    await site.page.locator("summary").first.click()

    sample.outages.clear()
    await site.press("Retry", says="1 job retried.")
    await app.worker().drain()
    await expect(site.page.locator("h1")).to_contain_text("succeeded")
    await expect(first).to_be_visible()


async def test_the_overview_shows_charts_queues_workers_and_stranded_jobs(site, app, failed):
    await app.jobs.tidy.enqueue()
    await app.worker().drain()
    await app.jobs.tidy.enqueue()
    worker = app.worker(queues=["mail"], concurrency=7)
    running = asyncio.create_task(worker.run())
    await site.open("/")
    await expect(site.page.locator("#workers")).to_contain_text("7 slots")
    await expect(site.page.locator("#stranded")).to_contain_text("1 tidy on default")
    await expect(site.page.locator("#queue-default [data-label=Due]")).to_have_text("1")
    worker.stop()
    await running

    await site.follow("24h")
    for chart, legend, bar in [
        ("Throughput", "1 succeeded", "succeeded"),
        ("Failures", "3 failed 3 retried", "failed"),
    ]:
        region = site.page.get_by_role("region", name=chart)
        await expect(region).to_contain_text(legend)
        await expect(region.locator(f"rect.is-{bar}").first).to_be_visible()

    mail = site.page.locator("#queue-mail")
    await site.press("Pause", mail, confirm=True, says="Paused the queue mail.")
    assert [queue.paused for queue in await app.admin.queues.list()] == [False, True]
    await site.press("Resume", mail, says="Resumed the queue mail.")
    assert [queue.paused for queue in await app.admin.queues.list()] == [False, False]


async def test_jobs_are_filtered_searched_and_paged(site, app, sample, failed):
    await app.jobs.ship.enqueue_many([sample.Order(9000 + n) for n in range(60)])
    await site.open("/jobs")
    await expect(site.rows).to_have_count(50)
    await site.follow("Next page")
    await expect(site.rows).to_have_count(13)

    await site.page.locator("select[name=name]").select_option("ship")
    await site.page.get_by_label("Text", exact=True).fill("905")
    await site.page.get_by_role("button", name="Filter").click()
    await expect(site.rows).to_have_count(10)
    await site.follow("failed")
    await expect(site.main).to_contain_text("No jobs match")
    await site.follow("Clear")
    await expect(site.rows).to_have_count(3)

    for text, link, rows in [
        ("mail", "Jobs in the queue mail", 3),
        ("two", "Jobs in the group two", 1),
    ]:
        await site.search(text)
        await site.follow(link)
        await expect(site.rows).to_have_count(rows)
    await site.search(f" {failed[2]} ")
    await expect(site.main).to_contain_text("ValueError: bad address")


async def test_one_job_is_run_now_cancelled_and_deleted(site, app):
    job = await app.jobs.tidy.enqueue(delay="1h", data=JobData(depth=2))
    await site.open("/jobs")
    await site.press("Run now", says="1 job made due.")
    assert await states(app.admin) == ["pending"]

    await site.follow("tidy")
    await expect(site.page.locator("#data")).to_contain_text('"depth": 2')
    await site.main.get_by_role("button", name="Cancel").click()
    await site.click(site.button("Go back", site.dialog))
    await site.press("Cancel", confirm=True, says="1 job cancelled.")
    assert await states(app.admin) == ["cancelled"]

    await site.main.get_by_role("button", name="Delete").click()
    await site.click(site.button("Delete", site.dialog))
    await expect(site.main).to_contain_text("No jobs yet")
    with pytest.raises(JobNotFoundError):
        await app.admin.get(job.id)
    await site.open(f"/jobs/{job.id}")
    await expect(site.main).to_contain_text("There is no job")


async def test_bulk_actions_ask_first_and_keep_to_the_filters(site, app, sample):
    for group in "aab":
        await app.jobs.ship.enqueue(sample.Order(1), group=group, delay="1h")
    await site.open("/jobs?state=scheduled&group=a")
    await site.main.get_by_role("button", name="Cancel all").click()
    await expect(site.dialog).to_be_visible()
    await site.page.keyboard.press("Escape")
    for state, label, said, left in [
        ("scheduled", "Run all now", "made due", ["pending"] * 2),
        ("pending", "Cancel all", "cancelled", ["cancelled"] * 2),
        ("cancelled", "Retry all", "retried", ["pending"] * 2),
        ("pending", "Cancel all", "cancelled", ["cancelled"] * 2),
        ("cancelled", "Delete all", "deleted", []),
    ]:
        await site.follow(state)
        await site.press(label, confirm=True, says=f"2 jobs {said}.")
        assert await states(app.admin) == [*left, "scheduled"]


async def test_failures_are_grouped_and_retried_by_error(site, app, failed):
    await site.open("/failures")
    await expect(site.rows).to_have_count(2)
    outage = site.rows.filter(has_text="ConnectionError")
    await site.follow("List", outage)
    await expect(site.rows).to_contain_text(["cannot send"] * 2)
    await site.follow("Failures")
    await site.press("Retry all", outage, confirm=True, says="2 jobs retried.")
    await expect(site.rows).to_contain_text(["bad address"])
    assert await states(app.admin) == ["pending", "pending", "failed"]


async def test_a_trigger_is_paused_resumed_and_run(site, app):
    await app.jobs.tidy.add_trigger("a&b=c/d", Every("1h"))
    await site.open("/triggers")
    await expect(site.rows.locator("[data-label=Next] time")).to_have_count(3)
    await site.press("Pause", says="Paused tidy a&b=c/d.")
    assert (await app.admin.triggers.get("tidy", "a&b=c/d")).paused
    await site.press("Resume", says="Resumed")
    await expect(site.rows).to_contain_text(["active"])
    await site.press("Run now", says="Fired")
    await site.follow("pending", site.rows)
    await expect(site.page.locator("main dl")).to_contain_text("a&b=c/d")


async def test_a_batch_is_drawn_retried_and_cancelled(site, app, sample):
    async with app.batch() as batch:
        ship = await app.jobs.ship.enqueue(sample.Order(1), batch=batch)
        letter = await app.jobs.send_letter.enqueue(sample.Letter("hi"), batch=batch, after=ship)
        await app.jobs.tidy.enqueue(batch=batch, after=[ship, letter])
    await app.worker().drain()
    await site.open("/batches")
    await expect(site.rows).to_contain_text([re.compile(r"failed.*3 of 3", re.DOTALL)])
    await site.follow("send-letter, ship, tidy")

    nodes = site.page.locator("#graph a")
    await expect(nodes.locator(".state")).to_have_text(["succeeded", "failed", "skipped"])
    await expect(site.page.locator("#graph path")).to_have_count(3)
    lefts = [(await node.bounding_box())["x"] for node in await nodes.all()]
    assert lefts[0] < lefts[1] < lefts[2]

    await site.press("Retry failed", confirm=True, says="1 job retried.")
    await expect(nodes.locator(".state")).to_have_text(["succeeded", "pending", "waiting"])
    await expect(site.page.locator("#progress")).to_contain_text("1 of 3 jobs settled")
    await site.press("Cancel batch", confirm=True, says="2 jobs cancelled.")
    await expect(site.page.locator("h1")).to_contain_text("cancelled")
    await nodes.nth(1).click()
    await expect(site.page).to_have_url(f"{site.base}/jobs/{letter.id}")


async def test_a_page_updates_live_and_keeps_what_is_being_typed(site, app):
    await site.page.clock.install()
    await site.open("/jobs")
    field = site.page.get_by_label("Text", exact=True)
    await field.fill("half a wo")
    await app.jobs.tidy.enqueue()
    await site.page.clock.fast_forward(2000)
    await expect(site.rows).to_have_count(1)
    await expect(field).to_have_value("half a wo")
    await expect(field).to_be_focused()

    await site.page.route("**/jobs", lambda route: route.abort())
    await site.page.clock.fast_forward(2000)
    await expect(site.page.locator("#live")).to_contain_text("Offline")
    await expect(site.rows).to_have_count(1)


async def test_it_works_by_keyboard_alone(site, app, failed):
    keyboard = site.page.keyboard
    await site.open("/")
    await keyboard.press("Tab")
    await expect(site.page.get_by_role("link", name="Skip to content")).to_be_focused()
    await keyboard.press("?")
    await expect(site.page.get_by_role("dialog")).to_contain_text("Next or previous row")
    await keyboard.press("Escape")
    async with site.page.expect_navigation(url="**/jobs"):
        await keyboard.type("gj")
    await keyboard.type("pjjjk")
    await expect(site.page.locator("#live")).to_contain_text("Paused")
    await keyboard.press("Tab")
    await keyboard.press("Enter")
    await expect(site.page.get_by_role("status")).to_have_text("1 job retried.")
    assert await states(app.admin) == ["failed", "pending", "failed"]
    await expect(site.rows.nth(1).get_by_role("link")).to_be_focused()
    await keyboard.press("/")
    await expect(site.page.get_by_role("searchbox")).to_be_focused()


async def test_the_theme_follows_the_system_until_one_is_chosen(site):
    async def is_dark():
        colour = await site.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour))) < 64

    await site.open("/")
    assert not await is_dark()
    await site.page.emulate_media(color_scheme="dark")
    assert await is_dark()
    await site.page.get_by_role("button", name="Switch theme").click()
    await site.page.reload()
    assert not await is_dark()


async def test_stored_markup_stays_text_and_every_page_fits_a_small_screen(site, app, sample):
    async with app.scope() as scope, scope.batch() as batch:
        scope.get(sample.Tenant).id = MARKUP
        options = {"group": MARKUP, "instance": MARKUP, "data": JobData({MARKUP: MARKUP})}
        job = await scope.jobs.send_letter.enqueue(sample.Letter(MARKUP), batch=batch, **options)
    await app.worker().drain()
    await app.jobs.tidy.add_trigger(MARKUP, Every("1h"))
    await app.admin.queues.pause(MARKUP)

    showing = ["/", "/jobs", f"/jobs/{job.id}", "/failures", "/triggers", "/jobs?since=<script>"]
    for path in [*showing, "/activity", "/batches", f"/batches/{batch.id}"]:
        await site.open(path)
        await expect(site.main.locator("img, script")).to_have_count(0)
        if path in showing:
            await expect(site.main).to_contain_text("<script>")
        for width in (900, 360):
            await site.page.set_viewport_size({"width": width, "height": 740})
            assert await site.fits(), (path, width)
