"""Wire forms: the values that msgspec encodes as JSON, and checks as it decodes them."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec

from handloom._util import faked_dates
from handloom.serialization.msgspec_internals import encoded_names, explain
from handloom.serialization.problems import Place, refusal

Transform: TypeAlias = Callable[[Any, Place], Any]
"""A writer, from a value to its wire form, or a reader, going back."""

if TYPE_CHECKING:
    Text: TypeAlias = Any
else:
    Text = str
"""A wire form that is read as `str`. A writer may give a value that msgspec encodes as text."""

TAG = "$type"
TAGGED_VALUE = "$value"
FIELDS_SET = "$set"
"""The entry in which a pydantic model keeps `model_fields_set`."""
EXTRA = "$extra"
"""The entry for the fields that `extra="allow"` let into a model."""
ATTACHED = "$attached"
"""The entry for underscored attributes set on such a model, as an SDK sets `_request_id`."""
MODEL_STATE = (FIELDS_SET, EXTRA, ATTACHED)

MAX_DIGITS = 4000
"""The most digits in an int. It is below both Python's limit and msgspec's, which differ."""

_TOO_LARGE = 10**MAX_DIGITS
_SURROGATE = re.compile("[\ud800-\udfff]")

encode = msgspec.json.Encoder(enc_hook=faked_dates.write).encode


class Wire(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A record as it is stored. A field that it does not know is an error, never dropped."""


def entries_of(wire: Wire) -> dict[str, Any]:
    """The JSON object that a wire record stands for, one level deep."""
    pairs = zip(encoded_names(wire), msgspec.structs.astuple(wire), strict=True)
    return {name: value for name, value in pairs if value is not msgspec.UNSET}


def encoded(wire: Any, at: Place) -> bytes:
    try:
        return encode(wire)
    except ValueError:
        check_encodable(wire, at)
        raise


def as_json(wire: Any, at: Place) -> Any:
    """What a reader would be given for a wire value."""
    return msgspec.json.decode(encoded(wire, at))


def parse(raw: Any, form: Any, at: Place) -> Any:
    """Check decoded JSON against a wire form."""
    try:
        return msgspec.convert(raw, form, dec_hook=faked_dates.read)
    except msgspec.ValidationError as error:
        raise explain(raw, form, str(error), at) from None


def check_encodable(wire: Any, at: Place) -> None:
    """Refuse lone surrogates and huge ints, which writers skip since the search is slow."""
    for leaf, place in _leaves(wire, at):
        if type(leaf) is str and _SURROGATE.search(leaf):
            raise refusal("has a lone surrogate, which UTF-8 cannot hold; send it as bytes", place)
        if type(leaf) is int and abs(leaf) >= _TOO_LARGE:
            raise refusal(f"has more than {MAX_DIGITS} digits", place)


def _leaves(wire: Any, at: Place) -> Iterator[tuple[Any, Place]]:
    if isinstance(wire, Wire):
        for name, value in entries_of(wire).items():
            yield from _leaves(value, (at, name))
    elif type(wire) is dict:
        for key, value in wire.items():
            place = at if key == TAGGED_VALUE else (at, key if TAG in wire else [key])
            yield key, place
            yield from _leaves(value, place)
    elif type(wire) in (list, tuple):
        for index, value in enumerate(wire):
            yield from _leaves(value, (at, index))
    else:
        yield wire, at
