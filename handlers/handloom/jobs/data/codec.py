"""The stored form of a data map.

A map is a JSON object with the user's own keys. Strings, booleans, null and ordinary numbers stand
as they are. Any other value is an array led by a tag, such as `["uuid", "..."]`, so no key is
reserved. A tag that this version does not know is read as text and written back unchanged.
"""

import math
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from typing import Any

import msgspec

from handloom.dispatch.bindings import DataField
from handloom.errors import PayloadError
from handloom.jobs.data.scalars import SCALARS, parse_enum, scalar_of, write_enum
from handloom.serialization import serializer_for
from handloom.serialization.problems import MAX_DEPTH

Node = Any
"""One value in its stored form, before it is written as JSON."""

_COLLECTIONS: dict[str, type] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_BY_TAG = {scalar.tag: scalar for scalar in SCALARS.values()}


class Unresolved(str):
    """The string form of a stored value whose class is not at hand. `read` can still convert it."""

    node: Node


def dumps(
    data: Mapping[str, Any] | None, fields: Iterable[DataField] = (), *, as_strings: bool = False
) -> str | None:
    """Return the text to store, or None for no data. Raise `PayloadError` if it would not load."""
    if data is None or data == {}:
        return None
    return to_json(encode_map(data, fields, as_strings=as_strings))


def parse(text: str | None) -> dict[str, Node]:
    try:
        return msgspec.json.decode(text, type=dict[str, Node]) if text else {}
    except msgspec.DecodeError as error:
        raise PayloadError(f"is not a stored map: {error}", "data") from None


def readable(text: str) -> str:
    """Return a stored map as plain JSON, for people and other programs. It loads no class."""
    return to_json({key: _plain(node, open_records=True) for key, node in parse(text).items()})


def path_of(key: str) -> str:
    return f"data[{key!r}]"


def to_json(node: Node) -> str:
    return msgspec.json.encode(node).decode()


def encode_map(
    data: Mapping[str, Any], fields: Iterable[DataField] = (), *, as_strings: bool = False
) -> dict[str, Node]:
    if not isinstance(data, Mapping):
        raise PayloadError(f"should be a mapping, found {type(data).__name__}", "data")
    declared = {field.name: field.serializer for field in fields}
    nodes = {}
    for key, value in data.items():
        path = path_of(key)
        if not isinstance(key, str):
            raise PayloadError("has a key that is not a string", path)
        try:
            node = encode(value, path)
        except PayloadError:
            # Only the field's declaration can say how to write a `Page[Order]`, for one.
            if key not in declared:
                raise
            node = ["json", declared[key].dumps(value, path).decode()]
        nodes[_checked_text(key, path)] = string_form(node, key) if as_strings else node
    return nodes


def encode(value: object, path: str, depth: int = 0) -> Node:
    kind = type(value)
    if depth > MAX_DEPTH:
        raise PayloadError(f"is nested past {MAX_DEPTH} levels, or holds itself", path[:200])
    if value is None or kind is bool:
        return value
    if isinstance(value, Unresolved):
        return value.node
    if isinstance(value, Enum):
        return ["enum", _class_name(kind), write_enum(value)]
    if isinstance(value, list | tuple | set | frozenset) and kind in _COLLECTIONS.values():
        items = [encode(item, f"{path}[{at}]", depth + 1) for at, item in enumerate(value)]
        # A set's order varies between runs, and must not pass for a change.
        return [kind.__name__, items if kind in (list, tuple) else sorted(items, key=to_json)]
    if isinstance(value, dict) and kind is dict:
        pairs = [
            [encode(part, f"{path}[{pair[0]!r}]", depth + 1) for part in pair]
            for pair in value.items()
        ]
        return ["dict", pairs]
    if kind not in SCALARS and (serializer := serializer_for(kind)):
        return ["record", _class_name(kind), serializer.dumps(value, path).decode()]
    return _encode_scalar(value, path)


def _encode_scalar(value: object, path: str) -> Node:
    scalar = scalar_of(value)
    if scalar is None:
        raise PayloadError(
            f"has the type {type(value).__name__}, which job data cannot load again; store a "
            "scalar, an enum, a declared payload type, or a list, tuple, set or dict of those",
            path,
        )
    try:
        text = _checked_text(scalar.write(value), path)
        again = scalar.parse(text)
        if again != value and again == again:  # Only NaN differs from itself.
            raise ValueError(f"it would come back as {again!r}")
    except (ValueError, ArithmeticError) as error:
        raise PayloadError(f"cannot be stored exactly: {error}", path) from None
    is_plain = (
        isinstance(again, str)
        or (isinstance(again, int) and again.bit_length() < 64)
        or (isinstance(again, float) and math.isfinite(again))
    )
    return again if is_plain else [scalar.tag, text]


def _checked_text(text: str, path: str) -> str:
    try:
        return text.encode().decode()
    except UnicodeEncodeError:
        raise PayloadError("holds a lone surrogate", path) from None


def decode(node: Node) -> Any:
    # A value that no longer loads, as when its class has changed, fails only code that reads it.
    with suppress(ValueError):
        match node:
            case str() | int() | float() | None:
                return node
            case [str(tag), str(text)] if tag in _BY_TAG:
                return _BY_TAG[tag].parse(text)
            case [str(tag), list(items)] if tag in _COLLECTIONS:
                return _COLLECTIONS[tag](map(decode, items))
            case ["dict", list(pairs)]:
                return {decode(key): decode(value) for key, value in pairs}
            case ["enum" | "record", str(name), str(text)] if cls := _loaded_class(name):
                if issubclass(cls, Enum):
                    return parse_enum(text, cls)
                if serializer := serializer_for(cls):
                    return serializer.loads(text)
    unresolved = Unresolved(node_text(node))
    unresolved.node = node
    return unresolved


def lost_class(value: object) -> str | None:
    """Return the name of an enum or a record, anywhere in a decoded value, that did not load."""
    match value:
        case Unresolved(node=["enum" | "record", str(name), _]):
            return name
        case list() | tuple() | set() | frozenset() | dict():
            parts = value.items() if isinstance(value, dict) else value
            return next(filter(None, map(lost_class, parts)), None)
    return None


def string_form(node: Node, key: str) -> str:
    """Return text from which `read` gets the value back, given its type."""
    if node is None:
        raise PayloadError("is None, which has no string form; leave the key out", path_of(key))
    return node_text(node)


def node_text(node: Node) -> str:
    plain = _plain(node)
    return to_json(plain) if isinstance(plain, list | dict) else str(plain)


def _plain(node: Node, *, open_records: bool = False) -> Any:
    """Drop the tags, leaving what JSON can say by itself."""
    inner = partial(_plain, open_records=open_records)
    match node:
        case ["dict", list(pairs)]:
            return {node_text(key): inner(value) for key, value in pairs}
        case [str(), list(items)]:
            return [inner(item) for item in items]
        case ["record" | "json", *_, str(text)] if open_records:
            return msgspec.json.decode(text)
        case [*_, text]:
            return text
    return node


def _class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _loaded_class(name: str) -> type | None:
    """Look a class up among those already imported. Stored data never causes an import."""
    module, _, qualname = name.partition(":")
    found: object = sys.modules.get(module)
    for part in qualname.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found if isinstance(found, type) else None
