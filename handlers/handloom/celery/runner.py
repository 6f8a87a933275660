"""Runs attempts for Celery's blocking tasks, on one event loop in each worker process."""

import asyncio
import os
import threading
from contextlib import suppress
from contextvars import Context

from celery.exceptions import SoftTimeLimitExceeded

from handloom.celery.greenlets import keep_loop_to_its_greenlet
from handloom.celery.limits import CeleryUnsupportedError
from handloom.dispatch.bindings import JobBinding
from handloom.jobs.outcome import Outcome
from handloom.jobs.wiring import Wiring
from handloom.stores.records import ClaimedJob
from handloom.worker.attempt import RunningAttempt
from handloom.worker.options import Settings
from handloom.worker.pipeline import Pipeline
from handloom.worker.settlements import settlement_of


class Runner:
    """The loop outlives each task, since async singletons are tied to it."""

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._starting = threading.Lock()
        # By process id: a forked child inherits its parent's loop, but not the thread.
        self._started: dict[int, tuple[asyncio.AbstractEventLoop, Pipeline]] = {}

    def attempt(self, binding: JobBinding, job: ClaimedJob) -> Outcome:
        loop, pipeline = self._start()
        attempt = RunningAttempt(self._wiring, binding, job)
        while True:
            running = Context().run(asyncio.run_coroutine_threadsafe, _run(pipeline, attempt), loop)
            try:
                outcome = running.result()
            except SoftTimeLimitExceeded as limit:  # Raised here, by a signal handler.
                attempt.interrupt("shutdown")
                if (outcome := running.result()).kind == "released":
                    return pipeline.outcome_of(RunningAttempt(self._wiring, binding, job), limit)
            if outcome.kind != "refired":
                return outcome
            attempt = attempt.refired()

    def tell_of(self, binding: JobBinding, job: ClaimedJob, outcome: Outcome) -> None:
        """Tell the listeners of an outcome that no attempt in this process has had."""
        loop, pipeline = self._start()
        telling = pipeline.tell_of(RunningAttempt(self._wiring, binding, job), outcome)
        Context().run(asyncio.run_coroutine_threadsafe, telling, loop).result()

    def _start(self) -> tuple[asyncio.AbstractEventLoop, Pipeline]:
        with self._starting:
            if os.getpid() not in self._started:
                loop = asyncio.new_event_loop()
                keep_loop_to_its_greenlet()
                threading.Thread(
                    target=_run_forever, args=[loop], name="handloom", daemon=True
                ).start()
                building = Pipeline.of(self._wiring, Settings())
                try:
                    pipeline = asyncio.run_coroutine_threadsafe(building, loop).result()
                except BaseException:
                    loop.call_soon_threadsafe(loop.stop)
                    raise
                self._started[os.getpid()] = loop, pipeline
            return self._started[os.getpid()]

    def close(self, **_signal: object) -> None:
        if started := self._started.pop(os.getpid(), None):
            loop, pipeline = started
            try:
                asyncio.run_coroutine_threadsafe(self._wiring.close(), loop).result()
            finally:
                loop.call_soon_threadsafe(pipeline.close)
                loop.call_soon_threadsafe(loop.stop)


def _run_forever(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit):  # asyncio lets it out of the loop from a task that a job started
            loop.run_forever()
            break
    loop.close()


async def _run(pipeline: Pipeline, attempt: RunningAttempt) -> Outcome:
    attempt.task = asyncio.current_task()
    try:
        outcome = await pipeline.run(attempt)
    except BaseException as error:
        outcome = pipeline.outcome_of(attempt, error)
    if outcome.succeeded and attempt.follow_ups:
        refusal = CeleryUnsupportedError(f"follow= in {attempt.binding.name}")
        outcome = Outcome("failed", error=refusal)
    if outcome.kind != "refired":
        settlement_of(attempt, outcome)  # For the log lines that Handloom's own worker writes.
    return outcome
