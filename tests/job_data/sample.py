"""The jobs of the job data tests. Each notes in `seen` what it was run with."""

import asyncio
import enum
from dataclasses import dataclass, field
from typing import Generic, TypedDict, TypeVar

import attrs

from handloom import Backoff, Data, Execution, JobMiddleware, job

T = TypeVar("T")
seen = []


class Colour(enum.Enum):
    RED = 1


@dataclass
class Cursor:
    page: int
    ids: list[int] = field(default_factory=list)


@dataclass
class Box(Generic[T]):
    item: T


class Limits(TypedDict):
    most: int


@job
@dataclass
class Shows:
    execution: Execution

    async def handle(self) -> None:
        seen.append(self.execution.data)


@job(backoff=Backoff.fixed(0), max_attempts=2)
@dataclass
class Scribbles:
    execution: Execution

    def handle(self) -> None:
        seen.append(repr(self.execution.data))
        self.execution.data["items"].append("scribble")
        self.execution.data["new"] = 1
        self.execution.job_data["unsaved"] = 1
        raise RuntimeError("again")


class PeeksAtInput(JobMiddleware):
    async def invoke(self, execution, next):
        if execution.details.job_name == "pages":
            seen.append(execution.input(Cursor))
        await next()


@job
class Pages:
    async def handle(self, request: Cursor) -> None: ...


@attrs.define
class Lookback:
    lookback_days: Data[int] = 30

    async def handle(self) -> None:
        seen.append(self.lookback_days)


@job(max_attempts=1)
class ByDefault(Lookback): ...


@job(max_attempts=1, on_mismatch="raise")
class Raises(Lookback): ...


@job(max_attempts=1, on_mismatch="warn")
class Warns(Lookback): ...


@job(max_attempts=1, on_mismatch="ignore")
class Ignores(Lookback): ...


@job(max_attempts=1)
@dataclass
class Rich:
    colour: Data[Colour]
    cursor: Data[Cursor | None] = None
    box: Data[Box[int] | None] = None
    limits: Data[Limits | None] = None

    def handle(self) -> None:
        seen.append((self.colour, self.cursor, self.box, self.limits))


@dataclass
class Stateful:
    """Does to its `job_data` what the test has put in `seen`."""

    execution: Execution

    async def handle(self) -> None:
        step = seen.pop(0)
        await step(self.execution.job_data)


@job(max_attempts=1, persist_data=True)
class Saves(Stateful): ...


@job(max_attempts=1, persist_data="always")
class AlwaysSaves(Stateful): ...


@job(persist_data=True)
@dataclass
class Counts:
    execution: Execution

    async def handle(self) -> int:
        data = self.execution.job_data
        count = data.read("count", int, default=0) + 1
        await asyncio.sleep(0)
        data["count"] = count
        return count
