"""Classes with constraints and code of their own, as applications write them."""

import dataclasses
import typing
from contextvars import ContextVar
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, Generic, Literal, NamedTuple, NewType, TypeVar

import annotated_types
import attr
import attrs
import msgspec
import pydantic
import typing_extensions
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PositiveInt
from pydantic_core import core_schema
from typing_extensions import TypeAliasType, TypedDict

from handloom import (
    ContextVarExtractor,
    Data,
    Inbox,
    Injected,
    converter,
    job,
    service,
    uses_context,
)

T = TypeVar("T")
Cents = TypeAliasType("Cents", Annotated[int, Field(gt=0)])
Several = TypeAliasType("Several", Annotated[list[T], Field(min_length=1)], type_params=(T,))
Tree = TypeAliasType("Tree", "PositiveInt | list[Tree]")
Count = NewType("Count", PositiveInt)
Code = pydantic.constr(max_length=2)

if TYPE_CHECKING:
    Unseen = Annotated[int, Field(gt=0)]


def positive(number):
    if number <= 0:
        raise TypeError("not positive")
    return number * 2


class Aliased(BaseModel):
    amount: Cents


class Split(BaseModel):
    amount: PositiveInt
    tags: list[str] = []

    @pydantic.field_validator("tags", mode="before")
    @classmethod
    def split(cls, text):
        return text.split(",")


class Wrapped(BaseModel):
    amount: Annotated[int, Field(gt=0), pydantic.WrapValidator(lambda text, f: f(text.strip()))]


class Validated(BaseModel):
    amount: Annotated[int, AfterValidator(positive)]


class Whole(BaseModel):
    amount: int

    @pydantic.model_validator(mode="after")
    def check(self):
        self.amount = positive(self.amount)
        return self


class Either(BaseModel):
    amount: PositiveInt | str | float | Literal[-1] | None


class Called(BaseModel):
    amount: pydantic.conint(gt=0)


class Deferred(BaseModel, defer_build=True):
    amount: PositiveInt = Field(alias="sum")


@pydantic.dataclasses.dataclass
class Managed:
    amount: PositiveInt


class Struct(msgspec.Struct):
    amount: Annotated[int, msgspec.Meta(gt=0)] | None


@dataclasses.dataclass
class Plain:
    amount: Cents


@attrs.frozen
class Frozen:
    amount: "Annotated[int, annotated_types.Gt(0)]"


class Row(NamedTuple):
    amount: Count


class Entry(TypedDict):
    amount: Annotated[int, AfterValidator(positive)]


@dataclasses.dataclass
class Hooked:
    amount: int

    def __post_init__(self):
        positive(self.amount)


@job
def pay(amount: Cents) -> None: ...


class Deep(BaseModel, str_max_length=3):
    several: Several[Cents] = [1]
    tree: Tree = 1
    names: dict[str, tuple[int, Code]] = {}
    price: Decimal = Field(default=Decimal(1), decimal_places=2)
    codes: pydantic.conlist(Code, max_length=1) = []


@dataclasses.dataclass
class DeepPlain:
    tree: Tree = 1
    sizes: dict[str, list[Annotated[int, msgspec.Meta(le=9)]] | str] | None = None
    when: pydantic.AwareDatetime | None = None
    limit: PositiveInt = 0
    code: Annotated[Code, Field(pattern="^a")] = "a"
    step: Annotated[float, Field(multiple_of=0.1)] = 0.1
    hints: Annotated[list[int] | pydantic.JsonValue, Field(union_mode="left_to_right")] = None


@dataclasses.dataclass
class Assigned:
    amount: int = Field(gt=0)


class Defaulted(BaseModel):
    limit: int = Field(default=0, gt=0)
    items: list[PositiveInt] = Field(default_factory=list, min_length=1)
    cls: int = 1


class Required(BaseModel):
    kind: str
    reason: str | None = Field(default=None, validate_default=True)

    @pydantic.field_validator("reason")
    @classmethod
    def explain(cls, reason, info):
        return reason or {"refund": "asked"}[info.data["kind"]]


