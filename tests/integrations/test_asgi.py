import asyncio
from contextlib import asynccontextmanager
from typing import Annotated

import httpx
import pytest
import uvicorn
from fastapi import BackgroundTasks, Depends, FastAPI, HTTPException, WebSocket
from fastapi.responses import RedirectResponse, StreamingResponse
from fastapi.testclient import TestClient
from starlette.applications import Starlette
from starlette.middleware.base import BaseHTTPMiddleware

from handloom import ConfigError, Scheduler, ScopeError, StoreError
from handloom.asgi import ScopeMiddleware, lifespan
from handloom.fastapi import Inject, provide, setup
from handloom.testing import Harness
from tests.support.ports import free_port


@asynccontextmanager
async def serving(asgi, **options):
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(asgi, port=port, log_config=None, **options))
    task = asyncio.create_task(server.serve())
    while not server.started:
        assert not task.done()
        await asyncio.sleep(0.01)
    url = f"http://127.0.0.1:{port}"
    try:
        async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as client:
            yield client
    finally:
        server.should_exit = True
        await task


@pytest.fixture
def journal(jobs):
    return jobs.Journal()


@pytest.fixture
def app(project, jobs, journal, sqlite_url):
    return project.App(sqlite_url, overrides={jobs.Journal: journal})


@pytest.fixture
def make_api(project, jobs, journal, app):
    Welcomes = project.module("generated.schedulers").SendWelcomeScheduler
    WhoAmI = project.module("generated.invokers").WhoAmIInvoker

    @asynccontextmanager
    async def own_lifespan(_):
        yield {"greeting": "hello"}
        journal.add("shut down")

    def make(**options):
        api = FastAPI(lifespan=own_lifespan)
        setup(api, app, **options)

        @api.middleware("http")
        async def identify(request, call_next):
            assert request.state.greeting == "hello"
            app.current_scope().get(jobs.Tenant).id = request.headers.get("x-tenant")
            return await call_next(request)

        @api.post("/async/{user}")
        async def through_depends(user: int, welcome: Inject[Welcomes]):
            await asyncio.sleep(0.001 * (user % 5))
            return (await welcome.enqueue(jobs.Welcome(user))).id

        @api.post("/sync/{user}")
        def through_the_app(user: int):
            return app.jobs.send_welcome.enqueue_sync(jobs.Welcome(user)).id

        @api.post("/background/{user}")
        async def in_the_background(user: int, tasks: BackgroundTasks):
            tasks.add_task(app.jobs.send_welcome.enqueue, jobs.Welcome(user))

        @api.get("/me")
        async def me(who_am_i: Annotated[WhoAmI, Depends(provide(WhoAmI))]):
            return await who_am_i()

        @api.post("/ledger/{how}")
        async def write(how: str, ledger: Inject[jobs.Ledger]):
            ledger.can_commit = how != "fail-to-commit"
            if how == "refuse":
                raise HTTPException(409)
            if how == "crash":
                raise ZeroDivisionError

        @api.get("/seat/{by}")
        def sit(by: int, _: Inject[jobs.Seat]):
            return 1 / by

        @api.get("/stream")
        async def stream(_: Inject[jobs.Ledger]):
            async def chunks():
                for _ in range(2):
                    journal.add("chunk")
                    yield await app.handlers.who_am_i()

            return StreamingResponse(chunks())

        @api.websocket("/socket")
        async def talk(socket: WebSocket, tenant: Inject[jobs.Tenant], who_am_i: Inject[WhoAmI]):
            await socket.accept()
            tenant.id = await socket.receive_text()
            await socket.send_text(await who_am_i())

        return api

    return make


async def test_concurrent_requests_each_give_their_own_tenant_to_their_jobs(make_api, app, journal):
    async with serving(make_api(worker={"concurrency": 3})) as client:
        replies = await asyncio.gather(
            *(
                client.post(f"/{'a' * (user % 2)}sync/{user}", headers={"x-tenant": f"t{user}"})
                for user in range(12)
            )
        )
        for reply in replies:
            await app.jobs.send_welcome.handle(reply.json()).result(60)
        assert (await client.get("/me", headers={"x-tenant": "acme"})).json() == "acme"
    welcomes = {(entry[1], entry[2]) for entry in journal.entries if entry[0] == "welcome"}
    assert welcomes == {(f"Welcome(user={user}, tags=())", f"t{user}") for user in range(12)}
    assert journal.entries[-1] == ["shut down"]
    assert not app._wiring.storage.is_open


async def test_clean_ups_see_failure_and_run_before_the_client_hears(make_api, journal):
    async with serving(make_api()) as client:
        for how, status, entries in [
            ("fine", 200, [["commit"]]),
            ("refuse", 409, [["roll back"]]),
            ("crash", 500, [["roll back"]]),
            ("fail-to-commit", 500, []),
        ]:
            reply = await client.post(f"/ledger/{how}", headers={"connection": "close"})
            assert (how, reply.status_code, journal.entries) == (how, status, entries)
            journal.entries.clear()
        assert (await client.get("/stream", headers={"x-tenant": "ab"})).text == "abab"
        assert journal.entries == [["chunk"], ["chunk"], ["commit"]]


async def test_sync_routes_wait_for_a_blocking_pool_off_the_loop(make_api, journal):
    async with serving(make_api()) as client:
        # More than Starlette has threads for routes.
        replies = await asyncio.gather(*(client.get(f"/seat/{by}") for by in range(50)))
        assert [reply.status_code for reply in replies] == [500] + [200] * 49
        assert journal.entries == [["left on the loop", False]] * 50


