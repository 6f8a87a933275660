"""The constraints in the annotations of a class that pydantic does not manage.

Each annotation is turned into a schema, so that one compiler serves every library.
"""

import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import cache
from typing import Any, Generic, Literal, TypeAlias, TypeVar, get_args, get_origin

import attr
from typing_extensions import Format, NoDefault, get_annotations, is_typeddict

from handloom.serialization.constraints.marks import (
    bounds_check,
    is_field_info,
    is_for_pydantic,
    pydantic_schema,
    unpacked_marks,
)
from handloom.serialization.constraints.records import Constraints
from handloom.serialization.constraints.schemas import SCALARS, Check, Compiler, Info, Schema
from handloom.serialization.problems import Place, refusing
from handloom.serialization.wire import Transform
from handloom.staleness.annotations import (
    UNKNOWN,
    annotated_members,
    bases_of,
    field_annotation,
    package_of,
    split_generic,
)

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
        assigned = (default,) if is_field_info(default) else ()
        owner, annotation = field_annotation(owners, name)
        if annotation is UNKNOWN and attr.has(cls):
            annotation = attr.fields_dict(cls)[name].type  # It was given as `attr.ib(type=...)`.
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
    for base in (*bases_of(cls), *cls.__bases__):
        if isinstance(origin := get_origin(base) or base, type) and origin not in readers:
            arguments = tuple(
                own.constrained(cls, x) for x in _with_defaults(origin, get_args(base))
            )
            readers = _readers(origin, arguments, definitions, generics) | readers
    return readers


def _with_defaults(cls: type, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Add the default of each type parameter that is given no argument."""
    parameters = vars(cls).get("__parameters__", ()) if Generic in cls.__mro__ else ()
    defaults = (getattr(each, "__default__", NoDefault) for each in parameters[len(arguments) :])
    return (*arguments, *(Any if x is NoDefault or isinstance(x, TypeVar) else x for x in defaults))


def _declarer(owner: object, name: str) -> object:
    """The class that wrote a field. A TypedDict copies its bases' fields, and has no MRO."""
    for base in bases_of(owner) if is_typeddict(owner) else ():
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
        unpacked = list(unpacked_marks(metadata))
        for check in filter(None, map(bounds_check, unpacked)):
            self.found = True
            schema = _after(schema, check)
        marks = list(filter(is_for_pydantic, unpacked))
        if not (marks or is_pydantic_type):
            return schema
        self.found = True
        if is_pydantic_type:
            steps = [pydantic_schema(cls, marks), schema]
        else:
            steps = [schema, pydantic_schema(cls if cls in _KINDS else Any, marks)]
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
        if not arguments:
            cls, arguments = split_generic(cls)
        # `isinstance` refuses to be asked about a TypedDict.
        schema = {"type": "unknown"} if is_typeddict(cls) else {"type": "is-instance", "cls": cls}
        parts_given = tuple(self.constrained(owner, x) for x in _with_defaults(cls, arguments))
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
