"""The dashboard over HTTP: who gets in, and what the JSON API answers."""

import re
import signal
import socket
from decimal import Decimal

import httpx
import pytest
from fastapi import FastAPI

from handloom import ConfigError, Every, JobData
from handloom.dashboard import Dashboard

CHANGE = {"X-Handloom-Action": "1"}
PAGES = [
    "/",
    "/activity",
    "/jobs",
    "/jobs/{job}",
    "/failures",
    "/triggers",
    "/batches",
    "/batches/{batch}",
]
READS = [*PAGES, "/api/overview", *(f"/api{page}" for page in PAGES[1:]), "/search?q={job}"]
READS += ["/api/selection/retry?state=failed", "/api/batches/{batch}/selection"]
CHANGES = [
    *(f"/api/jobs/{{job}}/{action}" for action in ("retry", "run", "cancel", "delete")),
    *(f"/api/jobs/{action}?name=send-letter" for action in ("retry", "run", "cancel", "delete")),
    *(f"/api/queues/{action}?name=mail" for action in ("pause", "resume")),
    *(f"/api/triggers/{action}?job=tidy&name=hourly" for action in ("pause", "resume", "run")),
    "/api/batches/{batch}/cancel",
]


@pytest.fixture
def ids(app, sample, drain):
    job = app.jobs.send_letter.enqueue_sync(sample.Letter("hello"), group="acme")
    drain()
    app.jobs.tidy.add_trigger_sync("hourly", Every("1h"))
    with app.batch() as batch:
        app.jobs.tidy.enqueue_sync(batch=batch)
    return {"job": job.id, "batch": batch.id}


def client_for(app, *, authorize=lambda request: True, **options):
    site = FastAPI()
    site.mount("/ops/jobs", Dashboard(app, authorize=authorize, **options))
    return httpx.AsyncClient(transport=httpx.ASGITransport(site), base_url="http://site/ops/jobs")


async def everything(app):
    admin = app.admin
    return await admin.list(), await admin.queues.list(), await admin.triggers.list()


def test_mounting_needs_an_authorization_callback(app):
    with pytest.raises(TypeError, match="authorize"):
        Dashboard(app)
    with pytest.raises(ConfigError, match="authorize"):
        Dashboard(app, authorize=None)


async def refuse_later(request):
    return False


@pytest.mark.parametrize(
    "authorize", [lambda _: False, lambda _: None, lambda _: "denied", refuse_later]
)
async def test_no_route_gives_or_changes_anything_unless_authorized(app, ids, authorize):
    before, client = await everything(app), client_for(app, authorize=authorize)
    responses = [await client.get(path.format(**ids)) for path in [*READS, "/nowhere"]]
    responses += [await client.post(path.format(**ids), headers=CHANGE) for path in CHANGES]
    assert {(each.status_code, each.text) for each in responses} == {
        (403, "You are not authorized to use this dashboard.")
    }
    assert await everything(app) == before


async def test_the_callback_sees_the_request_and_may_be_async(app):
    async def is_staff(request):
        return request.cookies.get("role") == "staff"

    client = client_for(app, authorize=is_staff)
    assert (await client.get("/")).status_code == 403
    assert (await client.get("/", headers={"Cookie": "role=staff"})).status_code == 200


async def test_a_change_needs_post_our_header_and_our_own_origin(app, ids):
    before, client = await everything(app), client_for(app)
    for path in (each.format(**ids) for each in CHANGES):
        assert (await client.get(path, headers=CHANGE)).status_code in (404, 405)
        for headers in (
            {},
            {"Authorization": "Basic YTpi"},
            {**CHANGE, "Origin": "http://elsewhere"},
            {**CHANGE, "Origin": "null"},
            {**CHANGE, "Sec-Fetch-Site": "same-site"},
        ):
            assert (await client.post(path, headers=headers)).status_code == 403
    assert await everything(app) == before
    allowed = await client.post(
        CHANGES[0].format(**ids), headers={**CHANGE, "Origin": "http://site"}
    )
    assert (allowed.json()["message"], allowed.json()["changed"]) == ("1 job retried.", 1)


