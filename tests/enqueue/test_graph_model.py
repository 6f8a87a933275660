"""Random graphs, failures, cancellations and retries, against a reference with no counters."""

import random
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import pytest

from tests.support.databases import connect

SETTLED = {"succeeded", "failed", "cancelled", "skipped"}


@dataclass(eq=False)
class Job:
    name: str
    parents: list
    when: str
    delay: int
    due: int = 0
    batch: "Group | None" = None
    follow: str | None = None
    adds: list = field(default_factory=list)
    state: str = "waiting"
    released: bool = False
    handle: object = None

    def with_extensions(self):
        added = [job for job in self.adds if job.follow == "before" and self.state == "succeeded"]
        return [self, *(each for job in added for each in job.with_extensions())]

    def verdict(self):
        states = [each.state for parent in self.parents for each in parent.with_extensions()]
        if self.when == "success" and {"failed", "cancelled", "skipped"} & set(states):
            return "skipped"
        if not set(states) <= SETTLED:
            return "waiting"
        return "skipped" if self.when == "failure" and "failed" not in states else "ready"


@dataclass(eq=False)
class Group:
    handle: object
    members: list = field(default_factory=list)

    @property
    def state(self):
        states = {job.state for job in self.members}
        if not states <= SETTLED:
            return "running"
        return next((each for each in ("failed", "cancelled") if each in states), "succeeded")

    def with_extensions(self):
        return [self]


class Reference:
    def __init__(self, failing):
        self.jobs, self.batches, self.failing, self.hour = [], [], failing, 0

    def add(self, job, batch):
        job.due, job.batch = self.hour + job.delay, batch
        self.jobs.append(job)
        if batch:
            batch.members.append(job)

    def decide(self):
        while movable := [j for j in self.jobs if j.state == "waiting" != j.verdict()]:
            movable[0].state = movable[0].verdict()
            movable[0].released = movable[0].state == "ready"

    def drain(self):
        self.decide()
        while due := [j for j in self.jobs if j.state == "ready" and j.due <= self.hour]:
            job = due[0]
            job.state = "failed" if job.name in self.failing else "succeeded"
            for added in job.adds if job.state == "succeeded" else ():
                self.add(added, None if added.follow == "detached" else job.batch)
            self.decide()

    def cancel(self, jobs):
        for job in jobs:
            job.state = job.state if job.state in SETTLED else "cancelled"
        self.decide()

    def retry(self, jobs):
        for job in jobs:
            job.state, job.due = "ready" if job.released else "waiting", self.hour
        while revivable := [j for j in self.jobs if j.state == "skipped" != j.verdict()]:
            revivable[0].state = "waiting"
        self.decide()


class Trial:
    """Does the same random things to a store and to the reference."""

    def __init__(self, seed, app, step, journal, url):
        self.random = random.Random(seed)
        self.app, self.step, self.journal, self.url = app, step, journal, url
        self.model = Reference(journal.failing)
        self.names = map(str, range(10**6))

    def draw(self, candidates, depth=0, follow=None):
        rng = self.random
        parents = rng.choices(candidates[-12:], k=rng.randrange(4)) if candidates else []
        when = rng.choice(["success", "success", "failure", "complete"]) if parents else "success"
        job = Job(next(self.names), parents, when, rng.choice([0, 0, 0, 1, 2]), follow=follow)
        if rng.random() < 0.15:
            self.journal.failing.add(job.name)
        while depth < 2 and rng.random() < 0.3:
            kind = rng.choice(["detached", "beside", "before"])
            job.adds.append(self.draw(job.adds, depth + 1, kind))
        self.journal.scripts[job.name] = partial(self.enqueue, job.adds)
        return job

    async def enqueue(self, jobs, **options):
        for job in jobs:
            job.handle = await self.step(
                job.name,
                after=[parent.handle for parent in job.parents] or None,
                when=job.when,
                delay=job.delay * 3600,
                follow=job.follow,
                **options,
            )

    @contextmanager
    def connection(self):
        if self.random.random() < 0.6:
            yield None
            return
        with connect(self.url) as own:
            yield own
            own.commit()

    async def grow(self):
        model = self.model
        stored = self.random.sample(model.jobs + model.batches, len(model.jobs + model.batches))
        with self.connection() as connection:
            for _ in range(3):
                job = self.draw(stored)
                await self.enqueue([job], connection=connection)
                model.add(job, None)
                stored.append(job)
            async with self.app.batch(connection=connection) as batch:
                group = Group(batch)
                for _ in range(self.random.randrange(7)):
                    job = self.draw(stored[-3:] + group.members)
                    await self.enqueue([job], batch=batch)
                    model.add(job, group)
            model.batches.append(group)

    async def interfere(self):
        model, rng = self.model, self.random
        for job in rng.sample(model.jobs, 2):
            await job.handle.cancel()
            model.cancel([job])
        if rng.random() < 0.3:
            batch = rng.choice(model.batches)
            await batch.handle.cancel()
            model.cancel(batch.members)
        unsuccessful = [job for job in model.jobs if job.state in SETTLED - {"succeeded"}]
        if retried := rng.sample(unsuccessful, min(3, len(unsuccessful))):
            self.journal.failing -= {job.name for job in retried[:2]}
            await self.app.admin.retry([job.handle.id for job in retried])
            model.retry(retried)

    async def compare(self):
        rows = await self.app.admin.list(limit=1000)
        ready = {"pending": "ready", "scheduled": "ready"}
        found = {row.id: ready.get(row.state, row.state) for row in rows}
        assert len(found) == len(self.model.jobs)
        assert {job.name: found[job.handle.id] for job in self.model.jobs} == {
            job.name: job.state for job in self.model.jobs
        }
        assert {b.id: (b.state, b.total) for b in await self.app.admin.batches.list()} == {
            group.handle.id: (group.state, len(group.members)) for group in self.model.batches
        }


@pytest.mark.parametrize("seed", range(4))
async def test_random_graphs_agree_with_the_reference(
    seed, app, step, journal, store_url, clock, drain
):
    trial = Trial(seed, app, step, journal, store_url)
    for hour in range(40):
        if hour < 6:
            await trial.grow()
        await drain()
        trial.model.drain()
        await trial.compare()
        if hour < 6:
            await trial.interfere()
            await trial.compare()
        elif all(job.state in SETTLED for job in trial.model.jobs):
            break
        clock.advance("1h")
        trial.model.hour += 1

    clock.advance("8d")
    await drain()
    assert (await app.admin.list(), await app.admin.batches.list()) == ([], [])
