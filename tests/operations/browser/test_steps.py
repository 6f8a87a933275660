"""A run's steps, its progress and what it waits for, on each store and at each width."""

import pytest
from playwright.async_api import expect

from handloom import StepFailed, current_execution
from tests.operations.browser.site import DESKTOP, PHONE, visiting
from tests.steps.conftest import FILES, Stage

pytestmark = pytest.mark.asyncio(loop_scope="session")


@pytest.fixture(scope="module")
def stepping(make_project):
    return make_project(FILES).generate()


async def test_a_run_is_followed_and_restarted(context, stepping, store_url):
    async def body(steps, approvals, _):
        for number in range(52):
            await steps.double(number)
        current_execution().progress(1300, 5200, "reading <b>orders</b> " + "x" * 200)
        await steps.sleep("1h")
        await approvals.receive(timeout="3d")
        await steps.inside()

    stage = Stage(stepping, store_url)
    stage.script.before_return = lambda: 1 / 0
    async with stage.harness, visiting(context, stage.app) as site:
        page, steps = site.page, site.page.locator("#steps")
        await page.set_viewport_size(DESKTOP if store_url.startswith("sqlite") else PHONE)
        await stage.start(body)
        await stage.advance("1h")
        await site.open(f"/jobs/{stage.handle.id}")
        await expect(page.locator("#waiting-for")).to_contain_text("a message: Approval")
        await expect(page.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "25.0")
        await expect(page.locator("#progress")).to_contain_text("1,300 of 5,200 reading <b>orders")
        await expect(steps).to_contain_text("5 to 54 of 54")
        await expect(site.rows.last).to_contain_text("Times out in 3d")
        await expect(site.button("Restart")).to_have_count(0)
        assert await site.fits()

        await stage.approve("ada " * 1000)
        await stage.advance(0, expect=StepFailed)
        await site.follow("First")
        await expect(site.rows.first).to_contain_text("1 double")
        await site.follow("Last failure")
        await site.click(site.rows.first.locator("summary"))
        await expect(site.rows.first.locator("pre")).to_contain_text("ZeroDivisionError")
        await site.open(f"/jobs/{stage.handle.id}?limit=4")
        for summary in await steps.locator("summary").all():
            await summary.click()
        assert await site.fits()

        question = (
            "Restart this job from the beginning? "
            "Finished steps run again, and the messages that were received are forgotten."
        )
        await site.press("Restart", confirm=question, says="1 job restarted.")
        await expect(page.locator("#steps, #progress")).to_have_count(0)
        await stage.advance(0)
        assert stage.ran == [*range(52)] * 2


async def test_the_list_of_running_jobs_shows_their_progress(scene):
    reports = [
        '[1,8,"' + "long " * 90 + '"]',
        '[12.5,null,"no total"]',
        "[0,0,null]",
        "[9,3,null]",
    ]
    for job_id, report in zip(scene.db.add_many(len(reports)), reports, strict=True):
        running = "UPDATE handloom_jobs SET state = 'running', progress = :report WHERE id = :id"
        scene.db.query(running, report=report, id=job_id)
    await scene.open("/jobs?state=running")
    shown = scene.page.locator(".job-progress")
    await expect(shown).to_contain_text(["100% 9 of 3", "0 of 0", "12.5 no total", "12.5% 1 of 8"])
    await expect(scene.page.get_by_role("progressbar")).to_have_count(2)
    assert await scene.fits()
