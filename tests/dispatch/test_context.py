import pytest

from handloom import MissingContextError, PayloadError

CONTEXT = """
    from contextvars import ContextVar
    import attrs
    from handloom import ContextExtractor, ContextVarExtractor, service, uses_context

    seen = []
    request_id: ContextVar[str] = ContextVar("request_id")

    @service
    @attrs.define
    class Tenant:
        id: str | None = None

    @attrs.define
    class TenantContext(ContextExtractor[str], key="tenant"):
        tenant: Tenant

        def capture(self) -> str | None:
            if self.tenant.id == "uncapturable":
                raise OSError("no capture")
            return self.tenant.id

        def restore(self, snapshot: str) -> None:
            if snapshot == "unrestorable":
                raise OSError("no restore")
            seen.append("restored")
            self.tenant.id = snapshot

    class RequestId(ContextVarExtractor[str], key="request-id"):
        var = request_id

    with_tenant = uses_context(TenantContext)
"""

JOBS = """
    import attrs
    from handloom import ContextExtractor, compose, job, uses_context
    from .context import RequestId, Tenant, TenantContext, request_id, seen, with_tenant
    from .generated.schedulers import OnThreadScheduler

    web_job = compose(with_tenant, uses_context(RequestId, TenantContext))

    @web_job
    @attrs.define
    class Base:
        tenant: Tenant

        def note(self) -> None:
            seen.append((self.tenant.id, request_id.get(None)))

    @job(max_attempts=1)
    @web_job
    class OnLoop(Base):
        async def handle(self) -> None:
            self.note()

    @job
    class OnThread(Base):
        def handle(self) -> None:
            self.note()

    @job
    @attrs.define
    class Parent(Base):
        child: OnThreadScheduler

        async def handle(self) -> None:
            await self.child.enqueue()

    class Slow(ContextExtractor[int], key="slow"):
        def capture(self) -> int:
            return 0

        async def restore(self, snapshot: int) -> None:
            seen.append(snapshot)

    @job
    @uses_context(TenantContext, Slow, required=True)
    class Strict:
        async def handle(self) -> None: ...
"""


@pytest.fixture(scope="module")
def project(make_project):
    return make_project({"context.py": CONTEXT, "jobs.py": JOBS}).generate()


@pytest.fixture
def context(project):
    module = project.module("context")
    module.seen.clear()
    return module


@pytest.fixture
async def app(project):
    async with project.App("memory://") as app:
        yield app


async def enqueue_as(app, context, tenant, job):
    async with app.scope() as scope:
        scope.get(context.Tenant).id = tenant
        return await getattr(app.jobs, job).enqueue()


@pytest.mark.parametrize("job", ["on_loop", "on_thread"])
async def test_context_is_restored_once_and_does_not_leak_into_the_next_job(app, context, job):
    token = context.request_id.set("r1")
    await enqueue_as(app, context, "acme", job)
    context.request_id.reset(token)
    await enqueue_as(app, context, None, job)
    context.request_id.set("the worker's own")
    await app.worker(concurrency=1).drain()
    assert context.seen == ["restored", ("acme", "r1"), (None, None)]


async def test_a_job_passes_its_context_on(app, context):
    context.request_id.set("r2")
    await enqueue_as(app, context, "acme", "parent")
    await app.worker().drain()
    assert context.seen[-1] == ("acme", "r2")


async def test_a_restore_may_be_async_and_a_falsy_snapshot_counts(app, context):
    await enqueue_as(app, context, "acme", "strict")
    await app.worker().drain()
    assert context.seen == ["restored", 0]


@pytest.mark.parametrize(
    ("tenant", "job", "error"),
    [
        ("uncapturable", "on_loop", OSError),
        (42, "on_loop", PayloadError),
        (None, "strict", MissingContextError),
    ],
)
async def test_a_failed_capture_stores_nothing(app, context, tenant, job, error):
    with pytest.raises(error):
        await enqueue_as(app, context, tenant, job)
    assert sum((await app.admin.counts()).values()) == 0


async def test_a_failed_restore_fails_the_attempt_before_the_handler(app, context):
    handle = await enqueue_as(app, context, "unrestorable", "on_loop")
    await app.worker().drain()
    record = await app.admin.get(handle.id)
    assert (record.state, context.seen) == ("failed", [])
    assert "no restore" in str(record.errors)


@pytest.mark.parametrize(("job", "state"), [("on_loop", "succeeded"), ("strict", "pending")])
async def test_a_key_that_is_no_longer_known_is_skipped_unless_it_was_required(
    make_project, caplog, job, state
):
    project = make_project({"context.py": CONTEXT, "jobs.py": JOBS}).generate()
    async with project.App() as app:
        handle = await enqueue_as(app, project.module("context"), "acme", job)
    project.edit("jobs.py", "with_tenant, uses_context(RequestId, TenantContext)", "")
    project.edit("jobs.py", "uses_context(TenantContext, Slow,", "uses_context(Slow,")
    project.generate().forget()
    async with project.App() as app:
        await app.worker().drain()
        assert (await app.admin.get(handle.id)).state == state
    assert "'tenant'" in caplog.text


async def test_a_key_outlives_the_renaming_of_its_class(make_project):
    project = make_project({"context.py": CONTEXT, "jobs.py": JOBS}).generate()
    async with project.App() as app:
        await enqueue_as(app, project.module("context"), "acme", "on_loop")
    for name in ("context.py", "jobs.py"):
        project.edit(name, "TenantContext", "CustomerContext")
    project.generate().forget()
    async with project.App() as app:
        await app.worker().drain()
    assert project.module("context").seen[-1] == ("acme", None)
