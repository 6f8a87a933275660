"""Handloom and its peers behind one interface, each on empty storage with durable commits."""

import asyncio
import dataclasses
import importlib
import logging
import sqlite3
import subprocess
import tempfile
import uuid
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from datetime import UTC, datetime
from functools import cached_property

import asyncpg
import awa
import celery
import huey
import orjson
import pgqueuer
import procrastinate
import psycopg
import redis

from benchmarks.harness import empty_store
from benchmarks.workers import report
from tests.support.ports import free_port

PACKAGE = "queued"
SOURCE = """
from datetime import datetime
from typing import TypeVar
from uuid import UUID
import attrs
from benchmarks.queues import work
from handloom import Behavior, ContextExtractor, Next, job, service, uses_behaviors, uses_context

Req = TypeVar("Req")
Res = TypeVar("Res")

@attrs.frozen
class Order:
    id: UUID
    note: str
    reports: int
    placed_at: datetime

@job
class Plain:
    async def handle(self, request: Order) -> None:
        work(request.reports)

@job
class Blocking:
    def handle(self, request: Order) -> None:
        work(request.reports)

@service
class Tenant:
    id: str = "acme"

@attrs.define
class TenantContext(ContextExtractor[str], key="tenant"):
    tenant: Tenant
    def capture(self) -> str | None: return self.tenant.id
    def restore(self, snapshot: str) -> None: self.tenant.id = snapshot

class Audit(Behavior[Req, Res]):
    async def handle(self, request: Req, next: Next[Req, Res]) -> Res:
        return await next(request)

@job
@uses_context(TenantContext)
@uses_behaviors(Audit)
class Wrapped:
    async def handle(self, request: Order) -> None:
        work(request.reports)
"""


def work(reports):
    """The body of every job: nothing, but for those few that report when they start."""
    if reports:
        report()


def order(note="a short note", reports=0):
    return {"id": uuid.uuid4(), "note": note, "reports": reports, "placed_at": datetime.now(UTC)}


class Queue(AsyncExitStack):
    """One process's way to the queue at `url`. Only the first to use it calls `install`."""

    unrecorded = None
    """SQL that gives a row until the outcome of every job is stored."""

    def __init__(self, url, **options):
        super().__init__()
        self.url, self.options = url, options

    @classmethod
    @asynccontextmanager
    async def new(cls, cluster=None, **options):
        """Give one on a new database of the cluster, or else in a new folder."""
        with cls.storage(cluster) as url:
            async with cls(url, **options) as queue:
                await queue.connect()
                await queue.install()
                yield queue

    storage = staticmethod(empty_store)

    @cached_property
    def database(self):
        """A connection for looking on."""
        if self.url.startswith("sqlite"):
            return self.enter_context(closing(sqlite3.connect(self.url.removeprefix("sqlite:///"))))
        return self.enter_context(psycopg.connect(self.url, autocommit=True))

    async def install(self):
        pass

    def payload(self, fields):
        return fields

    async def enqueue_many(self, payloads):
        for payload in payloads:
            await self.enqueue(payload)

    def analyze(self):
        """Bring PostgreSQL's statistics up to date, as they would be in a store that is in use."""
        if self.url.startswith("postgres"):
            self.database.execute("ANALYZE")

    async def is_recorded(self):
        return not (self.unrecorded and self.database.execute(self.unrecorded).fetchall())


class Handloom(Queue):
    """Options: `job` (the scheduler), `sync` (enqueue without the event loop), and the worker's."""

    # From the newest end of the index, where no dead rows are in the way while any job is left.
    unrecorded = " UNION ALL ".join(
        f"SELECT * FROM (SELECT 1 FROM handloom_jobs WHERE state = '{state}' "
        f"ORDER BY name DESC, queue DESC, lane DESC, moment DESC, id DESC LIMIT 1) AS {state}"
        for state in ("running", "pending")
    ) + " LIMIT 1"  # fmt: skip

    async def connect(self):
        self.app = importlib.import_module(f"{PACKAGE}.generated").App(self.url)
        await self.enter_async_context(self.app)
        self.worker_options = dict(self.options)
        self.job = getattr(self.app.jobs, self.worker_options.pop("job", "plain"))
        self.enqueue_many = self.job.enqueue_many
        if not self.worker_options.pop("sync", False):
            self.enqueue = self.job.enqueue

    async def install(self):
        await self.app.admin.counts()

    def payload(self, fields):
        return importlib.import_module(f"{PACKAGE}.jobs").Order(**fields)

    async def enqueue(self, payload):
        self.job.enqueue_sync(payload)

    async def serve(self):
        await self.app.worker(**self.worker_options).run()


