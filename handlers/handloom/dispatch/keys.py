"""The keys under which scopes keep services: one for a type, however it is spelt."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import or_
from types import NoneType
from typing import Any, Literal, NewType, get_args, get_origin

from handloom.staleness.annotations import UNKNOWN, members_of


def keyed(instances: Mapping[Any, object] | None) -> dict[Any, object]:
    return {key_of(service): each for service, each in instances.items()} if instances else {}


def key_of(service: Any) -> Any:
    """Spell a type as generated code does: with no alias, `Annotated` or `typing.Dict`."""
    if isinstance(service, type | NewType):
        return service
    members = members_of(service, None)
    # Generated code leaves a recursive alias as it is.
    if UNKNOWN in members or any(_mentions(member, service, []) for member in members):
        return service
    return reduce(or_, map(_member_key, members)) if members[1:] else _member_key(members[0])


def _member_key(member: Any) -> Any:
    origin: Any = get_origin(member)
    arguments = get_args(member)
    if origin is None or origin is Literal:
        return member
    if origin is Callable and arguments and isinstance(arguments[0], list):
        return origin[[*map(_argument_key, arguments[0])], _argument_key(arguments[1])]
    return origin[tuple(map(_argument_key, arguments))] if hasattr(member, "__args__") else origin


def _argument_key(argument: object) -> object:
    key = key_of(argument)
    return None if key is NoneType else key


def _mentions(form: object, alias: object, seen: list[object]) -> bool:
    """Tell whether a type holds the alias, be it through other aliases."""
    if form in seen or get_origin(form) is Literal:
        return False
    seen.append(form)
    parts = form if isinstance(form, list) else [*get_args(form), *members_of(form, None)]
    return any(part == alias or _mentions(part, alias, seen) for part in parts if part != form)
