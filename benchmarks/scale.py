"""What a million jobs that it cannot run cost a worker, and its memory over a million that it can.

The targets: under twice the time on an empty table, and flat memory under 150 MB.
"""

import asyncio
import importlib
import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil

from benchmarks.harness import compare, generated_project, seconds
from benchmarks.store_features import stores
from handloom._util.ids import new_ids
from handloom.stores.records import NewJob, ServedJob, WorkerProfile
from handloom.stores.session import Session

SOURCE = """
from handloom import job

@job
class Plain:
    async def handle(self, request: int) -> None: ...

@job(queue="paused")
class Paused:
    async def handle(self, request: int) -> None: ...
"""
ROWS, AT_ONCE = 1_000_000, 50_000
BALLAST = {
    "future": {"name": "plain", "delay": 86_400_000_000},
    "of an unknown name": {"name": "unknown"},
    "in a paused queue": {"name": "paused", "queue": "paused"},
}
CLAIMS = 50


def make_app(url):
    return importlib.import_module("scale.generated").App(url)


def filled(url, rows=ROWS, **fields):
    with make_app(url) as app:
        app.admin.queues.pause_sync("paused")
        contract = app._wiring.registry.job("plain").contract
        for _ in range(rows // AT_ONCE):
            app._wiring.storage.store.insert_sync(
                [NewJob(id, "1", contract=contract, **fields) for id in new_ids(AT_ONCE)]
            )
    return url


def start_and_run_one(url):
    with make_app(url) as app:
        app.jobs.plain.enqueue_sync(1)
    with make_app(url) as app:
        return seconds(lambda: asyncio.run(app.worker().drain())) * 1000


def claim_ten(url):
    with make_app(url) as app:
        app.jobs.plain.enqueue_many_sync(range(10 * (CLAIMS + 1)))
        served = [
            ServedJob(job.name, job.contract, job.policy) for job in app._wiring.registry.jobs()
        ]
        session = Session(app._wiring.storage.store, WorkerProfile(served))
        jobs = session.exchange_sync([], [], 10).jobs
        start = time.perf_counter()
        for _ in range(CLAIMS):
            jobs = session.exchange_sync(jobs, [], 10).jobs
        elapsed = time.perf_counter() - start
        session.exchange_sync(jobs, [], 0)
        session.leave().result()
    return elapsed / CLAIMS * 1000


def drain_and_report_memory(kind, url, root):
    command = [sys.executable, "-m", "handloom", "worker", "--drain", "--store", url]
    environment = {**os.environ, "PYTHONPATH": str(root)}
    samples = []
    with subprocess.Popen(command, cwd=root, env=environment, stdout=subprocess.DEVNULL) as worker:
        while worker.poll() is None:
            with suppress(psutil.NoSuchProcess):
                processes = psutil.Process(worker.pid).children()
                samples.append(max((each.memory_info().rss for each in processes), default=0) / 1e6)
            time.sleep(0.1)
    with make_app(url) as app:
        count = app.admin.counts_sync()["succeeded"]
    ends = [len(samples) * quarter // 4 for quarter in range(5)]
    peaks = [f"{max(samples[ends[at] : ends[at + 1]]):.0f}" for at in range(4)]
    print(f"\n{kind}: peak MB in each quarter of draining {count:,}: {', '.join(peaks)}")


def main():
    with generated_project("scale", SOURCE) as root, stores() as kinds:
        for kind, new_url in kinds.items():
            finished = filled(new_url(), name="plain")
            drain_and_report_memory(kind, finished, root)
            urls = {"an empty table": filled(new_url(), 0), "a million finished": finished}
            for title, fields in BALLAST.items():
                urls[f"a million {title}"] = filled(new_url(), **fields)
            measures = {
                "start and run one job": start_and_run_one,
                "settle and claim ten": claim_ten,
            }
            for title, measure in measures.items():
                runs = {name: partial(measure, url) for name, url in urls.items()}
                compare(f"{kind}: {title}", runs, unit="ms", rounds=9)


if __name__ == "__main__":
    main()
