"""Migrates a million jobs while the first release enqueues, and reports its longest wait."""

import subprocess
import tempfile
import time
from pathlib import Path

import click

from tests.released import later
from tests.released.release import ReleasedDepot, restore
from tests.support.databases import kind_of, query
from tests.support.postgres import Cluster

LONGEST_WAIT = 1
"""Seconds."""
FILL = """
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {jobs})
INSERT INTO handloom_jobs (
    id, state, name, queue, contract, max_attempts, created_at, run_at, finished_at, payload
)
SELECT '0000000000000000' || (1000000000 + n),
    CASE WHEN n % 2 = 0 THEN 'pending' ELSE 'succeeded' END, 'echo', 'default', '', 3, n, n,
    CASE WHEN n % 2 = 1 THEN n END, '"{text}"'
FROM numbers
"""
PRODUCER = """
import select, sys, time
from depot.generated import App

echo = App(sys.argv[1]).jobs.echo
echo.enqueue_sync("first")
print(flush=True)
waits = []
while not select.select([sys.stdin], [], [], 0.01)[0]:
    began = time.monotonic()
    echo.enqueue_sync("more")
    waits.append(time.monotonic() - began)
print(len(waits), max(waits))
"""


def trial(released, url, jobs):
    query(restore(url), FILL.format(jobs=jobs, text="x" * 100))
    with released.start("python", "-c", PRODUCER, url, stdin=subprocess.PIPE) as producer:
        producer.stdout.readline()
        began = time.monotonic()
        steps = later.migrate(url)
        took = time.monotonic() - began
        output, errors = producer.communicate()
    if producer.returncode:
        raise click.ClickException(errors)
    enqueues, longest = output.split()
    click.echo(
        f"{kind_of(url)}: {len(steps)} steps on {jobs:,} jobs took {took:.1f} s, "
        f"and the slowest of {enqueues} enqueues {float(longest):.2f} s"
    )
    return float(longest)


@click.command(context_settings={"show_default": True})
@click.option("--jobs", default=1_000_000)
def main(jobs):
    with tempfile.TemporaryDirectory() as folder, Cluster(durable=True) as cluster:
        released = ReleasedDepot(Path(folder))
        urls = [f"sqlite:///{folder}/jobs.db", cluster.create_database()]
        waits = [trial(released, url, jobs) for url in urls]
    raise SystemExit(max(waits) >= LONGEST_WAIT)


if __name__ == "__main__":
    main()