class Huey(Queue):
    """It removes a job before running it, and so has no outcome to record."""

    async def connect(self):
        file = self.url.removeprefix("sqlite:///")
        self.huey = huey.SqliteHuey(filename=file, fsync=True, results=False)
        self.task = self.huey.task(name="job")(lambda order: work(order["reports"]))
        self.callback(self.huey.storage.close)

    async def enqueue(self, payload):
        self.task(payload)

    async def serve(self):
        self.huey.create_consumer(periodic=False, **self.options).run()


class PgQueuer(Queue):
    """Options: `pool` (a number of connections) and the worker's."""

    unrecorded = "SELECT 1 FROM pgqueuer ORDER BY id DESC LIMIT 1"

    async def connect(self):
        self.worker_options = dict(self.options)
        if size := self.worker_options.pop("pool", None):
            pool = await asyncpg.create_pool(self.url, min_size=size, max_size=size)
            driver = pgqueuer.AsyncpgPoolDriver(await self.enter_async_context(pool))
        else:
            connection = await asyncpg.connect(self.url)
            self.push_async_callback(connection.close)
            driver = pgqueuer.AsyncpgDriver(connection)
        self.queries = pgqueuer.Queries(driver)

    async def install(self):
        await self.queries.install()

    async def enqueue(self, payload):
        await self.queries.enqueue("job", orjson.dumps(payload))

    async def enqueue_many(self, payloads):
        count = len(payloads)
        await self.queries.enqueue(["job"] * count, list(map(orjson.dumps, payloads)), [0] * count)

    async def serve(self):
        manager = pgqueuer.QueueManager(self.queries)

        @manager.entrypoint("job")
        async def job(job: pgqueuer.Job) -> None:
            work(orjson.loads(job.payload)["reports"])

        await manager.run(**self.worker_options)


@dataclasses.dataclass
class AwaOrder:
    id: str
    note: str
    reports: int
    placed_at: str


class Awa(Queue):
    """On its queue storage, which only appends. The options are those of its queue."""

    async def connect(self):
        self.client = await self.enter_async_context(awa.AsyncClient(self.url))
        self.enqueue, self.enqueue_many = self.client.insert, self.client.enqueue_many_copy

    async def install(self):
        await self.client.migrate()
        await self.client.install_queue_storage()

    def payload(self, fields):
        return AwaOrder(**orjson.loads(orjson.dumps(fields)))

    async def is_recorded(self):
        return not any(each.total_queued for each in await self.client.queue_stats())

    async def serve(self):
        @self.client.task(AwaOrder)
        async def job(job):
            work(job.args.reports)

        await self.client.start([{"name": "default", "max_workers": 50, **self.options}])
        await asyncio.Event().wait()


class Procrastinate(Queue):
    unrecorded = "SELECT 1 FROM procrastinate_jobs WHERE status IN ('todo', 'doing') LIMIT 1"

    async def connect(self):
        logging.getLogger("procrastinate").setLevel(logging.ERROR)
        connector = procrastinate.PsycopgConnector(conninfo=self.url, json_dumps=orjson.dumps)
        self.app = procrastinate.App(connector=connector)

        @self.app.task(name="job")
        async def job(reports, **_):
            work(reports)

        self.task = job
        await self.enter_async_context(self.app.open_async())

    async def install(self):
        await self.app.schema_manager.apply_schema_async()

    async def enqueue(self, payload):
        await self.task.defer_async(**payload)

    async def enqueue_many(self, payloads):
        await self.task.batch_defer_async(*payloads)

    async def serve(self):
        await self.app.run_worker_async(install_signal_handlers=False, **self.options)


class Celery(Queue):
    """On a Redis that syncs every write, acknowledged late."""

    @staticmethod
    @contextmanager
    def storage(cluster):
        port = free_port()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port)]
        command += ["--appendonly", "yes", "--appendfsync", "always"]
        with (
            tempfile.TemporaryDirectory() as folder,
            subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server,
        ):
            try:
                yield f"redis://127.0.0.1:{port}"
            finally:
                server.terminate()

    async def connect(self):
        self.app = celery.Celery(broker=self.url)
        self.app.conf.update(task_acks_late=True, task_ignore_result=True)
        self.callback(self.app.close)

        @self.app.task(name="job", shared=False)
        def job(order):
            work(order["reports"])

        self.task = job

    async def install(self):
        retry = redis.retry.Retry(redis.backoff.ConstantBackoff(0.05), 100)
        self.redis = self.enter_context(redis.Redis.from_url(self.url, retry=retry))
        self.redis.ping()

    async def is_recorded(self):
        return not self.redis.exists("celery", "unacked")

    async def enqueue(self, payload):
        self.task.delay(payload)

    async def serve(self):
        quiet = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        self.app.WorkController(pool="solo", prefetch_multiplier=100, **quiet).start()
