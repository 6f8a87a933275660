"""Whether a behavior matches a handler, as far as the live classes can tell.

Selecting is the generator's work. This only notices that a selection has gone stale, so both of its
questions get a no wherever the two could disagree.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, TypeVar

from typing_extensions import is_protocol

from handloom.declarations.behaviors import Behavior
from handloom.staleness.annotations import UNKNOWN, same_package
from handloom.staleness.subtyping import ANY, Form, Reader, Type, ancestors, fits


def surely_matches(behavior: type, request: Type, response: Type) -> bool:
    solved: dict[object, Type] = {}

    def matches(pattern: Type, actual: Type) -> bool:
        """A type variable takes the members of a union that the others leave."""
        rest = set(actual)
        for form in sorted(pattern, key=lambda each: isinstance(each.origin, TypeVar)):
            if isinstance(variable := form.origin, TypeVar):
                left = frozenset(rest)
                meets_bound = any(fits(left, limit) for limit in _limits(variable))
                return bool(left) and meets_bound and solved.setdefault(variable, left) == left
            if form.origin is Any:
                return True
            if (member := next((each for each in rest if is_like(form, each)), None)) is None:
                return False
            rest.remove(member)
        return not rest

    def is_like(pattern: Form, actual: Form) -> bool:
        if pattern.origin != actual.origin:
            return False
        if pattern.arguments and len(actual.arguments) not in (0, len(pattern.arguments)):
            return False
        pairs = zip_longest(pattern.arguments, actual.arguments, fillvalue=ANY)
        return all(matches(*pair) for pair in pairs)

    patterns = _patterns(behavior)
    return bool(patterns) and all(map(matches, patterns, (request, response)))


def surely_misses(behavior: type, request: Type, response: Type) -> bool:
    """Only plain classes can tell, since stubs and type checkers may know more of the others."""

    def misses(pattern: Type, actual: Type) -> bool:
        if (found := _plain_class(actual)) is None:
            return False
        if wanted := _plain_class(pattern):
            return wanted is not found
        variables = [each.origin for each in pattern if isinstance(each.origin, TypeVar)]
        bases = [_plain_class(limit) for each in variables for limit in _limits(each)]
        return len(pattern) == len(variables) == 1 and all(
            base
            and same_package(base, behavior)
            and not is_protocol(base)
            and base not in found.__mro__
            for base in bases
        )

    return any(map(misses, _patterns(behavior), (request, response)))


def _patterns(behavior: type) -> Sequence[Type]:
    """Return the request and the response that a behavior is written for."""
    reader = Reader(behavior)
    variables = tuple(map(reader.read, getattr(behavior, "__parameters__", ())))
    bases = ancestors(Form(behavior, variables))
    return next((base.arguments for base in bases if base.origin is Behavior), ())


def _limits(variable: TypeVar) -> list[Type]:
    """Return the types of which one must accept what a type variable stands for."""
    try:
        limits = variable.__constraints__ or [*filter(None, [variable.__bound__])]
    except NameError:  # The bound is evaluated lazily, and only type checkers import it.
        limits = [UNKNOWN]
    # Nobody writes such a bound, but it may stand in for one that only type checkers see.
    limits = [UNKNOWN if each in (Any, object) else each for each in limits]
    return list(map(Reader(variable).read, limits)) or [ANY]


def _plain_class(type_: Type) -> type | None:
    if len(type_) != 1:
        return None
    ((found, arguments),) = type_
    # A TypedDict has no record of its bases.
    is_plain = isinstance(found, type) and not hasattr(found, "__required_keys__")
    return found if is_plain and found is not Any and not arguments else None
