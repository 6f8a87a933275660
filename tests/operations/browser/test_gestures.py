"""An action does what the user saw, once, and says what came of it."""

import re
from datetime import timedelta

import pytest
from playwright.async_api import expect

from handloom import Every
from handloom.stores.records import Failure
from tests.operations.browser.site import states

pytestmark = pytest.mark.asyncio(loop_scope="session")


def fail_new(db, count, **options):
    ids = db.add_many(count, **options)
    ended = "state = 'failed', finished_at = :now, error_type = 'OSError', error = 'OSError: no'"
    db.query(f"UPDATE handloom_jobs SET {ended} WHERE id @in(:ids)", ids=ids)
    return ids


async def test_after_back_the_form_shows_the_filters_that_apply(site, app, failed):
    await site.open("/jobs?state=failed")
    group, name = site.page.locator("input[name=group]"), site.page.locator("select[name=name]")
    await group.fill("one")
    await name.select_option("send-letter")
    await site.button("Filter").click()
    await expect(site.rows).to_have_count(1)
    await site.page.evaluate("history.back()")
    await expect(site.rows).to_have_count(3)
    await expect(group).to_have_value("")
    await expect(name).to_have_value("")
    question = "Delete 3 failed jobs of every name, queue and time?"
    await site.press("Delete all", confirm=question, says="3 jobs deleted.")


async def test_a_double_click_is_one_action(site, app, failed):
    async def click_twice(label, then):
        """The second click comes only once something else is under the pointer."""
        await site.click(site.button(label).first)
        await then()
        await site.page.mouse.down(click_count=2)
        await site.page.mouse.up(click_count=2)

    posts = []
    site.page.on("request", lambda request: request.method == "POST" and posts.append(request))
    await app.jobs.tidy.add_trigger("hourly", Every("1h"))
    await site.open("/jobs?state=failed")
    await click_twice("Retry", lambda: expect(site.rows).to_have_count(2))
    await site.open("/triggers")
    await click_twice("Run now", lambda: expect(site.rows).to_contain_text(["pending"]))
    await click_twice("Pause", lambda: expect(site.button("Resume")).to_be_visible())
    await site.open("/")
    assert len(posts) == 3
    assert await states(app.admin) == ["failed", "failed", "pending", "pending"]
    assert (await app.admin.triggers.get("tidy", "hourly")).paused


async def test_a_bulk_action_names_its_jobs_and_changes_no_others(scene):
    counted = fail_new(scene.db, 600, group_key="acme")
    other = fail_new(scene.db, 1, group_key="other")
    await scene.open("/jobs?state=failed&group=acme&since=1h")
    await scene.button("Delete all").click()
    since = f"{scene.clock.now() - timedelta(hours=1):%Y-%m-%d %H:%M:%S} UTC"
    await expect(scene.question).to_have_text(
        f"Delete 600 failed jobs in the group acme, finished since {since}?"
    )
    later = fail_new(scene.db, 1, group_key="acme")
    await scene.admin.retry(counted[0])
    await scene.admin.cancel(counted[0])
    await scene.click(scene.button("Delete all", scene.dialog))
    await expect(scene.toast).to_have_text("599 jobs deleted. 1 job left unchanged.")
    assert await scene.admin.ids(oldest_first=True) == [counted[0], *other, *later]


async def test_trying_again_after_a_lost_reply_does_nothing_twice(site, app, failed):
    async def lose_reply(route):
        await route.fetch()
        await route.abort()

    await app.jobs.tidy.add_trigger("hourly", Every("1h"))
    for path, label, confirm, said in [
        ("/triggers", "Run now", False, "Fired tidy hourly."),
        ("/jobs?state=failed&group=one", "Retry", False, "1 job retried."),
        ("/jobs?state=failed&group=two", "Retry all", True, "1 job retried."),
    ]:
        await site.open(path)
        await site.page.route(re.compile("/api/(jobs|triggers)/"), lose_reply, times=1)
        await site.press(label, confirm=confirm, says="may or may not have been done")
        await app.worker().drain()
        before = await app.admin.list()
        await site.page.reload()
        await site.press(label, confirm=confirm, says=said)
        assert await app.admin.list() == before


async def test_a_running_job_is_said_to_be_stopping(scene):
    scene.db.add()
    worker = scene.db.worker()
    [job] = worker.claim()
    await scene.open("/jobs")
    await scene.press("Cancel", confirm=True, says="1 job told to stop, and still running.")
    await expect(scene.rows).to_contain_text(["stopping"])

    worker.settle(job, "cancelled", failure=Failure(None, "stopped"))
    await scene.open(f"/jobs/{job.id}")
    await scene.press("Retry", says="1 job retried.")
    await expect(scene.page.locator(".timeline b")).to_have_text(
        ["Enqueued", "Attempt 1", "Retried by an operator", "Due"]
    )


async def test_a_skipped_job_leads_to_its_parent_and_a_batch_knows_what_is_deleted(
    site, app, sample
):
    async with app.batch() as batch:
        letter = await app.jobs.send_letter.enqueue(sample.Letter("hi"), batch=batch)
        child = await app.jobs.tidy.enqueue(batch=batch, after=letter)
    await app.worker().drain()
    await site.open(f"/jobs/{child.id}")
    await site.press("Retry", says=f"stays skipped: its parent, send-letter {letter.id}, is failed")
    await site.follow(f"send-letter {letter.id}")
    await site.button("Delete").click()
    await site.click(site.button("Delete", site.dialog))
    await expect(site.page).to_have_url(f"{site.base}/jobs")

    await site.open(f"/batches/{batch.id}")
    await expect(site.page.locator(".legend")).to_have_text("1 skipped 1 deleted (failed)")
    await expect(site.page.locator("#graph a")).to_contain_text(["Deleted job", "tidy"])
    await expect(site.button("Retry failed")).to_have_count(0)
    await site.follow("Batches")
    await expect(site.rows.locator("[data-label=Failed]")).to_have_text("0 (1 deleted)")
