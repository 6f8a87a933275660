"""A worker process from the inside: the `Host` that its worker runs in."""

import asyncio
import multiprocessing
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import NoReturn, TypeAlias
from wsgiref.simple_server import WSGIServer

import psutil

from handloom._util.threads import in_thread
from handloom.jobs.execution import Execution
from handloom.jobs.middleware import Extension, JobListener
from handloom.jobs.outcome import Outcome
from handloom.stores.records import ClaimedJob, Settlement
from handloom.supervision import messages, programs, script
from handloom.supervision.messages import PULSE_INTERVAL, ChildConfig, EndedAttempt, Message
from handloom.worker import Worker
from handloom.worker.attempt import RunningAttempt
from handloom.worker.stop_signals import on_stop_signals

Main: TypeAlias = Callable[["Supervised"], None]


def enter(main: Main, config: ChildConfig, pipe: Connection, start: script.Script | None) -> None:
    """Begin a worker process. Jobs find it as they would find one that was started by hand."""
    programs.lead_new_session()
    if sys.platform != "win32":
        os.set_inheritable(pipe.fileno(), False)
    multiprocessing.set_start_method(None, force=True)
    with suppress(OSError):  # For a debugger. There may be no standard input.
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
    # An app may start a Prometheus exporter on import, while another process still has its port.
    WSGIServer.allow_reuse_port = True
    process = Supervised(config, pipe)
    in_thread("pulse", process.pulse_and_await_stop)
    # Handled and not ignored, since a program inherits the ignoring of a signal.
    with on_stop_signals(process.stop):
        try:
            if start:
                start.run_around(partial(main, process))
            else:
                main(process)
        finally:
            if script.is_waiting():  # The script has failed, as it would in another process.
                process.send(messages.CannotServe(1))


class Supervised:
    def __init__(self, config: ChildConfig, pipe: Connection) -> None:
        self.config = config
        self.max_jobs, self.suspects = config.max_jobs, config.suspects
        self._pipe = pipe
        self._sending = threading.Lock()
        self._worker: Worker | None = None
        self._worker_id: str | None = None
        self._healthy = True
        self._stopped = False
        self._attempts = _AttemptLog()

    def serve(self, worker: Worker, announce: Callable[[], None]) -> None:
        wiring = worker._wiring

        async def serve() -> None:
            async with wiring.app:
                await worker.serve(drain=self.config.drain, host=self)
                self._pulse()
                self.send(messages.Finished())

        if self.config.reports_attempts:
            wiring.extensions.append(Extension(listeners=[self._attempts]))
        self._worker = worker
        self.send(messages.Ready(wiring.storage.url))
        if self.config.announces:
            announce()
        with asyncio.Runner() as runner:
            task = runner.get_loop().create_task(serve())
            while not task.done():
                # A job's callback can let these out of the loop. A real signal raises neither.
                with suppress(SystemExit, KeyboardInterrupt):
                    runner.run(asyncio.wait([task]))
            task.result()

    def stop(self) -> None:
        """Begin the grace period. A service manager may signal this process and its supervisor."""
        if self._worker is None:
            os._exit(0)
        if not self._stopped:
            self._stopped = True
            self._worker.stop()

    def pulse_and_await_stop(self) -> None:
        try:
            while True:
                self._pulse()
                if self._pipe.poll(PULSE_INTERVAL):
                    at_once = self._pipe.recv()
                    self.stop()
                    if at_once and self._worker:
                        self._worker.stop()
        except (EOFError, OSError):  # Whoever killed the supervisor meant to kill the worker.
            programs.kill_with_programs(os.getpid())

    def _pulse(self) -> None:
        with self._sending:
            self._pipe.send(messages.Pulse(self._healthy, self._attempts.take()))

    def send(self, message: Message) -> None:
        with self._sending:
            self._pipe.send(message)

    def report(self, worker_id: str, healthy: bool) -> None:
        self._healthy = healthy
        if worker_id != self._worker_id:
            self._worker_id = worker_id
            self.send(messages.Serving(worker_id))

    def is_too_large(self) -> bool:
        limit = self.config.max_memory
        return limit is not None and psutil.Process().memory_info().rss > limit

    def has_programs_younger_than(self, seconds: float) -> bool:
        return programs.any_younger_than(seconds)

    def isolate(self, suspects: list[ClaimedJob]) -> None:
        self.send(messages.Suspects(suspects))

    def ask_for_replacement(self) -> None:
        self.send(messages.Retiring())

    def give_up(self, ends: list[Settlement]) -> NoReturn:
        # On the side, because the stuck job may hold the stream's lock.
        with suppress(TimeoutError):
            in_thread("flush", sys.stdout.flush).exception(PULSE_INTERVAL)
        self._pulse()
        self.send(messages.GivingUp(ends))
        while True:
            time.sleep(PULSE_INTERVAL)


class _AttemptLog(JobListener):
    def __init__(self) -> None:
        self._ended: deque[EndedAttempt] = deque()

    def after(self, execution: Execution, outcome: Outcome) -> None:
        began = isinstance(execution, RunningAttempt) and execution.started_at
        seconds = time.monotonic() - began if began else None
        name, queue = execution.binding.name, execution.job.queue
        self._ended.append(EndedAttempt(name, queue, outcome.kind, seconds))

    def take(self) -> list[EndedAttempt]:
        return [self._ended.popleft() for _ in range(len(self._ended))]
