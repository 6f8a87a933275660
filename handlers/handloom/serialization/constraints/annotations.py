"""The constraints in the annotations of a class that pydantic does not manage.

Each annotation is turned into a schema, so that one compiler serves every library.
"""

import inspect
import math
import operator
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, get_args, get_origin

from typing_extensions import Format, get_annotations, is_typeddict

from handloom._util.pydantic_internals import generic_parts
from handloom.serialization.constraints.records import Constraints
from handloom.serialization.constraints.schemas import SCALARS, Check, Compiler, Info, Schema
from handloom.serialization.problems import ConstraintError, Place, refusing
from handloom.serialization.wire import Transform
from handloom.staleness.annotations import annotated_members, field_annotation, package_of


def _is_multiple(value: Any, bound: Any) -> Any:
    if isinstance(value, float):  # 0.3 is a multiple of 0.1, though not in binary.
        return math.isclose(value / bound, round(value / bound))
    return value % bound == 0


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
_KINDS = {cls: kind for kind, cls in SCALARS.items()}
_ANY = {"type": "any"}

_Arguments: TypeAlias = tuple[Schema | None, ...]
"""The type arguments of a generic class, with None for each that has no constraint."""
_Generics: TypeAlias = dict[tuple[type, tuple[int, ...]], Callable[[Any], None]]
"""The check of each generic class, by the ids of its arguments, which that check keeps alive."""


def annotated_constraints(cls: type, names: Iterable[str]) -> Constraints:
    readers = _readers(cls, (), {}, {})
    owners: tuple[object, ...] = cls.__mro__
    if place := vars(cls).get("__parameters_of__"):  # The record of a function's parameters.
        owners = (inspect.unwrap(pkgutil.resolve_name(place)),)
    fields = {}
    for name in names:
        default = getattr(getattr(cls, "__dataclass_fields__", {}).get(name), "default", None)
        assigned = (default,) if _is_field_info(default) else ()
        owner, annotation = field_annotation(owners, name)
        reader = readers.get(_declarer(owner, name), readers[cls])
        fields[name] = reader.constrained(owner, annotation, assigned) or _ANY
    return Constraints(fields, readers[cls].definitions, {})


def value_check(declared: Any, home: object, owner: object, annotation: object) -> Transform | None:
    """What refuses a value that breaks the constraints of one annotation, if that has any.

    `owner` is the function or class that is annotated. Its type variables are those of the class
    `home`, which `declared` may derive from.
    """
    definitions: dict[str, Schema] = {}
    readers = _readers(declared if isinstance(declared, type) else object, (), definitions, {})
    schema = readers.get(home, readers[object]).constrained(owner, annotation)
    compiler = Compiler({}, definitions)
    if (check := compiler.check(schema)) is None:
        return None

    def refuse(value: Any, at: Place) -> None:
        with refusing(at):
            check(deepcopy(value) if compiler.runs_code else value, Info({}))

    return refuse


def _readers(
    cls: type, given: _Arguments, definitions: dict[str, Schema], generics: _Generics
) -> dict[object, "_Reader"]:
    """One for a class and for each of its bases, which knows what its type variables stand for."""
    bound = dict(zip(getattr(cls, "__parameters__", ()), given, strict=False))
    own = _Reader(bound, definitions, generics)
    readers: dict[object, _Reader] = {cls: own}
    for base in (*vars(cls).get("__orig_bases__", ()), *cls.__bases__):
        if isinstance(origin := get_origin(base) or base, type) and origin not in readers:
            arguments = tuple(own.constrained(cls, each) for each in get_args(base))
            readers = _readers(origin, arguments, definitions, generics) | readers
    return readers


def _declarer(owner: object, name: str) -> object:
    """The class that wrote a field. A TypedDict copies its bases' fields, and has no MRO."""
    for base in vars(owner).get("__orig_bases__", ()) if is_typeddict(owner) else ():
        if is_typeddict(origin := get_origin(base) or base):
            inherited, own = (field_annotation([each], name)[1] for each in (origin, owner))
            if inherited == own:
                return _declarer(origin, name)
    return owner


