from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Protocol, TypedDict

from handloom import handler, job


@dataclass
class Changed:
    id: int


@dataclass
class Renamed(Changed):
    name: str


class Row(TypedDict):
    id: int


class HasId(Protocol):
    id: int


@handler(subscribe=True)
def on_renamed(event: Renamed) -> None: ...


@job(subscribe=True)
def on_either(event: Changed | Renamed) -> None: ...


@job(subscribe=True)
# generator[event]: take a union that names Renamed
def on_changed(event: Changed) -> None: ...


# expect[event]: must take the event
@handler(subscribe=True)
def on_two(event: Changed, extra: int) -> None: ...


# expect[event]: must take the event
@job(subscribe=True)
class OnNothing:
    def handle(self) -> None: ...


# expect[event]: cannot be told
@job(subscribe=True)
def on_row(event: Row) -> None: ...


# expect[event]: cannot be told
@handler(subscribe=True)
def on_protocol(event: HasId) -> None: ...


# expect[event]: cannot be told
@handler(subscribe=True)
def on_number(event: int | None) -> None: ...


# expect[event]: is a stream
@handler(subscribe=True)
async def on_stream(event: Changed) -> AsyncIterator[int]:
    yield 1
