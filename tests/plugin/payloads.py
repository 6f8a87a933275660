"""A payload of every kind of type, which the plugin must read just as the generator does."""

import enum
from collections.abc import Mapping, Sequence, Set
from dataclasses import KW_ONLY, InitVar, dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import (
    Annotated,
    ClassVar,
    Final,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    Required,
    Self,
    TypeAlias,
    TypedDict,
    TypeVar,
)
from uuid import UUID

import attr
import attrs
import msgspec
import pydantic

from handloom import Data, Json, RenamedFrom, job, retired_fields

T = TypeVar("T")
UserId = NewType("UserId", int)
Tree: TypeAlias = "int | list[Tree]"
Pair: TypeAlias = tuple[T, T]
PREMIUM = "premium"


class Plan(enum.StrEnum):
    FREE = enum.auto()
    PAID = PREMIUM


class Level(enum.Enum):
    LOW = -1
    HIGH = 2
    TOP = HIGH


class Rights(enum.Flag):
    READ = enum.auto()
    WRITE = enum.auto()


class Point(NamedTuple):
    y: float
    x: float = 0


class Located(TypedDict):
    where: Point


class Note(Located, total=False):
    title: Required[str]
    replies: "list[Note]"
    author: NotRequired[UserId]


class Line(msgspec.Struct, kw_only=True):
    price: Decimal
    tags: list[str] = msgspec.field(default_factory=list)


class Address(pydantic.BaseModel):
    street: str = pydantic.Field(min_length=1)
    city: str = ""
    floor: Annotated[int, pydantic.Field(default=0)]


@attrs.frozen
class Box(Generic[T]):
    _item: T
    count: int = attrs.field()

    @count.default
    def _one(self) -> int:
        return 1


@attr.s
class Classic:
    size = attr.ib(type=int, default=0)


@retired_fields("gone")
@dataclass
class Everything:
    registry: ClassVar[int]
    _: KW_ONLY
    seed: InitVar[int] = 0
    fixed: Final[int] = 1
    user: Annotated[UserId, RenamedFrom("uid")]
    moments: tuple[date, time, datetime, timedelta]
    paths: Mapping[UUID, Sequence[Path]]
    labels: Set[bytes]
    pair: Pair[Plan]
    choice: Literal["a", 1, True, Level.LOW]
    enums: dict[Level, Rights]
    nested: Box[Point] | Annotated[Line, RenamedFrom("Row")] | Address | Classic
    tree: Tree
    note: Note
    free: Json
    parent: Self | None = field(default=None)

    def __post_init__(self, seed: int) -> None: ...


@job(queue="bulk", aliases=["old"])
@attrs.define
class Store:
    days: Data[int] = 30

    def handle(self, request: Everything) -> tuple[Plan, ...]:
        return ()
