"""An installed library's types, in the idioms of generated SDKs."""

from __future__ import annotations

import enum
import os
from collections.abc import Callable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any, Generic, Protocol, Required, TypeVar

import pydantic
from typing_extensions import TypedDict

T = TypeVar("T", covariant=True)

if TYPE_CHECKING:
    import absent_imaging.image

    class SequenceNotStr(Protocol[T]):
        def __getitem__(self, index: int, /) -> T: ...
        def __len__(self) -> int: ...
        def __iter__(self) -> Iterator[T]: ...

    class Colour(enum.StrEnum): ...

    class Size(enum.IntEnum):
        SMALL = 1

    Id = str
else:
    SequenceNotStr = Sequence
    Colour = enum.StrEnum("Colour", {name.upper(): name for name in ["red", "blue"]})
    Size = enum.IntEnum("Size", ["SMALL", "LARGE"])
    Id = Any

Region = enum.Enum("Region", {name: len(name) for name in ["north", "east"]})


def required(**options: Any) -> Any:
    return pydantic.Field(**options)


class Base(pydantic.BaseModel):
    model_config = {"extra": "allow", "defer_build": True}


class Reply(Base):
    id: Id
    title: str = required(max_length=5)


class Later(Base):
    id: Id
    seen_at: int | None = pydantic.Field(default=None, alias="seenAt")


class Page(Base, Generic[T]):
    data: list[T]


class Params(TypedDict, total=False):
    names: Required[str | SequenceNotStr[str]]
    file: bytes | IO[bytes] | os.PathLike[str] | list[absent_imaging.image.Image]
    on_done: Callable[[], None]
    metadata: dict[str, object]
    colour: Colour
    size: Size
    region: Region


class Server(TypedDict):
    api_key: str


class Client: ...
