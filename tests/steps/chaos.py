"""The chaos run for steps. Run it at full size with `python -m tests.steps.chaos`."""

import json
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import closing, nullcontext, suppress
from pathlib import Path

import click

from handloom import StoreUnavailableError
from tests.support.postgres import Cluster
from tests.worker.chaos import Chaos, report

VOTES = ["first", "second"]


class StepChaos(Chaos):
    """Its promises are plans. The faults come between enqueues, so none of those is in doubt."""

    sample = Path(__file__).with_name("chaotic.py")

    def __init__(self, folder, cluster, seed):
        super().__init__(folder, cluster, seed)
        self.connect = self.project.module("jobs").connect
        self.unsent = []
        with closing(self.connect(self.url)) as connection:
            connection.execute("CREATE TABLE written (job text, call text, value text)")
            connection.commit()

    def run(self, *, jobs, **counts):
        self.total = jobs
        return super().run(jobs=jobs, **counts)

    def enqueue_up_to(self, total):
        self.send_votes()
        mark = self.log.stat().st_size
        while len(self.promises) < total:
            plan = self.Plan(
                self.random.randint(2, 6),
                self.random.choice([0, 0.002, 0.02]),
                awaits_vote=self.random.random() < 0.3,
            )
            scheduler = self.scheduler()
            with suppress(StoreUnavailableError):
                job_id = scheduler.enqueue_sync(plan).id
                self.promises[job_id] = plan, scheduler is self.app.jobs.on_thread
                self.unsent += [(scheduler, job_id)] * plan.awaits_vote
        if total == self.total:
            self.send_votes()
        self.wait(lambda: self.log.stat().st_size > mark)  # So that the fault meets steps.
        time.sleep(self.random.uniform(0, 0.2))

    def send_votes(self):
        """Send each job a vote that is rolled back, and two that are committed."""
        with closing(self.connect(self.url)) as connection:
            while self.unsent:
                scheduler, job_id = self.unsent.pop()
                scheduler.send_sync(job_id, "withdrawn", connection=connection)
                connection.rollback()
                for vote in VOTES:
                    scheduler.send_sync(job_id, vote, connection=connection)
                connection.commit()

    def audit(self):
        seen, broken, tally = defaultdict(dict), [], Counter(runs=len(self.promises))
        for line in self.log.read_text().splitlines():
            match line.split():
                case "ran", job_id, call, _:
                    tally["tries"] += 1
                    if call in seen[job_id]:
                        broken.append(f"{job_id} ran {call} again after it was recorded")
                case "saw", job_id, call, value if seen[job_id].setdefault(call, value) != value:
                    broken.append(f"{job_id} got two results for {call}")
        written = defaultdict(list)
        with closing(self.connect(self.url)) as connection:
            for job_id, *row in connection.execute("SELECT * FROM written").fetchall():
                written[job_id].append(tuple(row))
        for job_id, (plan, writes) in self.promises.items():
            record = self.app.admin.get_sync(job_id)
            tally["steps"] += len(seen[job_id])
            tally["runs taken from a worker"] += any(x.outcome == "lost" for x in record.attempts)
            if record.state != "succeeded" or len(seen[job_id]) != plan.steps * (2 - writes):
                broken.append(f"{job_id} is {record.state} after {seen[job_id]}: {record.error}")
            elif json.loads(record.result) != VOTES * plan.awaits_vote:
                broken.append(f"{job_id} received {record.result}")
            if writes and sorted(written[job_id]) != sorted(seen[job_id].items()):
                broken.append(f"{job_id} wrote {written[job_id]} for {seen[job_id]}")
        return tally, broken


@click.command(context_settings={"show_default": True})
@click.option("--store", type=click.Choice(["postgres", "sqlite"]), default="postgres")
@click.option("--seed", default=1)
@click.option("--jobs", default=5000)
@click.option("--workers", default=4)
@click.option("--kills", default=40)
@click.option("--restarts", default=10, help="Of PostgreSQL; half are crashes.")
@click.option("--outages", default=3, help="Of PostgreSQL, each longer than the lease.")
def main(store, seed, jobs, workers, kills, **on_postgres):
    server = Cluster(durable=True) if store == "postgres" else nullcontext()
    with server as cluster, tempfile.TemporaryDirectory() as folder:
        chaos = StepChaos(Path(folder), cluster, seed)
        faults = {"kills": kills, **(on_postgres if cluster else {})}
        report(*chaos.run(jobs=jobs, workers=workers, **faults))


if __name__ == "__main__":
    main()
