"""What the metadata of `Annotated` asks of a value, in the spelling of each library."""

import math
import operator
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from typing import Annotated, Any, TypeGuard

from handloom.serialization.constraints.schemas import Schema
from handloom.serialization.problems import ConstraintError
from handloom.staleness.annotations import package_of

_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
"""The default context refuses a remainder whose quotient has over 28 digits."""


def _is_multiple(value: Any, bound: Any) -> Any:
    if isinstance(value, float) or isinstance(bound, float):
        # 0.3 is a multiple of 0.1, though not in binary, so allow for the rounding of a few sums.
        return math.isclose(value / bound, round(value / bound), rel_tol=1e-14)
    if isinstance(value, Decimal):
        return _is_decimal_multiple(value, Decimal(bound))
    return value % bound == 0


def _is_decimal_multiple(value: Decimal, bound: Decimal) -> bool:
    sign, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int):  # It is infinite, or no number.
        return False
    # Zeros beyond the bound's twos and fives change nothing, and those of 1E+999999999 fill memory.
    enough = bound.adjusted() + 4 * len(bound.as_tuple().digits)
    return not _EXACT.remainder(Decimal((sign, digits, min(exponent, enough))), bound)


_BOUNDS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "gt": (operator.gt, "be greater than {}"),
    "ge": (operator.ge, "be greater than or equal to {}"),
    "lt": (operator.lt, "be less than {}"),
    "le": (operator.le, "be less than or equal to {}"),
    "min_length": (lambda value, bound: len(value) >= bound, "have a length of at least {}"),
    "max_length": (lambda value, bound: len(value) <= bound, "have a length of at most {}"),
    "multiple_of": (_is_multiple, "be a multiple of {}"),
    "pattern": (lambda value, bound: re.search(bound, value), "match the pattern {!r}"),
    "tz": (lambda value, bound: (value.tzinfo is not None) == bool(bound), "meet tz={}"),
    "func": (lambda value, predicate: predicate(value), "meet {}"),
}
"""The bounds of `msgspec.Meta` and of annotated-types, by the attribute that holds each."""
_PYDANTIC_MARKS = ("AfterValidator", "PathType", "UrlConstraints", "UuidVersion")
_PYDANTIC_BOUNDS = ("pattern", "max_digits", "decimal_places", "allow_inf_nan")


def bounds_check(meta: object) -> Callable[[Any], None] | None:
    if package_of(type(meta)) not in ("msgspec", "annotated_types"):
        return None
    given = {name: getattr(meta, name, None) for name in _BOUNDS}
    if type(meta).__name__ == "Timezone" and given["tz"] is None:
        given["tz"] = False  # This is how annotated-types asks for a naive value.
    bounds = [(*_BOUNDS[name], bound) for name, bound in given.items() if bound is not None]

    def check(value: Any) -> None:
        for holds, requirement, bound in bounds:
            # The float 0.01 is a little more than a cent.
            is_inexact = isinstance(value, Decimal) and isinstance(bound, float)
            if not holds(value, Decimal(str(bound)) if is_inexact else bound):
                raise ConstraintError(f"Input should {requirement.format(bound)}")

    return check if bounds else None


def unpacked_marks(metadata: Iterable[Any]) -> Iterator[Any]:
    """pydantic's `Field(...)` keeps its constraints in a list."""
    for each in metadata:
        yield from each.metadata if is_field_info(each) else [each]


def is_for_pydantic(mark: object) -> bool:
    """Whether this is a constraint that only pydantic can check, and not a hint about parsing."""
    return package_of(type(mark)) == "pydantic" and (
        type(mark).__name__ in _PYDANTIC_MARKS or any(hasattr(mark, x) for x in _PYDANTIC_BOUNDS)
    )


def pydantic_schema(cls: Any, marks: list[Any]) -> Schema:
    from pydantic import TypeAdapter

    return TypeAdapter(Annotated[(cls, *marks)] if marks else cls).core_schema


def is_field_info(thing: object) -> TypeGuard[Any]:
    """Whether this is what pydantic's `Field(...)` returns. Asking does not import pydantic."""
    fields = sys.modules.get("pydantic.fields")
    return fields is not None and isinstance(thing, fields.FieldInfo)
