"""Whether a behavior matches a handler, as far as the live classes can tell.

Selecting is the generator's work. This only notices that a selection has gone stale, so it gives
no answer wherever the two could disagree: protocols, libraries' classes and type arguments.
"""

from typing import Any, TypeVar, get_args, get_origin

from typing_extensions import is_protocol

from handloom.declarations.behaviors import Behavior
from handloom.staleness.annotations import bases_of, members_of, same_package


def selects(behavior: type, request: object, response: object) -> bool | None:
    for base in bases_of(behavior):
        if get_origin(base) is Behavior:
            takes, gives = get_args(base)
            verdicts = {_fits(behavior, takes, request), _fits(behavior, gives, response)}
            if False in verdicts:
                return False
            return True if verdicts == {True} and takes is not gives else None
    return None


def _fits(behavior: type, pattern: object, actual: object) -> bool | None:
    found = _plain_class(actual, behavior)
    if not isinstance(pattern, TypeVar):
        wanted = _plain_class(pattern, behavior)
        return wanted is found if wanted and found else None
    try:
        bound, constraints = pattern.__bound__, pattern.__constraints__
    except NameError:  # The bound is evaluated lazily, and only type checkers import it.
        return None
    if bound is None:
        return None if constraints else True
    base = _plain_class(bound, behavior)
    if base and found and same_package(base, behavior) and not is_protocol(base):
        return base in found.__mro__
    return None


def _plain_class(annotation: object, owner: type) -> type | None:
    found, *others = members_of(annotation, owner)
    if others or not isinstance(found, type) or found is Any:
        return None
    # A subscripted pydantic model is a new class, and a TypedDict has no record of its bases.
    hides_bases = "[" in found.__name__ or hasattr(found, "__required_keys__")
    return None if hides_bases else found
