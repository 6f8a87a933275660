import asyncio
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from handloom import Extension, JobMiddleware
from handloom._util.clock import ManualClock

SAMPLES = Path(__file__).parent / "samples"
PATIENCE = 60


@pytest.fixture(scope="session")
def scripted(make_project):
    return make_project({"jobs.py": SAMPLES / "scripted.py"}).generate()


@pytest.fixture(scope="session")
def faulty(make_project):
    return make_project({"jobs.py": SAMPLES / "faulty.py"}, listeners=["jobs.Tells"]).generate()


class Stage:
    """An app whose jobs run what the test hands to `play`."""

    def __init__(self, project, url, **options):
        self.jobs = project.module("jobs")
        self.script = self.jobs.Script()
        self.events = self.script.events
        self.app = project.App(url, overrides={self.jobs.Script: self.script}, **options)
        self.kind = "on_loop"

    async def enqueue(self, body, *, job="{}", **options):
        """Enqueue a job that calls `body`, a plain function or one that gives an awaitable."""
        name = job.format(self.kind)

        async def on_loop(execution):
            result = body(execution)
            return await result if asyncio.iscoroutine(result) else result

        self.script.body = body if name.endswith("on_thread") else on_loop
        payload = () if name == "patient" else (self.jobs.Step(7),)
        return await getattr(self.app.jobs, name).enqueue(*payload, **options)

    async def play(self, body=lambda execution: None, *, worker=None, **options):
        """Enqueue, drain and return the job's record."""
        handle = await self.enqueue(body, **options)
        await self.app.worker(**worker or {}).drain()
        return await self.app.admin.get(handle.id)

    def middleware(self, invoke):
        """Include an async function of `(execution, next)` as a library's middleware."""
        kind = type(invoke.__name__, (JobMiddleware,), {"invoke": staticmethod(invoke)})
        self.app.include(Extension(middleware=[kind()]))


@pytest.fixture
async def stage(scripted):
    """On `memory://`, with a clock that stands still."""
    stage = Stage(scripted, "memory://", clock=ManualClock())
    async with stage.app:
        yield stage


@pytest.fixture(params=["on_loop", "on_thread"])
def either(stage, request):
    """Once with an async job, and once with a sync one."""
    stage.kind = request.param
    return stage


@pytest.fixture
async def stored(scripted, store_url):
    """On each real store."""
    stage = Stage(scripted, store_url)
    async with stage.app:
        yield stage


def raising(*errors):
    """A job body that raises each error on one run, and then succeeds."""
    left = list(errors)

    def body(execution):
        if left:
            raise left.pop(0)

    return body


async def eventually(condition):
    async with asyncio.timeout(PATIENCE):
        while not (await found if asyncio.iscoroutine(found := condition()) else found):
            await asyncio.sleep(0.005)


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


class Scene:
    """Worker processes on one store, and the log that their jobs write."""

    def __init__(self, project, url, folder):
        self.project, self.url, self.folder = project, url, folder
        self.app = project.App(url)
        self.workers = []
        (folder / "events").touch()

    def enqueue(self, job, label, **options):
        payload = self.project.module("jobs").Task(label)
        return getattr(self.app.jobs, job).enqueue_sync(payload, **options)

    def worker(self, *options, url=None, program=("handloom",)):
        log = self.folder / f"worker-{len(self.workers)}.log"
        with log.open("w") as output:
            process = self.project.start(
                *program,
                "worker",
                *options,
                env={"SCENE": str(self.folder), "HANDLOOM_STORE": url or self.url},
                stdout=output,
                stderr=output,
                process_group=0,
            )
        process.output = log.read_text
        process.serving = lambda: self.processes_of(process)
        self.workers.append(process)
        return process

    def processes_of(self, supervisor):
        """Those of its processes that the store knows as workers."""
        live = {worker.pid for worker in self.app.admin.workers_sync()}
        return [each for each in psutil.Process(supervisor.pid).children() if each.pid in live]

    def pids(self, event, label):
        """The process of each time that a job told of an event."""
        lines = map(str.split, (self.folder / "events").read_text().splitlines())
        return [int(line[2]) for line in lines if line[:2] == [event, label]]

    def open(self, label):
        (self.folder / f"open-{label}").touch()

    def record(self, handle):
        return self.app.admin.get_sync(handle.id)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, [worker.output() for worker in self.workers]
            time.sleep(0.01)

    def started(self, *labels, times=1):
        self.until(lambda: all(len(self.pids("start", label)) >= times for label in labels))

    def reaches(self, handle, state):
        self.until(lambda: self.record(handle).state == state)
        return self.record(handle)

    def close(self):
        for worker in self.workers:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()
        self.app.close_sync()


@pytest.fixture
def make_scene(faulty, tmp_path):
    scenes = []

    def make(url=f"sqlite:///{tmp_path}/jobs.db", project=faulty):
        scenes.append(Scene(project, url, tmp_path))
        return scenes[-1]

    yield make
    for scene in scenes:
        scene.close()


@pytest.fixture
def scene(make_scene):
    """On SQLite, for what does not depend on the store."""
    return make_scene()


@pytest.fixture
def any_scene(store_url, make_scene):
    return make_scene(store_url)