def test_a_harness_holds_the_jobs_of_an_api_that_has_a_worker(make_api, app, jobs):
    with Harness(app) as harness:
        with TestClient(make_api(worker=True)) as client:
            client.post("/async/1", headers={"x-tenant": "acme"})
            client.post("/background/2", headers={"x-tenant": "acme"})
        harness.assert_enqueued(jobs.SendWelcome, context={"tenant": "acme"}, times=2)


def test_a_websocket_has_a_scope(make_api):
    with TestClient(make_api()) as client, client.websocket_connect("/socket") as socket:
        socket.send_text("acme")
        assert socket.receive_text() == "acme"


def test_a_dependency_can_be_overridden(make_api, project):
    async def fake():
        return "nobody"

    api = make_api()
    invoker = project.module("generated.invokers").WhoAmIInvoker
    api.dependency_overrides[provide(invoker)] = lambda: fake
    with TestClient(api) as client:
        assert client.get("/me").json() == "nobody"


def test_mistakes_in_wiring_are_named(jobs):
    with pytest.raises(ConfigError, match=r"generated\.schedulers"):
        Inject[Scheduler[jobs.Welcome]]
    api = FastAPI()

    @api.get("/")
    async def route(tenant: Inject[jobs.Tenant]): ...

    with pytest.raises(ConfigError, match=r"setup\(api, app\)"):
        TestClient(api).get("/")


async def test_a_worker_with_no_store_stops_the_start_up(project, tmp_path):
    app = project.App(f"sqlite:///{tmp_path}/missing/jobs.db")
    with pytest.raises(StoreError, match="missing"):
        async with lifespan(app, worker=True)():
            pass


async def test_a_bare_asgi_app_has_a_scope_and_a_worker(app, jobs, journal):
    async def bare(scope, receive, send):
        scope["handloom.scope"].get(jobs.Tenant).id = "acme"
        handle = await app.jobs.send_welcome.enqueue(jobs.Welcome(1))
        await handle.result(60)
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    asgi = ScopeMiddleware(bare, app)
    async with lifespan(app, worker=True)(), serving(asgi, lifespan="off") as client:
        assert (await client.post("/")).status_code == 204
    assert journal.entries[-1][2] == "acme"


class OutOfStock(Exception):
    pass


def pass_through(api):
    """This kind of middleware runs the routes in a task of their own."""
    api.add_middleware(BaseHTTPMiddleware, dispatch=lambda request, call_next: call_next(request))


@pytest.mark.parametrize("kind", ["fastapi", "mounted", "starlette"])
def test_clean_ups_see_an_exception_that_a_handler_has_taken(app, jobs, journal, kind):
    async def fail(connection):
        app.current_scope().get(jobs.Ledger)
        raise HTTPException(303) if "own" in connection.query_params else OutOfStock

    def take(connection, _):
        return RedirectResponse("/cart") if connection.scope["type"] == "http" else None

    api = routes = Starlette() if kind == "starlette" else FastAPI()
    routes.router.add_route("/", fail)
    routes.router.add_websocket_route("/", fail)
    routes.add_exception_handler(OutOfStock, take)
    pass_through(routes)
    if kind == "starlette":
        api.add_middleware(ScopeMiddleware, handloom=app)
    elif kind == "mounted":
        setup(api := FastAPI(), app)
        api.mount("", routes)
    else:
        setup(api, app)
    client = TestClient(api, follow_redirects=False)
    assert [client.get(path).status_code for path in ("/", "/?own")] == [307, 303]
    socket = {"type": "websocket", "path": "/", "query_string": b"", "headers": []}
    asyncio.run(api(socket, None, None))
    assert journal.entries == [["roll back"]] * 3


@pytest.mark.parametrize("has_middleware", [False, True])
async def test_services_outlive_their_dependents_and_background_tasks_can_enqueue(
    project, app, jobs, journal, has_middleware
):
    Welcomes = project.module("generated.schedulers").SendWelcomeScheduler
    setup(api := FastAPI(), app)
    if has_middleware:
        pass_through(api)
    answered, finished = asyncio.Event(), asyncio.Event()

    async def unrelated():
        try:
            yield
        finally:
            journal.add("unrelated")
            finished.set()

    async def audit(_: Inject[jobs.Ledger], welcome: Inject[Welcomes], tenant: Inject[jobs.Tenant]):
        tenant.id = "acme"
        yield
        await welcome.enqueue(jobs.Welcome(1))
        journal.add("audited")

    async def afterwards(welcome):
        await answered.wait()
        await welcome.enqueue(jobs.Welcome(2))
        await app.jobs.send_welcome.enqueue(jobs.Welcome(3))
        with pytest.raises(ScopeError, match="has closed"):
            await app.handlers.who_am_i()
        journal.add("afterwards")

    @api.post("/{how}", dependencies=[Depends(unrelated), Depends(audit)])
    async def route(
        how: str, ledger: Inject[jobs.Ledger], welcome: Inject[Welcomes], tasks: BackgroundTasks
    ):
        ledger.can_commit = how != "fail-to-commit"
        if how == "fine":
            tasks.add_task(afterwards, welcome)
        return StreamingResponse(iter("ab")) if how == "stream" else None

    with Harness(app) as harness:
        async with serving(api) as client:
            assert (await client.post("/fine")).status_code == 200
            answered.set()
            assert journal.entries == [["audited"], ["commit"]]
            await finished.wait()
            assert journal.entries[2:] == [["afterwards"], ["unrelated"]]
            harness.assert_enqueued(jobs.SendWelcome, context={"tenant": "acme"}, times=3)
            journal.entries.clear()
            assert (await client.post("/stream")).text == "ab"
            assert [each for each in journal.entries if each != ["unrelated"]] == [
                ["audited"],
                ["commit"],
            ]
            assert (await client.post("/fail-to-commit")).status_code == 500