async def test_read_only_offers_and_accepts_no_change(app, ids):
    before, client = await everything(app), client_for(app, read_only=True)
    for path in PAGES:
        assert "data-post" not in (await client.get(path.format(**ids))).raise_for_status().text
    for path in CHANGES:
        response = await client.post(path.format(**ids), headers=CHANGE)
        assert (response.status_code, "read-only" in response.text) == (403, True)
    assert await everything(app) == before


async def test_every_response_has_a_strict_policy_and_every_link_keeps_the_prefix(app, ids):
    client = client_for(app)
    for path in [*READS, "/nowhere", "/static/dashboard.js"]:
        response = await client.get(path.format(**ids))
        policy = response.headers["Content-Security-Policy"]
        assert set(re.findall(r" ([^ ;]+)(?:;|$)", policy)) == {"'none'", "'self'"}
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        assert response.headers["Cache-Control"] == "no-store"
        for link in re.findall(
            r'(?:href|src|action|data-post|data-counts|data-then)="([^"]*)"', response.text
        ):
            assert link.startswith(("/ops/jobs/", "#"))


async def test_the_api_gives_what_the_pages_show(app, ids):
    client = client_for(app)

    async def get(path):
        return (await client.get(f"/api{path}".format(**ids))).raise_for_status().json()

    overview = await get("/overview")
    assert (overview["counts"]["failed"], overview["workers"]) == (1, [])
    assert [queue["name"] for queue in overview["queues"]] == ["default", "mail"]
    assert [each["name"] for each in overview["stranded"]] == ["tidy"]
    assert sum(step["retried"] for step in overview["throughput"]) == 1
    first = await get("/jobs?limit=1")
    second = await get(f"/jobs?limit=1&cursor={first['next']}")
    assert (second["jobs"][0]["id"], second["next"]) == (ids["job"], None)
    job = (await get("/jobs/{job}"))["job"]
    assert (job["payload"], len(job["attempts"])) == ({"text": "hello"}, 2)
    assert (await get("/failures"))["failures"][0]["error_type"] == "ConnectionError"
    assert len((await get("/triggers"))["triggers"][0]["upcoming"]) == 3
    assert (await get("/batches"))["batches"][0]["id"] == ids["batch"]
    assert (await get("/batches/{batch}"))["graph"]["nodes"][0]["name"] == "tidy"


async def test_data_and_context_are_shown_without_the_marks_of_storage(app, sample):
    data = JobData(fee=Decimal("1.50"), tags=["list", {"a": (1,)}], line=[sample.Line("x")])
    async with app.scope() as scope:
        scope.get(sample.Tenant).id = "acme"
        job = await scope.jobs.invoice.enqueue(sample.Order(1), data=data)
    client = client_for(app)
    shown = (await client.get(f"/api/jobs/{job.id}")).json()["job"]
    assert shown["context"] == {"tenant": "acme"}
    assert shown["data"] == {
        "fee": "1.50",
        "tags": ["list", {"a": [1]}],
        "line": [{"sku": "x", "quantity": 1}],
    }
    assert "decimal" not in (await client.get(f"/jobs/{job.id}")).text


async def test_triggers_and_batches_come_in_pages(app):
    for name in ("a", "b/c", "d"):
        await app.jobs.tidy.add_trigger(name, Every("1h"))
        async with app.batch() as batch:
            await app.jobs.tidy.enqueue(batch=batch)
    client = client_for(app)
    for kind in ("triggers", "batches"):
        whole = (await client.get(f"/api/{kind}")).json()
        first = (await client.get(f"/api/{kind}?limit=2")).json()
        rest = (await client.get(f"/api/{kind}", params={"cursor": first["next"]})).json()
        assert (first[kind] + rest[kind], len(rest[kind]), rest["next"]) == (whole[kind], 1, None)


