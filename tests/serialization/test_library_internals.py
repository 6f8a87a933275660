"""Canaries: each fails when a library changes a private detail that Handloom reads."""

from typing import Generic, Literal, TypeVar

import attrs
import msgspec
import pydantic
import pytest

from handloom._util import pydantic_internals
from handloom.serialization import OtherCodeError, attrs_internals, msgspec_internals
from handloom.serialization.adapters.pydantic_models import PydanticAdapter

T = TypeVar("T")


@pytest.mark.parametrize("slots", [True, False])
def test_attrs_still_caches_a_hash_where_we_look(slots):
    cached, plain = (
        attrs.make_class("Point", ["x"], frozen=True, unsafe_hash=True, slots=slots, cache_hash=on)
        for on in (True, False)
    )
    value = cached(1)

    assert attrs_internals.caches_hash(cached) and not attrs_internals.caches_hash(plain)
    assert getattr(value, attrs_internals.CACHED_HASH) is None
    assert hash(value) == getattr(value, attrs_internals.CACHED_HASH)


def test_attrs_own_methods_can_still_be_told_from_the_users():
    @attrs.frozen
    class Point:
        def move(self): ...

    assert attrs_internals.is_from_attrs(Point.__setattr__.__code__)
    assert Point.__init__.__code__.co_filename.startswith("<")
    assert not attrs_internals.is_from_attrs(Point.move.__code__)


class Page(pydantic.BaseModel, Generic[T]):
    items: list[T] = []
    _note: str = "new"


def test_pydantic_still_keeps_a_models_state_where_we_look():
    page = pydantic_internals.new_model(Page[int], {"items": []}, {"items"}, None)
    page.model_post_init(None)

    assert page == Page[int](items=[])
    assert pydantic_internals.private_attributes(page) == {"_note": "new"}
    assert pydantic_internals.generic_parts(Page[int]) == (Page, (int,))
    assert pydantic_internals.generic_parts(Page) == (None, ())


@pytest.mark.filterwarnings("ignore::pydantic.PydanticDeprecatedSince20")
@pytest.mark.parametrize(
    ("decorator", "is_run"),
    [
        (lambda: pydantic.field_validator("items"), True),
        (lambda: pydantic.validator("items"), True),
        (lambda: pydantic.root_validator(skip_on_failure=True), True),
        (lambda: pydantic.root_validator(pre=True), False),
        (lambda: pydantic.model_validator(mode="before"), False),
    ],
)
def test_pydantic_still_puts_each_kind_of_validator_in_its_schema(decorator, is_run):
    seen = []

    class Checked(Page[int], defer_build=True):
        @decorator()
        def check(cls, value):
            seen.append(value)
            return value

    PydanticAdapter(Checked).rebuild({"items": [1]}, "payload")

    assert seen in ([[1]], [{"items": [1]}]) if is_run else seen == []


def test_pydantic_dataclasses_can_still_be_told_from_others():
    managed = pydantic.dataclasses.dataclass(type("Managed", (), {}))

    assert pydantic_internals.is_dataclass(managed)
    assert not pydantic_internals.is_dataclass(type("Derived", (managed,), {}))


class Parcel(msgspec.Struct, forbid_unknown_fields=True, rename="camel", kw_only=True):
    size: Literal["big"] = "big"
    weight_grams: int
    parts: dict[str, list[int]] = {}


def test_msgspec_still_describes_a_struct_as_its_public_view_does():
    fields = msgspec.structs.fields(Parcel)

    names = msgspec_internals.encoded_names(Parcel(weight_grams=1))
    assert list(names) == [field.encode_name for field in fields]
    for field in fields:
        assert msgspec_internals.has_default(Parcel, field.name) is not field.required


@pytest.mark.parametrize(
    ("raw", "message", "is_other_code"),
    [
        ({}, "payload.weightGrams is missing", False),
        ({"x": 1}, "payload.x is not a field that this code knows", True),
        ({"size": "s"}, 'payload.size is "s", which this code does not know', True),
        (
            {"parts": {"a": [], "b": [None]}},
            'payload.parts["b"][0] should be int, found None',
            False,
        ),
    ],
)
def test_msgspec_still_words_its_errors_as_we_parse_them(raw, message, is_other_code):
    with pytest.raises(msgspec.ValidationError) as raised:
        msgspec.convert(raw, Parcel)

    error = msgspec_internals.explain(raw, Parcel, str(raised.value), "payload")

    assert str(error) == message
    assert isinstance(error, OtherCodeError) is is_other_code
