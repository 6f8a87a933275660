"""Places inside a value, and the errors that name them."""

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from handloom.errors import PayloadError

MAX_DEPTH = 100
"""How often a recursive type, or `Json`, may nest. It keeps well inside Python's own limit."""

Place: TypeAlias = "str | tuple[Place, str | int | list[Any] | None]"
"""Where a value is: the root's name, or the enclosing place paired with a field's name, an index,
`[key]`, or `None` for a level of recursion. Pairs are far cheaper than text, which only an error
needs."""

_LONGEST_PATH = 24


class OtherCodeError(PayloadError):
    """Stored data has a field, a member or a tag that only other code knows."""


class ConstraintError(ValueError):
    """A value breaks a constraint that its class declares."""


def path_of(at: Place) -> str:
    steps = []
    while not isinstance(at, str):
        at, step = at
        if isinstance(step, str):
            steps.append(f".{step}" if step.isidentifier() else f"[{show(step)}]")
        elif step is not None:
            steps.append(f"[{step if isinstance(step, int) else show(step[0])}]")
    steps.reverse()
    if len(steps) > _LONGEST_PATH:
        steps[_LONGEST_PATH // 2 : -_LONGEST_PATH // 2] = ["[...]"]
    return at + "".join(steps)


def show(value: object) -> str:
    """Spell a scalar briefly and anything else by its type, whose `repr` might leak or be huge."""
    if type(value) is str:
        return f'"{reprlib.repr(value)[1:-1]}"'
    if type(value) is int and value.bit_length() > 128:
        return "a very large int"
    if value is None or type(value) in (bool, int, float):
        return repr(value)
    return type(value).__qualname__


def refusal(problem: str, at: Place) -> PayloadError:
    return PayloadError(problem, path_of(at))


def mismatch(expected: str, value: object, at: Place) -> PayloadError:
    return refusal(f"should be {expected}, found {show(value)}", at)


def unknown(expected: str, value: object, at: Place) -> OtherCodeError:
    return OtherCodeError(f"should be {expected}, found {show(value)}", path_of(at))


@contextmanager
def refusing(at: Place) -> Iterator[None]:
    """Turn whatever a class's own code raises into a refusal."""
    try:
        yield
    except (PayloadError, RecursionError):
        raise
    except Exception as error:
        # attrs' validators add the attribute and the value to their message.
        has_message = len(error.args) > 1 and isinstance(error.args[0], str)
        message = error.args[0] if has_message else error
        kind = "" if type(error) is ConstraintError else f" ({type(error).__name__})"
        raise refusal(f"is refused by its class: {message}{kind}", at) from error


def deeper(at: Place) -> Place:
    """Enter one more level of a recursive type. A cycle ends here too."""
    depth, outer = 0, at
    while not isinstance(outer, str):
        outer, step = outer
        depth += step is None
    if depth >= MAX_DEPTH:
        raise refusal(f"nests more than {MAX_DEPTH} levels deep, or is part of a cycle", at)
    return (at, None)
