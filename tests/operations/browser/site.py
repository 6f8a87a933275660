"""A dashboard on loopback, and a browser tab on it."""

import asyncio
import socket
from contextlib import asynccontextmanager

import uvicorn
from playwright.async_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from handloom.dashboard import Dashboard

DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 740}

expect.set_options(timeout=30_000)


class Site:
    """A browser tab on a dashboard that is mounted under a prefix."""

    def __init__(self, page, base):
        self.page = page
        self.base = base
        self.main = page.locator("main")
        self.rows = page.locator("main tbody tr")
        self.toast = page.locator("#toast")
        self.dialog = page.locator("#confirm[open]")
        self.question = self.dialog.locator("p")
        self.badge = page.locator("#live")

    async def open(self, path):
        await self.page.goto(self.base + path)

    async def follow(self, name, within=None):
        async with self.page.expect_navigation():
            await (within or self.page).get_by_role("link", name=name, exact=True).first.click()

    async def press(self, label, within=None, *, confirm=False, says):
        """`confirm` is true if the button asks first, or else the question that it should ask."""
        await self.click(self.button(label, within))
        if confirm:
            if confirm is not True:
                await expect(self.question).to_have_text(confirm)
            await self.click(self.button(label, self.dialog))
        await expect(self.toast).to_contain_text(says)

    def button(self, label, within=None):
        return (within or self.main).get_by_role("button", name=label, exact=True)

    async def click(self, target):
        """Come from elsewhere, since two quick clicks in one place count as one."""
        await self.page.mouse.move(0, 0)
        await target.click()

    async def fits(self):
        """Whether neither the page nor a card in it has to be scrolled sideways."""
        overflow = "e => e.map(each => each.scrollWidth - each.clientWidth)"
        return set(await self.page.locator("html, .card").evaluate_all(overflow)) == {0}

    async def search(self, text):
        async with self.page.expect_navigation():
            await self.page.get_by_role("searchbox").fill(text)
            await self.page.keyboard.press("Enter")


@asynccontextmanager
async def serving(asgi_app, port=0, **options):
    config = uvicorn.Config(asgi_app, log_config=None, ws="none", lifespan="off", **options)
    server = uvicorn.Server(config)
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield server
    finally:
        server.should_exit = True
        await task


@asynccontextmanager
async def visiting(context, app, authorize=lambda request: True):
    """Fails the test on a script error, a breach of the policy, an alert or a foreign request."""
    page, faults, requests = await context.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
    page.on("request", lambda request: requests.append(request.url))
    dashboard = Dashboard(app, authorize=authorize)
    async with serving(Starlette(routes=[Mount("/ops", dashboard)])) as server, page:
        site = Site(page, f"{server.url}/ops")
        yield site
    assert faults == []
    assert [url for url in requests if not url.startswith(f"{site.base}/")] == []


async def states(admin):
    return [job.state for job in await admin.list(oldest_first=True)]
