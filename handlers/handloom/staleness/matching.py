"""Compares live annotations with the types that the generator saw."""

import collections.abc
from typing import Any, Literal

from handloom.staleness.annotations import (
    DEEPEST,
    UNDEFINED,
    UNKNOWN,
    annotated_members,
    field_annotation,
    is_complete,
    members_of,
    split_generic,
)


def field_matches(cls: type, name: str, expected: object) -> bool:
    """Tell whether a field of a class, its own or inherited, is still annotated as `expected`."""
    return annotation_matches(*field_annotation(cls.__mro__, name), expected)


def annotation_matches(owner: object, annotation: object, expected: object, depth: int = 0) -> bool:
    """Tell whether an annotation written in the class or function `owner` means `expected`.

    Spelling does not count: aliases, `Annotated`, `Optional` and the order of a union. What
    cannot be known at run time matches anything: a type variable, a name that only stubs define,
    and `Any` on the expected side.
    """
    found = members_of(annotation, owner, imports=is_complete(expected))
    wanted = members_of(expected, owner)
    if Any in wanted or depth == DEEPEST:
        return True
    known = [member for member in found if member is not UNKNOWN]
    return all(
        any(_same(member, other, owner, depth) for other in wanted) for member in known
    ) and (
        len(known) < len(found)
        or all(any(_same(member, other, owner, depth) for member in found) for other in wanted)
    )


def mark_matches(
    owner: object, annotation: object, expected: object, mark: str, is_marked: bool
) -> bool:
    """Tell whether an annotation is still inside `Injected` or `Data`, or still outside it."""
    members = annotated_members(annotation, owner, imports=is_complete(expected))
    if any(type(note) is str and note == mark for _, notes in members for note in notes):
        return is_marked
    # What cannot be read may be an alias that has the mark.
    return not is_marked or any(member in (UNKNOWN, UNDEFINED, Any) for member, _ in members)


def _same(found: Any, wanted: Any, owner: object, depth: int) -> bool:
    if found == wanted:
        return True
    (origin, arguments), (other_origin, others) = split_generic(found), split_generic(wanted)
    if origin != other_origin or origin is Literal:
        return False
    if origin is collections.abc.Callable or not arguments or not others:
        return True
    # Trailing type parameters may have defaults, which only one side spells out.
    return (origin is not tuple or len(arguments) == len(others)) and all(
        annotation_matches(owner, argument, other, depth + 1)
        for argument, other in zip(arguments, others, strict=False)
    )
