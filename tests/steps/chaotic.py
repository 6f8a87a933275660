"""The jobs of the chaos run for steps. Each try gives a value that no other try can."""

import asyncio
import os
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import psycopg

from handloom import Backoff, Inbox, Injected, JobDetails, job, service, step

from .generated import Scope, Steps


@dataclass
class Plan:
    steps: int
    pause: float
    awaits_vote: bool


@dataclass
class Database:
    connection: Any


def connect(url: str) -> Any:
    if url.startswith("sqlite"):
        return sqlite3.connect(url.removeprefix("sqlite:///"), timeout=30)
    return psycopg.connect(url)


def tell(event: str, details: JobDetails, call: str, value: str) -> str:
    with open(os.environ["CHAOS_LOG"], "a") as log:
        log.write(f"{event} {details.job_id} {call} {value}\n")
    return value


@service
def database(scope: Scope) -> Iterator[Database]:
    with closing(connect(os.environ["HANDLOOM_STORE"])) as connection:
        scope.use_connection(connection)
        yield Database(connection)
        connection.commit()


@step
async def think(call: str, pause: float, details: Injected[JobDetails]) -> str:
    value = tell("ran", details, call, uuid.uuid4().hex)
    await asyncio.sleep(pause)
    return value


@step(max_attempts=1000, backoff=Backoff.fixed(0.2))
def write(
    call: str, pause: float, details: Injected[JobDetails], database: Injected[Database]
) -> str:
    value = tell("ran", details, call, uuid.uuid4().hex)
    time.sleep(pause)
    database.connection.execute(
        f"INSERT INTO written VALUES ('{details.job_id}', '{call}', '{value}')"
    )
    return value


@job(max_attempts=20, backoff=Backoff.fixed(0.2))
async def on_loop(
    plan: Plan, steps: Injected[Steps], votes: Injected[Inbox[str]], details: Injected[JobDetails]
) -> list[str]:
    async def chain(name: str) -> None:
        for number in range(plan.steps):
            call = f"{name}{number}"
            tell("saw", details, call, await steps.think(call, plan.pause))
            if number == 1:
                await steps.sleep(0.05)

    await asyncio.gather(chain("a"), chain("b"))
    return [await votes.receive() for _ in range(2 * plan.awaits_vote)]


@job(max_attempts=20, backoff=Backoff.fixed(0.2))
def on_thread(
    plan: Plan, steps: Injected[Steps], votes: Injected[Inbox[str]], details: Injected[JobDetails]
) -> list[str]:
    for number in range(plan.steps):
        tell("saw", details, f"w{number}", steps.write(f"w{number}", plan.pause))
    return [votes.receive_sync() for _ in range(2 * plan.awaits_vote)]
