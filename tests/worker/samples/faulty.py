"""Jobs for workers in processes of their own. Each tells what it does in a shared log."""

import asyncio
import ctypes
import multiprocessing
import os
import signal
import subprocess
import time
from pathlib import Path

import attrs

from handloom import Backoff, Execution, JobListener, Outcome, Scheduler, job
from handloom.stores.session import Session
from handloom.worker import lease_keeper, run


@attrs.frozen
class Task:
    label: str


def tell(event, request):
    with open(Path(os.environ["SCENE"], "events"), "a") as log:
        log.write(f"{event} {request.label} {os.getpid()}\n")


def is_open(request):
    return Path(os.environ["SCENE"], f"open-{request.label}").exists()


class Tells(JobListener):
    def after(self, execution: Execution, outcome: Outcome) -> None:
        if outcome.failed:
            tell(f"{outcome.kind}:{type(outcome.error).__name__}", execution.request())


@job(max_attempts=1)
class Quick:
    async def handle(self, request: Task) -> None:
        tell("end", request)


@job(max_attempts=1)
class Waits:
    async def handle(self, request: Task) -> None:
        tell("start", request)
        while not is_open(request):
            await asyncio.sleep(0.01)
        tell("end", request)


@job(max_attempts=1)
@attrs.define
class EndsInTheGrace:
    execution: Execution

    async def handle(self, request: Task) -> None:
        tell("start", request)
        while not self.execution.is_wanted_back:
            await asyncio.sleep(0.01)


@job(max_attempts=1)
class BlocksTheLoop:
    async def handle(self, request: Task) -> None:
        wait_deafly(request)


@job(max_attempts=1)
class Deaf:
    def handle(self, request: Task) -> None:
        wait_deafly(request)


@job(max_attempts=2, timeout=0.1, backoff=Backoff.fixed(0))
class DeafAndLate:
    def handle(self, request: Task) -> None:
        wait_deafly(request)


@job(max_attempts=2, timeout=0.3, backoff=Backoff.fixed(0))
@attrs.define
class LeavesAProgram:
    execution: Execution

    async def handle(self, request: Task) -> None:
        if self.execution.details.attempt == 1:
            leave_a_program(request)
            await asyncio.sleep(600)
        tell("start", request)


@job(max_attempts=1)
class LeavesAnOrphan:
    def handle(self, request: Task) -> None:
        leave_a_program(request)


def leave_a_program(request):
    """The shell exits at once, so the program is not even the worker's descendant."""
    line = f'sleep 600 & echo "program {request.label} $!" >> "$SCENE/events"'
    subprocess.run(["sh", "-c", line], check=True)


@job(max_attempts=1)
class InterruptsAProgram:
    def handle(self, request: Task) -> int:
        with subprocess.Popen(["sleep", "20"]) as program:
            program.send_signal(signal.SIGINT)
        return program.returncode


@job(max_attempts=1, persist_data="always")
@attrs.define
class Counts:
    execution: Execution

    def handle(self, request: Task) -> int:
        runs = self.execution.job_data["runs"] = self.execution.job_data.get("runs", 0) + 1
        wait_deafly(request)
        return int(runs)


def wait_deafly(request):
    tell("start", request)
    while not is_open(request):
        time.sleep(0.01)
    tell("end", request)


@job(max_attempts=1)
@attrs.define
class Attentive:
    execution: Execution

    def handle(self, request: Task) -> None:
        tell("start", request)
        self.execution.cancellation.wait()
        tell("stop", request)


@job(max_attempts=1)
@attrs.define
class LeavesAFollowUp:
    quick: "Scheduler[Echo]"

    async def handle(self, request: Task) -> int:
        await self.quick.enqueue(Echo(request.label), follow="detached")
        wait_deafly(request)
        return os.getpid()


@attrs.frozen
class Echo:
    label: str


@job
class FollowUp:
    async def handle(self, request: Echo) -> None:
        tell("follow", request)


@job(max_attempts=1)
class HoldsTheGil:
    def handle(self, request: Task) -> None:
        tell("start", request)
        if not is_open(request):
            ctypes.PyDLL(None).sleep(600)


@job(max_attempts=1)
class JamsClaims:
    def handle(self, request: Task) -> None:
        tell("start", request)

        def jam(*_):
            while not is_open(request):
                time.sleep(0.01)
            run.TIME_TO_OBEY = 0
            time.sleep(600)

        # The process is found stuck after one lease, and lives on until the test opens the gate.
        lease_keeper.LEAST_STALL, run.TIME_TO_OBEY = 0, 600
        Session.exchange_sync = jam


@job(max_attempts=1)
class Forks:
    def handle(self, request: Task) -> int | None:
        forking = multiprocessing.get_context("fork")
        child = forking.Process(target=wait_deafly, args=(request,))
        child.start()
        while f"start {request.label}" not in Path(os.environ["SCENE"], "events").read_text():
            time.sleep(0.01)
        child.terminate()
        child.join()
        return child.exitcode


@job(max_attempts=1)
class ExitsInATask:
    async def handle(self, request: Task) -> None:
        async def leave():
            raise SystemExit(3)

        await asyncio.gather(leave())


@job(max_attempts=1)
class Poison:
    async def handle(self, request: Task) -> None:
        tell("start", request)
        os.kill(os.getpid(), signal.SIGKILL)


@job(max_attempts=1)
class ExitsQuietly:
    async def handle(self, request: Task) -> None:
        tell("start", request)
        os._exit(0)


@job(max_attempts=2, backoff=Backoff.fixed(0))
class Fails:
    def handle(self, request: Task) -> None:
        raise ValueError(request.label)
