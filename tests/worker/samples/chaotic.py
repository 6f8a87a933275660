"""The jobs of the chaos run. Each run of one is a line in a log that all workers share."""

import asyncio
import os
import time
from typing import Literal

import attrs

from handloom import Abort, Backoff, JobDetails, Scheduler, job


@attrs.frozen
class Plan:
    pause: float = 0.0
    fate: Literal["succeed", "fail once", "fail"] = "succeed"


@attrs.frozen
class Sprout:
    parent: str


def tell(event, subject):
    with open(os.environ["CHAOS_LOG"], "a") as log:
        log.write(f"{event} {subject}\n")


def finish(details):
    """The parent is the supervisor, which is the process that the chaos run starts and kills."""
    tell("done", f"{details.job_id} {os.getppid()}")


def meet_fate(plan, details):
    if plan.fate == "fail":
        raise Abort
    if plan.fate == "fail once" and details.attempt == 1:
        raise ValueError
    finish(details)


@job(max_attempts=20, backoff=Backoff.fixed(0.01))
@attrs.define
class OnLoop:
    details: JobDetails

    async def handle(self, request: Plan) -> None:
        tell("run", self.details.job_id)
        await asyncio.sleep(request.pause)
        meet_fate(request, self.details)


@job(max_attempts=20, backoff=Backoff.fixed(0.01))
@attrs.define
class OnThread:
    details: JobDetails

    def handle(self, request: Plan) -> None:
        tell("run", self.details.job_id)
        time.sleep(request.pause)
        meet_fate(request, self.details)


@job(max_attempts=20, backoff=Backoff.fixed(0.01))
@attrs.define
class Grows(OnLoop):
    sprouts: Scheduler[Sprout]

    async def handle(self, request: Plan) -> None:
        await self.sprouts.enqueue(Sprout(self.details.job_id), follow="before")
        await OnLoop.handle(self, request)


@job(
    max_attempts=20,
    backoff=Backoff.fixed(0.01),
    ordered=True,
    group_concurrency=2,
    group_rate="10/s",
)
@attrs.define
class Flows(OnLoop): ...


@job(max_attempts=20)
def debounced(document: str, revision: int) -> None:
    tell("revision", f"{document} {revision}")


@job(max_attempts=2, timeout=0.2, backoff=Backoff.fixed(0.01))
@attrs.define
class Hangs:
    details: JobDetails

    def handle(self) -> None:
        tell("run", self.details.job_id)
        time.sleep(3600)


@job(max_attempts=20)
@attrs.define
class Sprouts:
    details: JobDetails

    async def handle(self, request: Sprout) -> None:
        tell("run", self.details.job_id)
        tell("sprout", f"{request.parent} {self.details.job_id}")
        finish(self.details)
