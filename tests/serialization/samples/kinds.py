"""A class of every kind that can be stored."""

from __future__ import annotations

import dataclasses
import datetime as dt
import enum
from collections.abc import Iterable, Mapping, Sequence, Set as AbstractSet
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    Self,
    TypeAlias,
    TypedDict,
    TypeVar,
)
from uuid import UUID

import attrs
import msgspec
import pydantic
from pydantic.json_schema import SkipJsonSchema

from handloom import Json, RenamedFrom, converter, retired_fields

T = TypeVar("T")
UserId = NewType("UserId", UUID)
Nested: TypeAlias = "int | list[Nested] | dict[str, Nested]"


class Color(enum.Enum):
    RED = "red"
    GREEN = "green"


class Level(enum.IntEnum):
    LOW = enum.auto()
    HIGH = enum.auto()


class Mood(enum.StrEnum):
    CALM = enum.auto()


class Planet(enum.Enum):
    EARTH = (5.97e24, 6.37e6)
    MARS = (6.42e23, 3.39e6)


class Access(enum.IntFlag):
    READ = 1 << 0
    WRITE = 1 << 1
    ALL = READ | WRITE


@attrs.frozen
class Line:
    sku: str
    quantity: int
    price: Decimal = Decimal(0)


@dataclasses.dataclass
class Plain:
    sku: str
    quantity: int
    price: float = 0.0


@dataclasses.dataclass
class Charge:
    sum: Decimal


@attrs.frozen
class Order:
    id: UserId
    placed: dt.datetime
    lines: list[Line]
    color: Color | None = None


@attrs.define
class Gift(Line):
    message: str = ""


@attrs.define
class Base:
    _private: int
    aliased: str = attrs.field(alias="other")


@attrs.define(kw_only=True)
class Featured(Base):
    cents: int = attrs.field(converter=lambda euros: int(euros) * 100, default=2)
    positive: int = attrs.field(default=1, validator=attrs.validators.gt(0))
    tags: list[str] = attrs.Factory(list)
    double: int = attrs.Factory(lambda self: self.positive * 2, takes_self=True)
    size: int = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self.tags.append("seen")
        self.size = len(self.tags)


@attrs.frozen(cache_hash=True)
class Hashed:
    name: str


@dataclasses.dataclass
class Derived:
    count: int

    def __post_init__(self) -> None:
        if self.count < 0:
            raise ValueError("count is negative")
        self.count += 1
        self.cache: dict[str, int] = {}


@dataclasses.dataclass
class Salted:
    digest: str
    salt: dataclasses.InitVar[str]

    def __post_init__(self, salt: str) -> None:
        self.digest += salt


@dataclasses.dataclass
class Late:
    value: int = dataclasses.field(init=False)


@dataclasses.dataclass(frozen=True)
class Shadows:
    """Fields named like the types and variables that generated code uses."""

    date: dt.date
    list: Sequence[int]
    UUID: UUID
    value: str
    at: float
    wire: bytes
    größe: int = 0


class Point(NamedTuple):
    x: float
    y: float = 0.0


class Movie(TypedDict):
    title: str
    year: NotRequired[int | None]


class Both(TypedDict):
    terms: list[Both | Either]
    op: Literal["and"]


class Either(TypedDict):
    terms: list[Both | Either]
    op: Literal["or"]


Headers = TypedDict("Headers", {"content-type": str, "class": Decimal}, total=False)


class Profile(pydantic.BaseModel):
    user_name: str = pydantic.Field(alias="userName")
    age: int | None = pydantic.Field(default=None, ge=0)
    _note: str = ""

    @pydantic.field_validator("user_name")
    @classmethod
    def shout(cls, name: str) -> str:
        return name + "!"


class Loose(pydantic.BaseModel, extra="allow"):
    name: str


class Tags(pydantic.RootModel[list[str]]):
    pass


class Stock(pydantic.BaseModel):
    count: pydantic.PositiveInt
    checked: pydantic.AwareDatetime


class Batch(pydantic.BaseModel):
    sizes: list[pydantic.PositiveInt]


class Reminder(pydantic.BaseModel):
    due: pydantic.FutureDatetime


class Paint(pydantic.BaseModel, use_enum_values=True):
    color: Color
    levels: dict[Color, list[Level]] | None = None
    base: Color = Color.RED


@attrs.frozen
class Route:
    stops: Sequence[str] = attrs.field(validator=attrs.validators.instance_of(tuple))


@dataclasses.dataclass
class Priced:
    cents: int

    def __post_init__(self) -> None:
        self.cents *= 100
        self.label = f"{self.cents} cents"


@pydantic.dataclasses.dataclass
class Parcel:
    grams: int = pydantic.Field(default=1, gt=0)


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class Slotted:
    name: str


class HasNote:
    __slots__ = ("_note",)


@attrs.define
class Noted(HasNote):
    number: int


@dataclasses.dataclass
class FreeForm:
    anything: Any
    thing: object
    table: dict  # type: ignore[type-arg]
    items: list  # type: ignore[type-arg]


class Marked(pydantic.BaseModel):
    skipped: SkipJsonSchema[int] | SkipJsonSchema[None]
    duck: pydantic.SerializeAsAny[Point]
    trusted: pydantic.SkipValidation[Decimal]


class Page(pydantic.BaseModel, Generic[T]):
    items: list[T]


class Reading(msgspec.Struct, frozen=True, rename="camel"):
    sensor_id: int
    unit: str = "C"

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "sensor_id", self.sensor_id + 1)


@attrs.frozen
class Box(Generic[T]):
    item: T


@attrs.frozen
class LineBox(Box[Line]):
    pass


@dataclasses.dataclass
class Node:
    children: list[Self]


@attrs.frozen
class Cat:
    name: str


@attrs.frozen
class Dog:
    name: str


@attrs.frozen
class Card:
    last_four: str
    kind: Literal["card"] = "card"


@attrs.frozen
class Cash:
    kind: Literal["cash"] = "cash"


@retired_fields("fax")
@attrs.frozen
class Contact:
    email: Annotated[str, RenamedFrom("mail", "address")]
    born: Annotated[dt.date, RenamedFrom("birthday")] | None = None
    pet: Cat | Annotated[Dog, RenamedFrom("Hound")] | None = None


@attrs.frozen
class Collections:
    sequence: Sequence[str] = ()
    iterable: Iterable[int] = ()
    members: AbstractSet[int] = frozenset()
    mapping: Mapping[str, int] = attrs.Factory(dict)


@attrs.frozen
class Keys:
    numbers: dict[int, str]
    ids: dict[UUID, Path]
    days: dict[dt.date, Line]
    colors: dict[Color, Level]
    levels: dict[Level, Json]


class Version:
    def __init__(self, *parts: int) -> None:
        self.parts = parts

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Version) and self.parts == other.parts


@converter.register_unstructure_hook
def version_to_data(version: Version) -> dict[str, Any]:
    return {"parts": list(version.parts[:3])}


@converter.register_structure_hook
def data_to_version(data: dict[str, Any], _: type) -> Version:
    return Version(*data["parts"])


@converter.register_unstructure_hook
def fraction_to_text(fraction: Fraction) -> str:
    return str(fraction)


@converter.register_structure_hook
def text_to_fraction(text: str, _: type) -> Fraction:
    return Fraction(text)