class Unwrapped(BaseModel):
    id: PositiveInt

    @pydantic.model_validator(mode="before")
    @classmethod
    def unwrap(cls, data):
        return data["object"]


class Parsed(BaseModel):
    day: Annotated[date, BeforeValidator(lambda x: datetime.strptime(x, "%d/%m/%Y").date())]
    blob: pydantic.Base64Bytes = b""
    listed: pydantic.Json[list[PositiveInt]] = []
    upper: Annotated[str, pydantic.StringConstraints(to_upper=True, pattern="^[a-z]*$")] = ""


class InContext(BaseModel):
    tenant: str

    @pydantic.field_validator("tenant")
    @classmethod
    def known(cls, tenant, info):
        assert tenant in info.context["tenants"]
        return tenant


class Swapped(BaseModel):
    left: PositiveInt = Field(alias="right")
    right: PositiveInt = Field(alias="left")

    def __init__(self, pair):
        super().__init__(right=pair[0], left=pair[1])


@dataclasses.dataclass
class Money:
    text: str

    @classmethod
    def __get_pydantic_core_schema__(cls, source, handler):
        parse = core_schema.no_info_after_validator_function
        return parse(lambda text: cls(text.strip()), core_schema.str_schema(min_length=1))


class Priced(BaseModel):
    price: Money


class Opaque:
    def __eq__(self, other):
        return isinstance(other, Opaque)


@converter.register_unstructure_hook
def opaque_to_none(value: Opaque) -> Any:
    return None


@converter.register_structure_hook
def none_to_opaque(data: Any, _: type) -> Opaque:
    return Opaque()


class Arbitrary(BaseModel, arbitrary_types_allowed=True):
    thing: Opaque
    amount: PositiveInt


@dataclasses.dataclass
class Box(Generic[T]):
    held: T
    others: "list[Box[T]]" = dataclasses.field(default_factory=list)
    limit: PositiveInt = 0


class Keyed(TypedDict, Generic[T]):
    held: T


@dataclasses.dataclass
class Crate(Box[PositiveInt]):
    pass


class Page(BaseModel, Generic[T]):
    items: list[T] = Field(default_factory=list, min_length=1)
    title: str = "longer than a shelf allows"


class Shelf(BaseModel, str_max_length=3):
    box: Box[PositiveInt]
    page: Page[Cents] | None = None


@attrs.frozen
class Cart:
    box: Box[Keyed[Cents]] | None


class Floor(ContextVarExtractor[PositiveInt], key="floor"):
    var = ContextVar("floor")


class Returning(Generic[T]):
    def handle(self, request: int) -> T:
        return request


@job(max_attempts=1)
@uses_context(Floor)
@attrs.define
class Lift(Returning[Annotated[int, annotated_types.Lt(10)]]):
    _speed: Data[PositiveInt] = 0


@job(max_attempts=1)
def carry(load: Data["list[Cents] | None"] = None) -> PositiveInt:
    return 0


class Labelled(Keyed[Cents]):
    label: int


class Relabelled(Labelled, Generic[T]):
    more: T


class Kept(typing.TypedDict, Generic[T]):
    held: T


class KeptCents(Kept[Cents]):
    pass


class KeptTwice(KeptCents):
    """On Python 3.11, this class has no record of its base."""


class KeptThrice(KeptTwice, total=False):
    label: int


Amount = typing_extensions.TypeVar("Amount", default=Cents)


@dataclasses.dataclass
class Purse(Generic[Amount]):
    held: Amount


@dataclasses.dataclass
class Wallet(Purse):
    pass


@attr.s
class Classic:
    amount = attr.ib(type=PositiveInt)


class Handed(Keyed[list[T]], Generic[T]):
    pass


@service
@attrs.define
class Teller:
    words: "Inbox[Annotated[str, annotated_types.MaxLen(2)]]"


@job
def tally(counts: Injected[Inbox[PositiveInt]], teller: Injected[Teller]) -> str:
    return counts.receive_sync() * teller.words.receive_sync()
