"""Read a value as a type: as it is, else from its string form, and never with loss."""

from collections import Counter, abc
from decimal import Decimal
from enum import Enum
from itertools import chain
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from handloom.errors import JobDataTypeError, PayloadError
from handloom.jobs.data.codec import Unresolved, to_json
from handloom.jobs.data.scalars import SCALARS, parse_enum, scalar_of, write_enum
from handloom.serialization import Serializer, serializer_for

_CONTAINERS: dict[Any, type] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable), list),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), set),
    **dict.fromkeys((dict, abc.Mapping, abc.MutableMapping), dict),
    frozenset: frozenset,
    tuple: tuple,
}


class _UnknownTypeError(Exception):
    """There is no rule here for the type."""


def read(key: str, value: Any, target: Any, serializer: Serializer[Any] | None = None) -> Any:
    """Convert one entry. The type's own `serializer` covers what has no rule here."""
    try:
        try:
            converted = _convert(value, target)
        except _UnknownTypeError:
            if serializer is None:
                advice = "use a scalar, an enum, a declared payload type, or a collection of those"
                raise PayloadError(advice) from None
            return _record(value, serializer)
        if serializer and serializer.check:
            serializer.check(converted, "value")
        return converted
    except ValueError as error:
        # The value stays out of the message, which ends up in logs.
        stored = _type_name(str if isinstance(value, Unresolved) else type(value))
        reason = f": {error}" if isinstance(error, PayloadError) else ""
        raise JobDataTypeError(
            f"Job data {key!r} is stored as {stored}, and cannot be read as "
            f"{_type_name(target)}{reason}"
        ) from None


def _convert(value: Any, target: Any) -> Any:
    origin, arguments = get_origin(target), get_args(target)
    if type(value) is target or target in (Any, object):
        return value
    if target is None or target is NoneType:
        _require(value is None)
        return None
    if target in SCALARS:
        return _scalar(value, target)
    if isinstance(target, type) and issubclass(target, Enum):
        _require(not isinstance(value, Enum))
        return parse_enum(_text(value), target)
    if origin is Annotated:
        return _convert(value, arguments[0])
    if origin in (Union, UnionType):
        return _first_fit(value, arguments)
    if origin is Literal:
        fits = (choice for choice in _by_type(value, arguments) if _reads_as(value, choice))
        choice = next(fits, ...)
        _require(choice is not ...)
        return choice
    if kind := _CONTAINERS.get(origin or target):
        return _container(value, kind, arguments)
    if serializer := serializer_for(target):
        return _record(value, serializer)
    # A NewType, or an alias made by the `type` statement.
    if inner := getattr(target, "__supertype__", None) or getattr(target, "__value__", None):
        return _convert(value, inner)
    if isinstance(target, type) and isinstance(value, target):
        return value
    raise _UnknownTypeError


def _type_name(target: Any) -> str:
    return target.__name__ if isinstance(target, type) else str(target)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def _text(value: object) -> str:
    if isinstance(value, Enum):
        return write_enum(value)
    if scalar := scalar_of(value):
        return scalar.write(value)
    raise ValueError


def _scalar(value: object, target: type) -> Any:
    if isinstance(value, Enum) and isinstance(value, target):
        value = value.value
    if isinstance(value, float) and target is int:
        value = Decimal(value)  # A large float's shortest spelling is not its value.
    _require(target is not bytes or isinstance(value, str | bytes))
    return SCALARS[target].parse(_text(value))


def _by_type(value: object, choices: tuple[Any, ...]) -> list[Any]:
    return sorted(choices, key=lambda choice: type(choice) is not type(value))


def _reads_as(value: object, choice: object) -> bool:
    try:
        return bool(_convert(value, type(choice)) == choice)
    except ValueError:
        return False


def _first_fit(value: object, members: tuple[Any, ...]) -> Any:
    for member in sorted(members, key=lambda each: type(value) not in (each, get_origin(each))):
        try:
            return _convert(value, member)
        except ValueError:
            continue
    raise ValueError


def _container(value: Any, kind: type, arguments: tuple[Any, ...]) -> Any:
    if isinstance(value, str):
        value = msgspec.json.decode(value)
    if kind is dict:
        _require(isinstance(value, dict))
        key_type, item_type = arguments or (Any, Any)
        result = {_convert(key, key_type): _convert(item, item_type) for key, item in value.items()}
    else:
        _require(isinstance(value, list | tuple | set | frozenset))
        is_fixed = kind is tuple and arguments and arguments[-1] is not ...
        types = arguments if is_fixed else (arguments[:1] or (Any,)) * len(value)
        result = kind(_convert(item, each) for item, each in zip(value, types, strict=True))
    _require(len(result) == len(value))
    # Return the stored container if nothing was converted, so that changes to it can be saved.
    is_as_stored = type(value) is kind and _identities(result) == _identities(value)
    return value if is_as_stored else result


def _identities(container: Any) -> Counter[int]:
    values = container.values() if isinstance(container, dict) else ()
    return Counter(map(id, chain(container, values)))


def _record(value: object, serializer: Serializer[Any]) -> Any:
    if isinstance(value, str):
        try:
            return serializer.loads(str(value), "value")
        except ValueError:
            if isinstance(value, Unresolved):
                raise
    try:
        serializer.dumps(value, "value")  # Only it can check a TypedDict or a generic record.
    except ValueError:
        if type(value) is not dict:
            raise
        try:
            return serializer.loads(to_json(value), "value")
        except TypeError:
            raise ValueError from None
    return value
