"""The ways in: behind a reverse proxy, and by a link that was saved before a restart."""

import asyncio
import re
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest
from playwright.async_api import expect

from handloom.dashboard.standalone import Standalone
from tests.operations.browser.site import Site, serving, states
from tests.support.ports import free_port
from tests.support.processes import find_program

pytestmark = pytest.mark.asyncio(loop_scope="session")

MANUAL = Path(__file__).parents[3] / "docs/dashboard.md"
NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate cert.pem; ssl_certificate_key key.pem;
        {location}
    }}
}}
"""


def example(language):
    [code] = re.findall(rf"```{language}\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    return code


@asynccontextmanager
async def nginx(folder, location):
    port, program = free_port(), find_program("nginx", "nginx")
    certify = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
    openssl = find_program("openssl", "openssl")
    subprocess.run([openssl, *certify.split()], cwd=folder, check=True, capture_output=True)
    (folder / "nginx.conf").write_text(NGINX.format(port=port, location=location))
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as server:
        try:
            while not (folder / "nginx.pid").exists():
                assert server.poll() is None
                await asyncio.sleep(0.01)
            yield f"https://127.0.0.1:{port}"
        finally:
            server.terminate()


async def test_the_manuals_example_works_behind_nginx_with_a_prefix_and_tls(
    context, project, app, failed, sqlite_url, tmp_path, monkeypatch
):
    monkeypatch.setenv("HANDLOOM_STORE", sqlite_url)
    monkeypatch.setenv("DASHBOARD_PASSWORD", "open sesame")
    names = {}
    exec(example("python").replace("shop.", f"{project.package}."), names)
    credentials = {"username": "ops", "password": "open sesame"}
    async with (
        names["app"],
        serving(names["api"], root_path="/internal") as upstream,
        nginx(tmp_path, example("nginx").replace("http://127.0.0.1:8000", upstream.url)) as proxy,
        await context.browser.new_context(
            ignore_https_errors=True, http_credentials=credentials
        ) as staff,
    ):
        base = f"{proxy}/internal/ops/jobs"
        async with httpx.AsyncClient(verify=False, timeout=60) as client:
            for auth in (None, ("ops", "wrong")):
                refusal = await client.get(f"{base}/api/jobs", auth=auth)
                assert (refusal.status_code, refusal.headers["WWW-Authenticate"]) == (401, "Basic")

        site, requests = Site(await staff.new_page(), base), []
        site.page.on("request", lambda request: requests.append(request.url))
        await site.open("")
        await site.search("cannot send")
        await site.follow("failed")
        await site.press("Retry all", confirm=True, says="2 jobs retried.")
        await expect(site.main).to_contain_text("No jobs match")
    assert await states(app.admin) == ["pending", "pending", "failed"]
    assert [url for url in requests if not url.startswith(base)] == []


async def test_a_saved_link_works_after_a_restart_and_a_new_sign_in(context, app, failed):
    before, after, port = Standalone(app.admin), Standalone(app.admin), free_port()
    async with await context.new_page() as page, await context.new_page() as other:
        async with serving(before, port) as server:
            site = Site(page, server.url)
            await site.open(f"/jobs?group=two&token={before.token}")
            saved = page.url
        async with serving(after, port):
            await page.goto(saved)
            await expect(page.locator("h1")).to_have_text("Sign in")
            await other.goto(f"{server.url}/?token={after.token}")
            await expect(site.rows).to_contain_text(["cannot send two"])
            assert page.url != saved
            await other.goto(saved)
            await expect(other.locator("main tbody tr")).to_have_count(1)
