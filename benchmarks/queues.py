"""Handloom and its peers behind one interface, each on empty storage with durable commits."""

import importlib
import logging
import os
import struct
import subprocess
import tempfile
import time
import uuid
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import asyncpg
import celery
import huey
import orjson
import pgqueuer
import procrastinate
import redis

from tests.support.postgres import free_port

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
    report_to: int
    placed_at: datetime

@job
class Plain:
    async def handle(self, request: Order) -> None:
        work(request.report_to)

@job
class Blocking:
    def handle(self, request: Order) -> None:
        work(request.report_to)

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
        work(request.report_to)
"""


def work(report_to):
    """The body of every job: nothing, but for those few that name a pipe to write the time to."""
    if report_to:
        os.write(report_to, struct.pack("d", time.monotonic()))


def order(note="a short note", report_to=0):
    return {
        "id": uuid.uuid4(),
        "note": note,
        "report_to": report_to,
        "placed_at": datetime.now(UTC),
    }


class Queue(AsyncExitStack):
    """`url` names its storage. A process that is not the first to use it does not `install`."""

    def __init__(self, cluster, **options):
        super().__init__()
        self.options = options
        self.folder = self.enter_context(tempfile.TemporaryDirectory())
        self.url = f"sqlite:///{self.folder}/jobs.db"
        if cluster:
            self.url = cluster.create_database()
            self.callback(cluster.drop_database, self.url)

    async def install(self):
        pass

    def payload(self, fields):
        return fields

    async def enqueue_many(self, payloads):
        for payload in payloads:
            await self.enqueue(payload)


class Handloom(Queue):
    """Options: `job` (the scheduler), `sync` (enqueue without the event loop), and the worker's."""

    async def connect(self):
        self.app = importlib.import_module(f"{PACKAGE}.generated").App(self.url)
        await self.enter_async_context(self.app)
        self.worker_options = dict(self.options)
        self.job = getattr(self.app.jobs, self.worker_options.pop("job", "plain"))
        self.enqueue_many = self.job.enqueue_many
        if not self.worker_options.pop("sync", False):
            self.enqueue = self.job.enqueue

    async def install(self):
        self.app._wiring.storage.store.migrate_sync()

    def payload(self, fields):
        return importlib.import_module(f"{PACKAGE}.jobs").Order(**fields)

    async def enqueue(self, payload):
        self.job.enqueue_sync(payload)

    async def serve(self):
        await self.app.worker(**self.worker_options).run()


def durable_huey(folder):
    return huey.SqliteHuey(filename=f"{folder}/huey.db", fsync=True, results=False)


class Huey(Queue):
    async def connect(self):
        self.huey = durable_huey(self.folder)
        self.task = self.huey.task(name="job")(lambda order: work(order["report_to"]))
        self.callback(self.huey.storage.close)

    async def enqueue(self, payload):
        self.task(payload)

    async def serve(self):
        self.huey.create_consumer(periodic=False, **self.options).run()


class PgQueuer(Queue):
    """Options: `pool` (connections for concurrent callers) and the worker's."""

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
            work(orjson.loads(job.payload)["report_to"])

        await manager.run(**self.worker_options)


class Procrastinate(Queue):
    async def connect(self):
        logging.getLogger("procrastinate").setLevel(logging.ERROR)
        connector = procrastinate.PsycopgConnector(conninfo=self.url, json_dumps=orjson.dumps)
        self.app = procrastinate.App(connector=connector)

        @self.app.task(name="job")
        async def job(report_to, **_):
            work(report_to)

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

    def __init__(self, cluster):
        super().__init__(None)
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}"
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--dir", self.folder]
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), *durable]
        self.callback(
            self.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL)).terminate
        )

    async def connect(self):
        self.app = celery.Celery(broker=self.url)
        self.app.conf.update(task_acks_late=True, task_ignore_result=True)
        self.callback(self.app.close)

        @self.app.task(name="job", shared=False)
        def job(order):
            work(order["report_to"])

        self.task = job

    async def install(self):
        retry = redis.retry.Retry(redis.backoff.ConstantBackoff(0.05), 100)
        redis.Redis.from_url(self.url, retry=retry).ping()

    async def enqueue(self, payload):
        self.task.delay(payload)

    async def serve(self):
        quiet = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        self.app.WorkController(pool="solo", prefetch_multiplier=100, **quiet).start()
