"""Reads live annotations: evaluates quoted ones, and sees through aliases and qualifiers."""

import builtins
import sys
import types
import typing
from collections.abc import Sequence
from functools import partial
from typing import (
    Annotated,
    Any,
    ForwardRef,
    Generic,
    Literal,
    TypeAlias,
    TypeVar,
    get_args,
    get_origin,
)

import typing_extensions
from typing_extensions import Format, get_annotations, is_typeddict

from handloom._util.faked_dates import real_class
from handloom._util.pydantic_internals import generic_parts
from handloom.staleness.source import base_expressions, checker_name

_QUALIFIERS = [
    getattr(module, name, typing.Final)  # `typing` has `ReadOnly` only from Python 3.13.
    for module in (typing, typing_extensions)
    for name in ("Final", "NotRequired", "ReadOnly", "Required")
]
_UNIONS = (typing.Union, types.UnionType)
UNKNOWN = object()
"""Stands for a type that cannot be known at run time."""
UNDEFINED = TypeVar("UNDEFINED")
"""Stands for a name that only type checkers know."""
DEEPEST = 8
"""Only a recursive type nests deeper, and it would never end."""

_Members: TypeAlias = list[tuple[Any, tuple[Any, ...]]]


def field_annotation(owners: Sequence[object], name: str) -> tuple[object, object]:
    """The first of some classes or functions that annotates a name, and the annotation."""
    for owner in owners:
        annotations = get_annotations(owner, format=Format.FORWARDREF)
        if name in annotations:
            return owner, annotations[name]
    return owners[0], UNKNOWN


def first_argument(owner: object, annotation: object, *, imports: bool) -> object:
    """Return the `T` of an annotation such as `Iterator[T]`."""
    return next(iter(get_args(members_of(annotation, owner, imports=imports)[0])), UNKNOWN)


def is_complete(expected: object) -> bool:
    """Tell whether generated code names every part of a type, and so has imported them all.

    It is then harmless to import what the live annotation takes from under `TYPE_CHECKING`.
    """
    return expected is not Any and all(map(is_complete, split_generic(expected)[1]))


def same_package(one: object, other: object) -> bool:
    """Tell whether two definitions are in one top-level package, and so are released together."""
    return package_of(one) == package_of(other)


def package_of(thing: object) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]


def bases_of(cls: Any) -> tuple[object, ...]:
    """Return the bases that a class was given with type arguments, among the others."""
    written: tuple[object, ...] = vars(cls).get("__orig_bases__", ())
    # On Python 3.11, a `typing.TypedDict` forgets its bases unless one of them is subscripted.
    if not written and is_typeddict(cls) and Generic in cls.__bases__:
        return tuple(_evaluate(text, cls, imports=False) for text in base_expressions(cls))
    return written


def split_generic(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """Return `Page` and `(int,)` for `Page[int]`. Any other type has no arguments."""
    # Subscripting a pydantic model makes a subclass, which `get_origin` knows nothing of.
    origin, arguments = generic_parts(annotation)
    if origin:
        return origin, arguments
    return get_origin(annotation) or annotation, get_args(annotation)


def members_of(annotation: Any, owner: object, *, imports: bool = False) -> list[Any]:
    """Return the members of a union in their plainest spelling; any other type is one member."""
    members = annotated_members(annotation, owner, imports=imports)
    return [UNKNOWN if isinstance(member, TypeVar) else member for member, _ in members]


def annotated_members(
    annotation: Any, owner: object, seen: tuple[object, ...] = (), *, imports: bool = False
) -> _Members:
    """Like `members_of`, with the metadata that `Annotated` gives each, and type variables.

    With `imports`, a name that its module imports or defines only for type checkers is found too.
    """
    members = partial(annotated_members, imports=imports)
    if isinstance(annotation, ForwardRef):
        module = sys.modules.get(annotation.__forward_module__ or "")
        return members(annotation.__forward_arg__, module or owner, seen)
    origin, arguments = get_origin(annotation), get_args(annotation)
    alias = origin or annotation
    if isinstance(annotation, str):
        if annotation in seen:
            return [(UNKNOWN, ())]
        return members(_evaluate(annotation, owner, imports), owner, (*seen, annotation))
    if type(alias).__name__ == "TypeAliasType":
        value = UNKNOWN if alias in seen else _alias_value(alias, arguments)
        return members(value, alias, (*seen, alias))
    if type(annotation).__name__ == "InitVar":
        return members(annotation.type, owner, seen)
    if origin is Annotated or _is_qualifier(origin):
        inner = members(arguments[0], owner, seen)
        return [(member, metadata + arguments[1:]) for member, metadata in inner]
    if origin in _UNIONS:
        return [each for part in arguments for each in members(part, owner, seen)]
    if origin in (Literal, typing_extensions.Literal):
        return [(types.NoneType if one is None else Literal[one], ()) for one in arguments]
    return [(_plainest(annotation), ())]


def _plainest(annotation: Any) -> Any:
    if _is_qualifier(annotation) or annotation in (typing.Self, typing_extensions.Self):
        return UNKNOWN
    if annotation is typing.LiteralString:
        return str
    return types.NoneType if annotation is None else real_class(annotation)


def _alias_value(alias: Any, arguments: tuple[Any, ...]) -> object:
    try:
        value = alias.__value__
        if arguments:
            given = dict(zip(alias.__type_params__, arguments, strict=False))
            value = value[tuple(given[each] for each in value.__parameters__)]
    except (NameError, AttributeError, KeyError, TypeError):
        return UNKNOWN
    return value


def _is_qualifier(form: object) -> bool:
    return any(form is qualifier for qualifier in _QUALIFIERS)


def _evaluate(text: str, owner: object, imports: bool, seen: tuple[str, ...] = ()) -> object:
    module = (
        owner
        if isinstance(owner, types.ModuleType)
        else sys.modules.get(getattr(owner, "__module__", ""), builtins)
    )
    # A method's annotations see the classes nested beside it, but not fields' defaults.
    names: dict[str, object] = {}
    scope: object = module
    for part in getattr(owner, "__qualname__", "").split("."):
        scope = getattr(scope, part, None)
        if isinstance(scope, type):
            names = {key: value for key, value in vars(scope).items() if isinstance(value, type)}
            names |= {each.__name__: each for each in getattr(scope, "__type_params__", ())}
    while True:
        try:
            return eval(text, vars(module), names)
        except NameError as error:
            # Only type checkers import this name. What stands around it may still be read.
            if error.name is None or error.name in names:
                return UNKNOWN
            imported = checker_name(module, error.name) if imports else None
            # An alias is read now, since it may be subscripted. A recursive one stays a reference.
            if isinstance(imported, ForwardRef) and (value := imported.__forward_arg__) not in seen:
                home = sys.modules[str(imported.__forward_module__)]
                imported = _evaluate(value, home, imports, (*seen, value))
            names[error.name] = UNDEFINED if imported is None or imported is UNKNOWN else imported
        except Exception:
            return UNKNOWN
