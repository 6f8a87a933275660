"""The chaos run: jobs and graphs on workers that die or hang and a database that fails.

Run it at full size with `python -m tests.worker.chaos`. The seed fixes the jobs and the order of
the faults; where each fault lands is up to the machine.
"""

import random
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import click
import psutil
import psycopg

from handloom import StoreUnavailableError
from tests.support.postgres import Cluster
from tests.support.projects import Project
from tests.support.relay import Relay

SAMPLE = Path(__file__).parent / "samples" / "chaotic.py"
LEASE = 2
PATIENCE = 120
"""Seconds without progress after which a job counts as stuck for ever."""
LONGEST_MUTE = timedelta(seconds=10)
"""A worker gives up on a silent connection within the store's patience."""


class Promise(NamedTuple):
    """What an acknowledged job must come to."""

    state: str
    planned_runs: int
    after: tuple[str, ...] = ()
    sprouts: bool = False


class Chaos:
    sample = SAMPLE

    def __init__(self, folder, cluster, seed):
        self.random = random.Random(seed)
        self.folder, self.cluster = folder, cluster
        self.url = cluster.create_database() if cluster else f"sqlite:///{folder}/jobs.db"
        self.project = Project(folder, {"jobs.py": self.sample}).generate()
        self.Plan = self.project.module("jobs").Plan
        self.app = self.project.App(self.url)
        self.promises = {}
        self.lines = defaultdict(list)
        self.revisions = {}
        self.workers = []
        self.started = set()
        self.callers = []
        self.mutes = []
        self.relay = None
        self.log = folder / "runs.log"
        self.log.touch()

    def run(self, *, jobs, workers, **counts):
        """Return a count of what happened, and each promise that was broken.

        `counts` says how many there are of each of the `FAULTS`.
        """
        faults = [FAULTS[name] for name, count in sorted(counts.items()) for _ in range(count)]
        self.random.shuffle(faults)
        with ExitStack() as stack, self.app:
            if counts.get("mutes"):
                self.relay = stack.enter_context(Relay(self.url))
            try:
                self.workers += [self.start_worker() for _ in range(workers)]
                for done, fault in enumerate(faults, 1):
                    self.wait(self.workers_are_up)
                    self.enqueue_up_to(jobs * done // len(faults))
                    time.sleep(self.random.uniform(0, 0.05))
                    fault(self)
                for caller in self.callers:
                    caller.join()
                self.wait(lambda: not self.unfinished(), progress=self.unfinished)
            finally:
                for worker in self.workers:
                    worker.kill()
                    worker.wait()
            return self.audit()

    def start_worker(self):
        url = self.relay.url if self.relay else self.url
        environment = {"HANDLOOM_STORE": url, "CHAOS_LOG": str(self.log)}
        with (self.folder / "workers.log").open("a") as output:
            options = ["worker", "--lease", f"{LEASE}s", "--poll", "0.2s"]
            worker = self.project.start(
                "handloom", *options, env=environment, stdout=output, stderr=output
            )
        self.started.add(worker.pid)
        return worker

    def kill(self):
        victim = self.workers.pop(self.random.randrange(len(self.workers)))
        self.note(f"kill {victim.pid}")
        victim.kill()
        victim.wait()
        self.workers.append(self.start_worker())

    def restart(self):
        self.cluster.restart(crash=self.random.random() < 0.5)

    def outage(self):
        self.cluster.stop(crash=self.random.random() < 0.5)
        time.sleep(LEASE * self.random.uniform(1.5, 3))
        self.cluster.start()

    def mute(self):
        """As a proxy does that has lost its server: new connections work, and old ones hang."""
        self.mutes.append(datetime.now(UTC))
        self.relay.mute()
        probe = self.app.jobs.on_loop.enqueue_sync(plan := self.Plan())
        self.promises[probe.id] = promise_of(plan)
        self.wait(lambda: self.app.admin.get_sync(probe.id).state == "succeeded")

    def hang(self):
        with suppress(StoreUnavailableError):
            self.promises[self.app.jobs.hangs.enqueue_sync().id] = Promise("failed", 2)

    def transaction(self):
        """A caller locks a job while it runs, for longer than a lease, and other work goes on."""
        plan = self.Plan(pause=0.5)
        job = self.app.jobs.on_thread.enqueue_sync(plan, priority=1)
        self.promises[job.id] = promise_of(plan)
        self.wait(lambda: self.app.admin.get_sync(job.id).state != "pending")
        caller = psycopg.connect(self.url)
        caller.execute("SELECT FROM handloom_jobs WHERE id = %s FOR UPDATE", [job.id])
        self.callers.append(threading.Timer(LEASE * 3, caller.close))
        self.callers[-1].start()

    def note(self, line):
        with self.log.open("a") as log:
            log.write(f"{line}\n")

    def workers_are_up(self):
        live = {worker.pid for worker in self.app.admin.workers_sync()}
        families = [psutil.Process(worker.pid).children() for worker in self.workers]
        return all(any(child.pid in live for child in children) for children in families)

    def unfinished(self):
        counts = self.app.admin.counts_sync()
        return sum(counts[state] for state in ("scheduled", "pending", "waiting", "running"))

    def wait(self, condition, progress=lambda: None):
        mark, since = progress(), time.monotonic()
        while not condition():
            if any(worker.poll() is not None for worker in self.workers):
                raise RuntimeError(f"a worker died unprovoked:\n{self.last_words()}")
            if mark != (mark := progress()):
                since = time.monotonic()
            if time.monotonic() - since > PATIENCE:
                raise TimeoutError(f"stuck at {self.app.admin.counts_sync()}:\n{self.last_words()}")
            time.sleep(0.05)

    def last_words(self):
        return (self.folder / "workers.log").read_text()[-4000:]

    def enqueue_up_to(self, total):
        while len(self.promises) < total:
            with suppress(StoreUnavailableError):  # unacknowledged, so nothing is promised
                self.enqueue_graph()
                self.enqueue_flows()
                self.enqueue_plain(min(100, total - len(self.promises)))

    def plan(self, fates=("succeed",) * 97 + ("fail once",) * 2 + ("fail",)):
        return self.Plan(self.random.choice([0, 0, 0.002, 0.02]), self.random.choice(fates))

    def scheduler(self):
        return self.random.choice([self.app.jobs.on_loop, self.app.jobs.on_thread])

    def enqueue_plain(self, count):
        plans = [self.plan() for _ in range(count)]
        handles = self.scheduler().enqueue_many_sync(plans)
        self.promises |= {h.id: promise_of(p) for h, p in zip(handles, plans, strict=True)}

    def enqueue_flows(self):
        """Ordered jobs under their group's limits, one that has expired, and a debounced edit."""
        jobs = self.app.jobs
        for line in self.random.sample(range(60), 4):
            plans = [self.plan(("succeed",) * 6 + ("fail once", "fail")) for _ in range(3)]
            handles = jobs.flows.enqueue_many_sync(plans, instance=str(line), group=str(line % 20))
            self.promises |= {h.id: promise_of(p) for h, p in zip(handles, plans, strict=True)}
            self.lines[line] += [handle.id for handle in handles]
        late = jobs.on_loop.enqueue_sync(self.plan(), expires=datetime.now(UTC))
        self.promises[late.id] = Promise("skipped", 0)
        document, revision = self.random.choice("abc"), len(self.promises)
        edit = jobs.debounced.using(unique=document, debounce=0.05, debounce_max=0.5)
        edit.enqueue_sync(document, revision)
        self.revisions[document] = revision

    def enqueue_graph(self):
        """A root that adds work of its own, a fan-out, and a fan-in for each way that can end."""
        sure, unsure = ("succeed", "fail once"), ("succeed",) * 8 + ("fail once", "fail")
        with self.app.batch() as batch:
            root = self.app.jobs.grows.enqueue_sync(plan := self.plan(sure), batch=batch)
            promises = {root.id: promise_of(plan)._replace(sprouts=True)}
            plans = [self.plan(unsure) for _ in range(self.random.randint(1, 8))]
            fan = self.scheduler().enqueue_many_sync(plans, after=root, batch=batch)
            promises |= {h.id: promise_of(p, [root]) for h, p in zip(fan, plans, strict=True)}
            failed = any(plan.fate == "fail" for plan in plans)
            for when, runs in [("success", not failed), ("failure", failed), ("complete", True)]:
                plan = self.plan(sure)
                join = self.scheduler().enqueue_sync(plan, after=fan, when=when, batch=batch)
                promises[join.id] = promise_of(plan, fan) if runs else Promise("skipped", 0)
        self.promises |= promises

    def passed_group_limits(self):
        """Go by the store's history, in which a lost attempt lasts until it is taken away."""
        changes = defaultdict(list)
        for job in self.app.admin.list_sync(name="flows", limit=None):
            for attempt in job.attempts:
                changes[job.group] += [(attempt.started_at, 1), (attempt.finished_at, -1)]
        for group, own in changes.items():
            if max(accumulate(change for _, change in sorted(own))) > 2:
                yield f"the group {group} passed its concurrency"
            starts = sorted(moment for moment, change in own if change == 1)
            if any(b - a < timedelta(seconds=1) for a, b in zip(starts, starts[10:], strict=False)):
                yield f"the group {group} passed its rate"

    def was_lost_in_a_mute(self, job_id):
        """A mute outlasts the lease, so a process that starts in one takes the others' jobs."""
        return any(
            attempt.outcome == "lost" and start <= attempt.finished_at <= start + LONGEST_MUTE
            for attempt in self.app.admin.get_sync(job_id).attempts
            for start in self.mutes
        )

    def audit(self):
        admin = self.app.admin
        runs, sprouts = defaultdict(list), defaultdict(set)
        finishers, killed, broken, revisions = {}, set(), [], Counter()
        for place, line in enumerate(self.log.read_text().splitlines()):
            match line.split():
                case "run", job_id:
                    runs[job_id].append(place)
                    worker = finishers.pop(job_id, None)
                    if worker and worker not in killed and not self.was_lost_in_a_mute(job_id):
                        broken.append(f"{job_id} ran again, though {worker} had finished it")
                case "done", job_id, worker if int(worker) in self.started:
                    finishers[job_id] = worker
                case "sprout", job_id, sprout:
                    sprouts[job_id].add(sprout)
                case "kill", worker:
                    killed.add(worker)
                case "revision", document, revision:
                    revisions[document] = max(revisions[document], int(revision))
        broken += [f"{k} never ran at {v}" for k, v in self.revisions.items() if revisions[k] < v]
        for line in self.lines.values():
            starts = [place for job_id in line for place in runs[job_id]]
            if starts != sorted(starts):
                broken.append(f"these ran out of order: {line}")
        broken += self.passed_group_limits()
        finished = ("succeeded", "failed", "skipped")
        states = {id: state for state in finished for id in admin.ids_sync(state=state)}
        tally = Counter(acknowledged=len(self.promises))
        for job_id, promise in self.promises.items():
            places = runs[job_id]
            if states.get(job_id) != promise.state or bool(places) != bool(promise.planned_runs):
                broken.append(
                    f"{job_id} ran {len(places)} times to {states.get(job_id)}: {promise}"
                )
            if len(sprouts[job_id]) != promise.sprouts:
                broken.append(f"{job_id} added {len(sprouts[job_id])} follow-ups")
            awaited = [*promise.after, *(id for parent in promise.after for id in sprouts[parent])]
            if places and any(not runs[id] or runs[id][0] > places[0] for id in awaited):
                broken.append(f"{job_id} ran before a job that it was to wait for")
            if (reruns := len(places) - promise.planned_runs) > 0:
                tally["rerun after a kill or a lost lease"] += 1
                history = admin.get_sync(job_id).attempts
                excuses = sum(a.outcome == "lost" or a.error == "lease lost" for a in history)
                if reruns > excuses:
                    broken.append(f"{job_id} ran {len(places)} times, with the history {history}")
        tally.update(states.values())
        return tally, broken


FAULTS = {
    "kills": Chaos.kill,
    "hangs": Chaos.hang,
    "restarts": Chaos.restart,
    "outages": Chaos.outage,
    "mutes": Chaos.mute,
    "transactions": Chaos.transaction,
}


def promise_of(plan, parents=()):
    state = "failed" if plan.fate == "fail" else "succeeded"
    return Promise(state, 1 + (plan.fate == "fail once"), tuple(parent.id for parent in parents))


@click.command(context_settings={"show_default": True})
@click.option("--store", type=click.Choice(["postgres", "sqlite"]), default="postgres")
@click.option("--seed", default=1)
@click.option("--jobs", default=100_000)
@click.option("--workers", default=4)
@click.option("--kills", default=100)
@click.option("--hangs", default=10, help="Jobs that ignore their timeout.")
@click.option("--restarts", default=10, help="Of PostgreSQL; half are crashes.")
@click.option("--outages", default=5, help="Of PostgreSQL, each longer than the lease.")
@click.option("--mutes", default=5, help="Times that all the workers' connections go silent.")
@click.option("--transactions", default=10, help="Callers that lock a running job for long.")
def main(store, seed, jobs, workers, kills, hangs, **on_postgres):
    server = Cluster(durable=True) if store == "postgres" else nullcontext()
    with server as cluster, tempfile.TemporaryDirectory() as folder:
        chaos = Chaos(Path(folder), cluster, seed)
        faults = {"kills": kills, "hangs": hangs, **(on_postgres if cluster else {})}
        report(*chaos.run(jobs=jobs, workers=workers, **faults))


def report(tally, broken):
    for name, count in tally.items():
        click.echo(f"{count:>9,} {name}")
    click.echo("\n".join(broken) or "Every promise was kept.")
    raise SystemExit(bool(broken))


if __name__ == "__main__":
    main()
