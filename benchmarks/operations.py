"""Every dashboard page and list command on a small store and on one of a million jobs.

    python -m benchmarks.operations [--jobs N] [--small N] [--store sqlite|postgres]

The last column is how many times longer the large store took. The target is at most 3, but
for what counts jobs exactly, which reads an index entry for each. A page reuses a slow count.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import httpx

from benchmarks.harness import ROUNDS, generated_project, seconds
from handloom import Every
from handloom._util.ids import new_ids
from handloom.admin import Admin
from handloom.stores.engine.queries import composed, single
from handloom.stores.operations.common import chunks
from handloom.stores.store import Store
from tests.support.postgres import Cluster

HANDLOOM = [sys.executable, "-m", "handloom"]
MIX = {"succeeded": 60, "failed": 10, "pending": 15, "scheduled": 13, "cancelled": 2}
PAGES = [
    "/",
    "/?period=24h",
    "/activity",
    "/activity?period=24h",
    "/jobs",
    "/jobs?state=failed",
    "/jobs?state=scheduled",
    "/jobs?name=job-3",
    "/jobs?name=rare",
    "/jobs?queue=queue-1",
    "/jobs?group=tenant-7",
    "/jobs?group=tenant-7&name=rare",
    "/jobs?since=6h",
    "/jobs?state=failed&error_type=KeyError",
    "/jobs?text=nowhere",
    "/jobs?text=nowhere&state=succeeded",
    "/jobs/{job}",
    "/search?q={job}",
    "/search?q=tenant-7",
    "/failures",
    "/triggers",
    "/batches",
    "/batches/{batch}",
    "/jobs?batch={batch}",
]
COMMANDS = [
    "jobs list",
    "jobs list --state failed",
    "jobs list --name rare",
    "jobs list --queue queue-1 --since 6h",
    "jobs list --group tenant-7",
    "jobs list --group tenant-7 --name member",
    "jobs list --text nowhere",
    "jobs show {job}",
    "jobs counts",
    "jobs failures",
    "queues list",
    "triggers list",
    "health",
]
SOURCE = """
from handloom import job

@job(name="member")
class Member:
    async def handle(self, request: int) -> None: ...
"""
FILL = composed("""
    INSERT INTO handloom_jobs (id, state, name, queue, group_key, created_at, run_at, finished_at,
        started_at, worker, error_type, error, payload, max_attempts, contract)
    SELECT id, state, name, queue, group_key, moment, moment, finished_at, finished_at, 'worker',
        error_type, error_type || ': it went wrong', '{"order":"' || id || '"}', 3, ''
    FROM @rows(:rows, id text, state text, name text, queue text, group_key text, moment bigint,
        finished_at bigint, error_type text) AS filler
""")


def fill(url: str, size: int, app_class: type) -> dict[str, str]:
    """Store `size` jobs of 12 names, 4 queues and 20 groups, and one in ten as one batch."""
    draw, now, day = random.Random(1), time.time_ns() // 1000, 86_400_000_000
    with app_class(url) as app:
        with app.batch() as batch:
            app.jobs.member.enqueue_many_sync(range(size // 10), batch=batch)
        for number in range(20):
            app.jobs.member.add_trigger_sync(f"trigger-{number}", Every("1h"), input=number)
    ids = new_ids(size - size // 10)
    with closing(Store(url)) as store:
        for chunk in chunks(range(len(ids)), 20_000):
            rows = []
            for at, state in zip(
                chunk, draw.choices(*zip(*MIX.items(), strict=True), k=len(chunk)), strict=True
            ):
                kind = draw.randrange(12)
                moment = now - day + day * at // len(ids) + (2 * day if state == "scheduled" else 0)
                finished = None if state in ("pending", "scheduled") else moment
                error = draw.choice(["KeyError", "OSError"]) if state == "failed" else None
                name = "rare" if at < 3 else f"job-{kind}"
                group = f"tenant-{draw.randrange(20)}" if at % 2 else None
                rows.append(
                    (ids[at], state, name, f"queue-{kind % 4}", group, moment, finished, error)
                )
            store.run_sync(single, FILL(rows=rows))
        assert sum(Admin(store).counts_sync().values()) == size
    return {"job": ids[0], "batch": batch.id}


@contextmanager
def dashboard(url: str) -> Iterator[httpx.Client]:
    command = [*HANDLOOM, "dashboard", "--port", "0", "--store", url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[1]
            base, _, token = address.partition("/?token=")
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=base, headers=headers, follow_redirects=True) as client:
                yield client
        finally:
            server.terminate()


def row(label: str, small: Callable[[], object], large: Callable[[], object], rounds: int) -> None:
    small(), large()
    pairs = [(seconds(small), seconds(large)) for _ in range(rounds)]
    few, many = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
    print(f"  {label:<44}{few:>9.1f} ms{many:>9.1f} ms{many / few:>8.2f}x", flush=True)


def visit(client: httpx.Client, path: str) -> None:
    client.get(path).raise_for_status()


def run(command: list[str]) -> None:
    subprocess.run(command, check=True, capture_output=True)


def measure(urls: list[str], ids: list[dict[str, str]]) -> None:
    with dashboard(urls[0]) as small, dashboard(urls[1]) as large:
        for page in PAGES:
            paths = [page.format(**each) for each in ids]
            row(page, partial(visit, small, paths[0]), partial(visit, large, paths[1]), 3 * ROUNDS)
    for command in COMMANDS:
        few, many = (
            partial(run, [*HANDLOOM, *command.format(**each).split(), "--store", url])
            for url, each in zip(urls, ids, strict=True)
        )
        row(f"handloom {command}", few, many, ROUNDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--small", type=int, default=1000)
    parser.add_argument("--store", choices=["sqlite", "postgres"], action="append")
    options = parser.parse_args()
    sizes = (options.small, options.jobs)

    print("\nA bare interpreter that imports click, and `handloom --help`")
    bare = partial(run, [sys.executable, "-c", "import click"])
    row("handloom --help", bare, partial(run, [*HANDLOOM, "--help"]), 3 * ROUNDS)

    with generated_project("operated", SOURCE):
        from operated.generated import App

        for kind in options.store or ("sqlite", "postgres"):
            with ExitStack() as stack:
                if kind == "sqlite":
                    folder = stack.enter_context(tempfile.TemporaryDirectory())
                    urls = [f"sqlite:///{folder}/{size}.db" for size in sizes]
                else:
                    cluster = stack.enter_context(Cluster())
                    urls = [cluster.create_database() for _ in sizes]
                ids = [fill(url, size, App) for url, size in zip(urls, sizes, strict=True)]
                print(f"\n{kind}: {sizes[0]:,} jobs, and {sizes[1]:,}")
                measure(urls, ids)


if __name__ == "__main__":
    main()
