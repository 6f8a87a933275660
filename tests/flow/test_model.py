"""Group limits, order, debounce and expiry together, with cancel, retry and kills.

A seeded run drives a real store one step at a time, beside a model of what each step may do. Set
`FLOW_SEEDS` to run more than one.
"""

import os
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta
from itertools import count

import pytest

from handloom._util.clock import ManualClock
from handloom._util.micros import micros
from handloom.stores.operations import lifecycle, strands
from handloom.stores.records import Failure
from handloom.stores.store import Store
from tests.stores.driver import Driver

LEASE = 1000
POLICIES = {
    "line": {"ordered": True},
    "tenant": {"group_concurrency": 2},
    "paced": {"group_rate": "2/10s"},
    "hook": {"ordered": True, "group_concurrency": 1, "group_rate": "3/10s"},
}


@dataclass
class Job:
    name: str
    group: str | None
    instance: str | None
    key: str | None
    payload: str
    place: tuple
    created: float
    due: float
    expires_after: float | None
    state: str = "queued"


class Model:
    def __init__(self, db, clock, seed):
        self.db, self.clock, self.random = db, clock, random.Random(seed)
        self.jobs, self.starts = {}, defaultdict(list)
        self.held = {self.new_worker(): [] for _ in range(3)}
        self.numbers = count(1)
        self.now = 0
        self.seen = Counter()

    def new_worker(self):
        return self.db.worker(POLICIES, lease=LEASE)

    def those(self, *states):
        return [id for id, job in self.jobs.items() if job.state in states]

    def is_expired(self, job):
        return job.expires_after is not None and job.due + job.expires_after <= self.now

    def enqueue(self):
        pick, number = self.random.choice, next(self.numbers)
        name, group = pick(list(POLICIES)), pick([None, *"abcd"])
        instance = pick([None, *"wxyz"]) if POLICIES[name].get("ordered") else None
        key, expires = pick([None] * 4 + ["k"]), pick([None] * 5 + [4])
        delay = 3 if key else pick([0] * 5 + [2])
        id = self.db.add(
            f"{name}@2",
            payload=str(number),
            group_key=group,
            instance=instance,
            priority=pick([0, 0, 0, 1]),
            queue=pick(["default"] * 4 + ["other"]),
            delay=micros(delay),
            unique_key=key,
            debounced=bool(key),
            debounce_max=micros(5),
            expires_after=expires and micros(expires),
            ordered=bool(POLICIES[name].get("ordered")),
        )
        holders = [
            each
            for each, job in self.jobs.items()
            if key and (job.name, job.group, job.key, job.state) == (name, group, key, "queued")
            if not self.is_expired(job)
        ]
        if holders:
            assert [id] == holders
            job = self.jobs[id]
            job.payload, job.due = str(number), min(self.now + delay, job.created + 5)
            job.expires_after = expires and expires + max(0, self.now - job.due)
            self.seen["debounced"] += 1
        else:
            assert id not in self.jobs
            times = (self.now, id), self.now, self.now + delay, expires
            self.jobs[id] = Job(name, group, instance, key, str(number), *times)

    def claim(self, worker=None, slots=None):
        worker = worker or self.random.choice(list(self.held))
        reply = worker.exchange(slots or self.random.randint(0, 3), self.random.choice([0, 0, 2]))
        for claimed in reply.jobs:
            self.start(claimed)
        self.held[worker] += reply.jobs
        return reply.jobs or reply.retry_in == 0

    def start(self, claimed):
        job = self.jobs[claimed.id]
        assert (job.state, job.payload) == ("queued", claimed.payload)
        assert job.due <= self.now and not self.is_expired(job)
        assert self.obstacle(job) is None
        job.state, job.place, job.key, job.expires_after = "running", (-1, ""), None, None
        self.starts[job.name, job.group].append(self.now)
        self.seen["started"] += 1

    def obstacle(self, job, margin=0):
        policy = POLICIES[job.name]
        others = [each for each in self.jobs.values() if each.name == job.name and each is not job]
        line = [x for x in others if x.instance == job.instance and x.state != "ended"]
        if policy.get("ordered") and any(each.place < job.place for each in line):
            return "order"
        running = sum(each.state == "running" and each.group == job.group for each in others)
        if running >= policy.get("group_concurrency", 99):
            return "group_concurrency"
        recent = sum(at + 10 + margin > self.now for at in self.starts[job.name, job.group])
        most = int(policy.get("group_rate", "99/").partition("/")[0])
        return "group_rate" if recent >= most else None

    def settle(self):
        worker = self.random.choice(list(self.held))
        if held := self.held[worker]:
            claimed = held.pop(self.random.randrange(len(held)))
            job = self.jobs[claimed.id]
            verdict = self.random.choice(["succeeded"] * 4 + ["failed", "retried", "snoozed"])
            if verdict == "succeeded":
                worker.succeed(claimed)
            else:
                worker.settle(claimed, verdict, delay=micros(3), failure=Failure("Error", ""))
            job.state = "ended" if verdict in ("succeeded", "failed") else "queued"
            job.due = self.now + 3

    def cancel(self):
        if ids := self.those("queued"):
            self.db.run(lifecycle.cancel, [id := self.random.choice(ids)])
            self.jobs[id].state = "ended"

    def retry(self):
        ids = self.those("ended")
        for id in self.db.run(lifecycle.retry, self.random.sample(ids, min(len(ids), 2))):
            job = self.jobs[id]
            job.state, job.place, job.due = "queued", (self.now, id), self.now
            job.key = job.expires_after = None
            self.seen["retried"] += 1

    def kill(self):
        worker = self.random.choice(list(self.held))
        worker.session.leave(crashed=True).result()
        for claimed in self.held.pop(worker):
            self.jobs[claimed.id].state = "queued"
            self.seen["lost"] += 1
        self.held[self.new_worker()] = []

    def pass_time(self):
        seconds = self.random.choice([1, 1, 3])
        self.clock.advance(timedelta(seconds=seconds))
        self.now += seconds

    def expire(self):
        next(iter(self.held)).session.chores.sweep()
        for id in self.those("queued"):
            if self.is_expired(job := self.jobs[id]):
                job.state = "ended"
                assert self.db.get(id) == "skipped"
                self.seen["expired"] += 1

    def run_all_that_can(self):
        """Whatever is then left must have a reason to wait. No chore comes to its rescue."""
        self.expire()
        while self.claim(next(iter(self.held)), 4):
            pass
        for id in self.those("queued"):
            job = self.jobs[id]
            assert job.due > self.now or self.obstacle(job, margin=0.5), (id, job)
        lanes = self.db.query("SELECT DISTINCT lane FROM handloom_jobs")
        self.seen.update(lane for (lane,) in lanes if "!" in lane)

    def finish(self):
        while self.those("queued", "running"):
            self.run_all_that_can()
            while any(self.held.values()):
                self.settle()
            self.pass_time()
        self.clock.advance(timedelta(seconds=11))
        assert not self.claim(slots=1)


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("FLOW_SEEDS", 1))))
def test_no_limit_is_passed_no_order_is_broken_and_nothing_is_stuck(store_url, seed, monkeypatch):
    monkeypatch.setattr(strands, "_FEW", 1)  # So that a few groups are enough to be parked.
    clock = ManualClock()
    with Driver(Store(store_url, clock=clock)) as db:
        model = Model(db, clock, seed)
        weights = {model.enqueue: 12, model.claim: 8, model.settle: 12, model.pass_time: 2}
        weights |= dict.fromkeys([model.cancel, model.retry, model.kill, model.expire], 0.7)
        weights[model.run_all_that_can] = 1
        for step in model.random.choices(list(weights), list(weights.values()), k=450):
            step()
        model.finish()
        assert db.query("SELECT count(*) FROM handloom_jobs WHERE finished_at IS NULL") == [(0,)]
        assert db.query("SELECT count(*) FROM handloom_reminders") == [(0,)]
    kinds = {"debounced", "expired", "retried", "lost", "refused !order ", "refused !group "}
    assert kinds <= model.seen.keys()