async def test_a_bad_request_is_explained_and_changes_nothing(app, ids):
    before, client = await everything(app), client_for(app)
    for method, path, status, sentence in [
        ("GET", "/jobs/nonsense", 404, "there is no job"),
        ("GET", "/batches/nonsense", 404, "there is no batch"),
        ("GET", "/jobs?state=faild", 400, "did you mean 'failed'"),
        ("GET", "/jobs?limit=9999", 400, "from 1 to 500"),
        ("GET", "/jobs?since=then", 400, "is not a time"),
        ("GET", "/triggers?job=%00", 400, "NUL"),
        ("GET", "/overview?period=1y", 400, "period should be"),
        ("POST", "/jobs/delete", 400, "at least one filter"),
        ("POST", "/jobs/delete?state=failed&nme=tidy", 400, "did you mean 'name'"),
        ("POST", "/jobs/delete?name=tidy&name=send-letter", 400, "more than once"),
        ("POST", "/jobs/delete?state=failed&name=", 200, "0 jobs deleted"),
        ("POST", "/jobs/{job}/cancel", 409, "is failed, so it cannot be cancelled"),
        ("POST", "/jobs/{job}/explode", 404, "there is no action"),
        ("POST", "/queues/pause", 400, "name is required"),
        ("POST", "/triggers/run?job=tidy&name=daily", 404, "no trigger named"),
    ]:
        response = await client.request(method, f"/api{path}".format(**ids), headers=CHANGE)
        assert (response.status_code, sentence in response.text) == (status, True), path
    assert await everything(app) == before


async def test_a_damaged_row_is_shown_as_it_is(db, admin):
    job_id = db.add(payload="{not json", data="[" * 5000, context="[]")
    client = client_for(admin)
    assert "{not json" in (await client.get(f"/jobs/{job_id}")).text
    assert (await client.get(f"/api/jobs/{job_id}")).json()["job"]["payload"] == "{not json"


async def test_an_unreachable_store_is_a_page_that_says_so(project, tmp_path):
    (tmp_path / "file").touch()
    response = await client_for(project.App(f"sqlite:///{tmp_path}/file/jobs.db")).get("/")
    assert (response.status_code, "The store is unavailable" in response.text) == (503, True)


def test_the_command_serves_on_loopback_to_whoever_has_its_token(project, app, ids):
    command = (
        "handloom",
        "dashboard",
        "--port",
        0,
        "--read-only",
        "--store",
        app._wiring.storage.url,
    )
    with project.start(*command) as server:
        try:
            printed = server.stdout.readline()
            base, token = re.search(r"(http://127.0.0.1:\d+)/\?token=(\S{40,})", printed).groups()
            with httpx.Client(base_url=base) as client:
                for path in READS:
                    assert client.get(path.format(**ids)).status_code == 401
                assert client.get("/", params={"token": "wröng"}).status_code == 401
                bearer = {"Authorization": f"Bearer {token}"}
                assert ids["job"] in client.get("/api/jobs", headers=bearer).text
                assert "read-only" in client.post(CHANGES[0].format(**ids), headers=bearer).text

                first = client.get(f"/?token={token}")
                assert "HttpOnly" in first.headers["Set-Cookie"]
                assert ids["job"] in client.get(re.search(r'"(\S+/jobs)"', first.text)[1]).text
                assert client.get("/jobs").status_code == 401
        finally:
            server.send_signal(signal.SIGINT)
        _, errors = server.communicate()
    assert (server.returncode, errors) == (0, "")


def test_a_port_that_is_taken_gets_a_sentence(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("dashboard", "--port", taken.getsockname()[1], status=1)
    assert "choose another --port" in result.stderr


async def test_a_jobs_page_says_what_it_is_waiting_for(app, sample):
    job = await app.jobs.send_letter.enqueue(sample.Letter("hello"), expires="1h")
    await app.admin.queues.pause("mail")
    async with client_for(app) as client:
        page = (await client.get(f"/jobs/{job.id}")).text
        waits = (await client.get(f"/api/jobs/{job.id}")).json()["waiting_for"]
    assert "the paused queue" in page and "Expires" in page
    assert [wait["cause"] for wait in waits] == ["paused", "worker"]
