"""Back and double clicks in Firefox, which restores forms and counts clicks in its own way.

Playwright cannot drive Debian's build, so this uses Mozilla's own Marionette.
"""

import asyncio

from marionette_driver import By, Wait
from marionette_driver.marionette import Marionette

from handloom import Every
from handloom.dashboard import Dashboard
from tests.operations.browser.site import serving, states
from tests.support.ports import free_port
from tests.support.processes import find_program

PAGE_STATE = """
    const one = (selector) => document.querySelector(selector);
    return {
        rows: document.querySelectorAll("main tbody tr").length,
        group: one("[name=group]")?.value,
        question: one("#confirm[open] p")?.textContent,
        text: document.readyState === "complete" ? one("main").innerText : "",
    };
"""

# However long a busy machine takes over the second click, the page finds it one pause later.
TIME_CLICKS = """
    const [pause] = arguments;
    let clicks = 0;
    window.addEventListener("click", () => clicks++, true);
    const timeStamp = { configurable: true, get: () => clicks * pause };
    Object.defineProperty(window.Event.prototype, "timeStamp", timeStamp);
"""


def use_dashboard(firefox, base):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def wait_for(condition):
        Wait(firefox, timeout=30).until(lambda _: condition(firefox.execute_script(PAGE_STATE)))

    def double_click(selector, pause):
        firefox.execute_script(TIME_CLICKS, [pause], sandbox=None)
        mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(0, 0, origin=find(selector)).click().pause(pause).click().perform()

    firefox.navigate(f"{base}/jobs?state=failed")
    find("[name=group]").send_keys("one")
    find(".filters button").click()
    wait_for(lambda page: page["rows"] == 1)
    firefox.go_back()
    wait_for(lambda page: (page["rows"], page["group"]) == (3, ""))
    double_click("[data-post*='/jobs/delete']", 0)
    question = "Delete 3 failed jobs of every name, queue and time?"
    wait_for(lambda page: page.get("question") == question)
    find("#confirm [value=no]").click()

    double_click("tbody [data-post]", 200)
    wait_for(lambda page: page["rows"] == 2)
    firefox.navigate(f"{base}/triggers")
    double_click("[data-post*='/run']", 200)
    wait_for(lambda page: "pending" in page["text"])
    double_click("[data-post*='/pause']", 200)
    wait_for(lambda page: "Resume" in page["text"])


async def test_back_and_double_clicks_do_what_the_user_saw(app, failed, tmp_path):
    program = find_program("firefox-esr", "firefox-esr")

    def visit(base):
        options = {"headless": True, "port": free_port(), "workspace": str(tmp_path)}
        firefox = Marionette(bin=program, gecko_log=str(tmp_path / "log"), **options)
        try:
            firefox.start_session()
            use_dashboard(firefox, base)
        finally:
            firefox.cleanup()

    await app.jobs.tidy.add_trigger("hourly", Every("1h"))
    async with serving(Dashboard(app, authorize=lambda request: True)) as server:
        await asyncio.to_thread(visit, server.url)
    assert await states(app.admin) == ["failed", "failed", "pending", "pending"]
    assert (await app.admin.triggers.get("tidy", "hourly")).paused