class _Reader:
    def __init__(
        self, bound: dict[Any, Schema | None], definitions: dict[str, Schema], generics: _Generics
    ) -> None:
        self.found = False
        """Whether a constraint was met. Most fields have none, and then cost nothing."""
        self.substituted = False
        """Whether one came from a type argument."""
        self.definitions = definitions
        self.is_bound = any(bound.values())
        self._bound = bound
        self._generics = generics
        self._open: dict[tuple[int, str], str] = {}

    def constrained(
        self, owner: object, annotation: object, metadata: tuple[Any, ...] = ()
    ) -> Schema | None:
        """An annotation's schema, unless it is sure to hold no constraint."""
        before, self.found = self.found, False
        schema = self.schema(owner, annotation, metadata)
        found, self.found = self.found, self.found or before
        return schema if found or schema["type"] == "definition-ref" else None

    def schema(self, owner: object, annotation: object, metadata: tuple[Any, ...] = ()) -> Schema:
        key = id(owner), repr(annotation)
        if key not in self._open:  # Otherwise a recursive alias has come round again.
            self._open[key] = name = f"annotation {len(self.definitions)}"
            self.definitions[name] = _ANY
            listed = annotated_members(annotation, owner, imports=True)
            members = [self._member(owner, member, own + metadata) for member, own in listed]
            union = {"type": "union", "choices": members}
            self.definitions[name] = members[0] if len(members) == 1 else union
            return self.definitions[self._open.pop(key)]
        return {"type": "definition-ref", "schema_ref": self._open[key]}

    def _member(self, owner: object, member: Any, metadata: tuple[Any, ...]) -> Schema:
        if hasattr(member, "__supertype__"):
            return self.schema(owner, member.__supertype__, metadata)
        cls = get_origin(member) or member
        # `AwareDatetime` and its kin are not the class of their values.
        is_pydantic_type = package_of(cls) == "pydantic" and isinstance(cls, type)
        schema = _ANY if is_pydantic_type else self._plain(owner, cls, get_args(member))
        if cls is SCALARS["none"]:
            return schema
        unpacked = list(_unpacked(metadata))
        for check in filter(None, map(_bounds_of, unpacked)):
            self.found = True
            schema = _after(schema, check)
        marks = list(filter(_is_for_pydantic, unpacked))
        if not (marks or is_pydantic_type):
            return schema
        self.found = True
        if is_pydantic_type:
            steps = [_pydantic_schema(cls, marks), schema]
        else:
            steps = [schema, _pydantic_schema(cls if cls in _KINDS else Any, marks)]
        return {"type": "chain", "steps": steps}

    def _plain(self, owner: object, cls: Any, arguments: tuple[Any, ...]) -> Schema:
        if cls is Literal:
            return {"type": "literal", "expected": list(arguments)}
        if isinstance(cls, TypeVar) and (given := self._bound.get(cls)):
            self.found = self.substituted = True
            return given
        if not isinstance(cls, type) or cls is Any or cls is object:
            return _ANY
        if cls in _KINDS:
            return {"type": _KINDS[cls]}
        if getattr(cls, "_is_protocol", False):  # One that is stored is a kind of sequence.
            return {"type": "unknown", "items_schema": [self.schema(owner, x) for x in arguments]}
        if arguments and cls.__module__ in ("builtins", "collections", "collections.abc"):
            parts = [self.schema(owner, each) for each in arguments if each is not ...]
            if issubclass(cls, Mapping):
                keys, values = (*parts, _ANY)[:2]
                return {"type": "dict", "keys_schema": keys, "values_schema": values}
            return {"type": cls.__name__, "items_schema": parts}
        if generic_parts(cls)[0]:
            cls, arguments = generic_parts(cls)
        # `isinstance` refuses to be asked about a TypedDict.
        schema = {"type": "unknown"} if is_typeddict(cls) else {"type": "is-instance", "cls": cls}
        parts_given = tuple(self.constrained(owner, each) for each in arguments)
        return _after(schema, self._generic(cls, parts_given)) if any(parts_given) else schema

    def _generic(self, cls: type, given: _Arguments) -> Callable[[Any], None]:
        """Check a record's fields against its type arguments, which the class knows nothing of."""

        @cache
        def compiled() -> Check | None:
            """Not before the first value, since the class may mention itself without end."""
            definitions = dict(self.definitions)
            readers, fields = _readers(cls, given, definitions, self._generics), {}
            for owner in reversed(cls.__mro__):
                for name, annotation in get_annotations(owner, format=Format.FORWARDREF).items():
                    reader = readers[_declarer(owner, name)]
                    reader.substituted = False
                    schema = reader.schema(owner, annotation) if reader.is_bound else _ANY
                    fields[name] = {"schema": schema if reader.substituted else _ANY}
            return Compiler({}, definitions).fields(fields)

        def check(value: Any) -> None:
            if inner := compiled():
                inner(value, Info({}))

        return self._generics.setdefault((cls, tuple(map(id, given))), check)


def _after(schema: Schema, check: Callable[[Any], None]) -> Schema:
    function = {"type": "no-info", "function": check}
    return {"type": "function-after", "function": function, "schema": schema}


def _unpacked(metadata: Iterable[Any]) -> Iterator[Any]:
    """pydantic's `Field(...)` keeps its constraints in a list."""
    for each in metadata:
        yield from each.metadata if _is_field_info(each) else [each]


def _is_field_info(thing: object) -> bool:
    return any(
        package_of(x) == "pydantic" and x.__name__ == "FieldInfo" for x in type(thing).__mro__
    )


def _is_for_pydantic(mark: object) -> bool:
    """Whether this is a constraint that only pydantic can check, and not a hint about parsing."""
    return package_of(type(mark)) == "pydantic" and (
        type(mark).__name__ in _PYDANTIC_MARKS or any(hasattr(mark, x) for x in _PYDANTIC_BOUNDS)
    )


def _pydantic_schema(cls: Any, marks: list[Any]) -> Schema:
    from pydantic import TypeAdapter

    return TypeAdapter(Annotated[(cls, *marks)] if marks else cls).core_schema


def _bounds_of(meta: object) -> Callable[[Any], None] | None:
    if package_of(type(meta)) not in ("msgspec", "annotated_types"):
        return None
    given = {name: getattr(meta, name, None) for name in _BOUNDS}
    bounds = [(*_BOUNDS[name], bound) for name, bound in given.items() if bound is not None]

    def check(value: Any) -> None:
        for holds, requirement, bound in bounds:
            # The float 0.01 is a little more than a cent.
            is_inexact = isinstance(value, Decimal) and isinstance(bound, float)
            if not holds(value, Decimal(str(bound)) if is_inexact else bound):
                raise ConstraintError(f"Input should {requirement.format(bound)}")

    return check if bounds else None
