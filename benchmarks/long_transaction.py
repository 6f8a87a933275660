"""A worker beside a transaction that stays open, which keeps vacuum from every dead row.

    python -m benchmarks.long_transaction [JOBS [JOBS_FOR_PEERS]]

After each 50,000 jobs it prints the rate at which they drained, and the wait of a single job.
"""

import sys

import psycopg
import uvloop

from benchmarks.harness import generated_project
from benchmarks.queues import PACKAGE, SOURCE, Awa, Handloom, PgQueuer
from benchmarks.stores import TUNED_AWA, TUNED_PGQUEUER, fill, seconds_to_drain, wait_until_start
from benchmarks.workers import Workers
from tests.support.postgres import Cluster

STEP = 50_000


async def measure(new_queue, jobs, *, held):
    async with new_queue as queue:
        print(f"\n{type(queue).__name__}, {'beside a long transaction' if held else 'alone'}")
        with psycopg.connect(queue.url) as report, Workers(queue) as workers:
            if held:
                report.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
                report.execute("SELECT pg_current_xact_id()")
            await wait_until_start(queue, workers, 1)
            for done in range(STEP, jobs + 1, STEP):
                await fill(queue, STEP)
                if not isinstance(queue, Handloom):  # Its plans do not depend on statistics.
                    queue.analyze()
                rate = STEP / await seconds_to_drain(queue, workers)
                queue.analyze()
                wait = await wait_until_start(queue, workers, 25)
                print(f"  {done:>12,} jobs{rate:>12,.0f} jobs/s{wait:>10.2f} ms", flush=True)


def main(jobs=1_000_000, for_peers=200_000):
    with generated_project(PACKAGE, SOURCE), Cluster(durable=True) as cluster:
        for held in (False, True):
            uvloop.run(measure(Handloom.new(cluster, concurrency=100), jobs, held=held))
        for kind, options in [(Awa, TUNED_AWA), (PgQueuer, TUNED_PGQUEUER)]:
            uvloop.run(measure(kind.new(cluster, **options), for_peers, held=True))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
