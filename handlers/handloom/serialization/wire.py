"""The wire layer: msgspec checks and codes it, and this module says where it found fault."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec

from handloom.errors import PayloadError
from handloom.serialization.problems import OtherCodeError, Place, path_of, refusal, show

Step: TypeAlias = Callable[[Any, Place], Any]
"""A writer, from a value to its wire form, or a reader, going back."""

if TYPE_CHECKING:
    Text: TypeAlias = Any
else:
    Text = str
"""The form of what is read as text, though a writer may leave it to msgspec to spell."""

TAG = "$type"
TAGGED_VALUE = "$value"
FIELDS_SET = "$set"
"""The entry in which a pydantic model keeps `model_fields_set`."""

MAX_DIGITS = 4000
"""The longest int: Python and msgspec both stop a little further on, at different points."""

_TOO_LARGE = 10**MAX_DIGITS
_MESSAGE = re.compile(r"(.*?)(?: - at `\$(.*)`)?", re.DOTALL)
_FIELD = re.compile(r"Object (contains unknown|missing required) field `(.*)`", re.DOTALL)
_EXPECTED = re.compile(r"Expected `(.*)`, got `\w+`")
_INDEX = re.compile(r"\[(\d+)\]")
_SURROGATE = re.compile("[\ud800-\udfff]")

encode = msgspec.json.Encoder().encode


class Wire(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A record as it is stored. A field that it does not know is an error, never dropped."""


def entries_of(wire: Wire) -> dict[str, Any]:
    """The JSON object that a wire record stands for, one level deep."""
    pairs = zip(wire.__struct_encode_fields__, msgspec.structs.astuple(wire), strict=True)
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
        return msgspec.convert(raw, form)
    except msgspec.ValidationError as error:
        raise explain(raw, form, str(error), at) from None


def explain(raw: Any, form: Any, message: str, at: Place) -> PayloadError:
    """Turn msgspec's message about `raw` into an error with the whole path and the value found."""

    def still_fails() -> bool:
        try:
            msgspec.convert(document, form)
        except msgspec.ValidationError as error:
            return str(error) == message
        return False

    parts = _MESSAGE.fullmatch(message)
    problem, path = (parts[1], parts[2] or "") if parts else (message, "")
    # Finding a key prunes the dicts on the way, and a union may yet offer `raw` to another member.
    document = found = msgspec.to_builtins(raw) if "[...]" in path else raw
    while path:
        step: Any
        if path.startswith("[...]") and type(found) is dict:
            step, path = _failing_key(found, still_fails), path.removeprefix("[...]")
            at = (at, [step])
        elif (index := _INDEX.match(path)) and type(found) is list:
            step, path = int(index[1]), path[index.end() :]
            at = (at, step)
        elif type(found) is dict and (names := [k for k in found if path.startswith(f".{k}")]):
            step = max(names, key=len)
            path, at = path[len(step) + 1 :], (at, step)
        else:
            return PayloadError(f"cannot be read: {problem}", path_of(at) + path)
        found = found[step]
    return _reword(problem, found, at)


def _failing_key(entries: dict[str, Any], still_fails: Callable[[], bool]) -> str:
    """msgspec does not say which key of a dict it stopped at, so halve the dict until it shows."""
    suspects = list(entries.items())
    while True:
        half = (len(suspects) + 1) // 2
        entries.clear()
        entries.update(suspects[:half])
        if len(suspects) == 1:
            return suspects[0][0]
        suspects = suspects[:half] if still_fails() else suspects[half:]


def _reword(problem: str, found: object, at: Place) -> PayloadError:
    if field := _FIELD.fullmatch(problem):
        if field[1] == "missing required":
            return refusal("is missing", (at, field[2]))
        return OtherCodeError("is not a field that this code knows", path_of((at, field[2])))
    if problem.startswith("Invalid enum value"):
        return OtherCodeError(f"is {show(found)}, which this code does not know", path_of(at))
    if expected := _EXPECTED.fullmatch(problem):
        return refusal(f"should be {expected[1]}, found {show(found)}", at)
    return refusal(f"cannot be read from {show(found)}: {problem}", at)


def check_encodable(wire: Any, at: Place) -> None:
    """Find what is too costly to look for in every str and int on the way out."""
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
