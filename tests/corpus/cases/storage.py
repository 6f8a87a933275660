import enum
import logging
import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    Protocol,
    TypeAlias,
    TypedDict,
    TypeVar,
)
from uuid import UUID

import attrs
import msgspec
import pydantic

from handloom import Data, Json, RenamedFrom, handler, job

T = TypeVar("T")
UserId = NewType("UserId", int)
Tree: TypeAlias = "int | list[Tree]"
Leaky: TypeAlias = "dict[str, Leaky] | object"
Days: TypeAlias = Data[int]


class Color(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Sized(Protocol):
    def size(self) -> int: ...


class Shape(ABC):
    @abstractmethod
    def area(self) -> float: ...


@attrs.frozen
class Box(Generic[T]):
    item: T


@dataclass
class Vague:
    anything: Any
    thing: object
    items: list
    box: Box
    callback: Callable[[int], None]
    sized: Sized
    shape: Shape
    leaky: Leaky


@job
class StoresVague:
    def handle(
        self,
        # expect[unstorable]: payload.box is a bare Box
        # expect[unstorable]: payload.callback is a callable
        # expect[unstorable]: payload.sized is the protocol
        # expect[unstorable]: payload.shape is the abstract class
        # expect[unstorable]: payload.leaky is object
        request: Vague,
    ) -> None: ...


class Live(NamedTuple):
    db: sqlite3.Connection
    log: logging.Logger
    done: threading.Event


class Login(pydantic.BaseModel):
    code: pydantic.SecretStr


@job
class StoresLive:
    # expect[live-object]: payload.db
    # expect[live-object]: payload.log
    # expect[live-object]: payload.done
    # expect[secret]: result.code
    def handle(self, request: Live) -> Login:
        raise NotImplementedError


class Account(TypedDict):
    password: str


@job
class StoresCredential:
    # expect[credential]: payload.password
    def handle(self, request: Account) -> None: ...


@job
class AcceptsCredential:
    def handle(self, request: Account) -> None: ...  # type: ignore[handloom-credential]


Password = NewType("Password", str)


@job
@attrs.define
class StoresData:
    # expect[unstorable]: data.extra
    extra: Data[object]
    # expect[credential]: data.api_key
    api_key: Data[str]
    # expect[credential]: data.password
    password: Data[Password]
    # expect[constructor]: put it outermost
    limit: list[Data[int]] = attrs.Factory(list)
    days: Days = 30

    def handle(self) -> None: ...


@job
class TakesDataByPosition:
    # expect[constructor]: put it after the `/`
    def __init__(self, days: Days, /) -> None: ...

    def handle(self) -> None: ...


@handler
class SoundWithoutStorage:
    def handle(self, request: Vague) -> Live:
        raise NotImplementedError


class Point(NamedTuple):
    x: float
    y: float = 0


class Extras(TypedDict, total=False):
    note: NotRequired[str]
    more: "list[Extras]"


class Line(msgspec.Struct):
    price: Decimal


class Address(pydantic.BaseModel):
    street: str = pydantic.Field(default="")
    _cache: object


@dataclass
class Everything:
    registry: ClassVar[object]
    _: KW_ONLY
    seed: InitVar[int] = 0
    user: Annotated[UserId, RenamedFrom("uid")]
    moment: datetime | None
    paths: Mapping[UUID, Sequence[Path]]
    pair: tuple[int, bytes]
    choice: Literal["a", 1, Color.RED]
    nested: Box[Point] | Line | Address
    tree: Tree
    extras: Extras
    free: Json
    parent: "Everything | None" = field(default=None)


@job
class SoundWithEverything:
    def handle(self, request: Everything) -> tuple[Color, ...]:
        return ()
