"""Compare live functions and constructors with the signatures that the generator saw."""

import inspect
import sys
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Collection,
    Mapping,
    Sequence,
)
from functools import partial
from typing import Any, Literal, TypeAlias, get_origin

from typing_extensions import Format, get_annotations

from handloom.staleness.annotations import (
    UNKNOWN,
    field_annotation,
    first_argument,
    is_complete,
    members_of,
    same_package,
)
from handloom.staleness.matching import annotation_matches, mark_matches

Kind: TypeAlias = Literal["sync", "async", "generator", "stream"]
"""How a function is defined. A stream is an async generator."""

if sys.version_info >= (3, 14):
    _signature = partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    _signature = partial(inspect.signature)


def as_written(function: Any) -> Any:
    """Return the function that the generator read, or `None` if a decorator hides it."""
    inner = inspect.unwrap(function)
    if inner is object.__init__:
        return inner
    # A decorator that does without `functools.wraps` leaves a closure, or some other object.
    is_closure = "<locals>" in getattr(inner, "__qualname__", "") and not _is_compiled(inner)
    return inner if inspect.isfunction(inner) and not is_closure else None


def kind_matches(function: object, kind: Kind) -> bool:
    written = as_written(function)
    if written is None or kind == _kind(written):
        return True
    if (kind, _kind(written)) != ("stream", "sync"):
        return False
    # A plain function may hand on a stream, which its return annotation then shows.
    form = members_of(_signature(written).return_annotation, written)[0]
    return form is UNKNOWN or get_origin(form) in (AsyncIterator, AsyncGenerator, AsyncIterable)


def result_matches(function: object, kind: Kind, expected: object) -> bool:
    """Compare what a function returns or, if it is a generator or a stream, what it yields."""
    if (written := as_written(function)) is None:
        return True
    return annotation_matches(written, result_annotation(written, kind, expected), expected)


def result_annotation(function: Any, kind: Kind, expected: object) -> object:
    annotation = annotations_of(function).get("return", UNKNOWN)
    if kind in ("generator", "stream"):
        return first_argument(function, annotation, imports=is_complete(expected))
    return annotation


def method_takes(method: object, expected: Sequence[object]) -> bool:
    """Compare the types of a method's parameters after `self`. Their names do not count."""
    if (written := as_written(method)) is None:
        return True
    live = list(_signature(written).parameters.values())[1:]
    matches = partial(_parameter_matches, written)
    return len(live) == len(expected) and all(map(matches, live, expected))


def parameters_match(target: Any, expected: Mapping[str, object]) -> bool:
    """Compare what a constructor or a function takes: the names, their order and their types."""
    function = as_written(target.__init__ if inspect.isclass(target) else target)
    if function is None:
        return True
    live = list(_signature(function).parameters.values())[isinstance(target, type) :]
    named = [each for each in live if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    # A library's base class may take options that the generator was not shown.
    if named and not (_is_compiled(function) or same_package(target, function)):
        named = [each for each in named if each.name in expected or each.default is each.empty]
    names = [each.name for each in named]
    takes_anything = any(each.kind is each.VAR_KEYWORD for each in live)
    return names == [name for name in expected if name in names or not takes_anything] and all(
        annotation_matches(*dependency_annotation(target, function, name), expected[name])
        for name in names
    )


def marks_match(
    target: Any, expected: Mapping[str, object], mark: str, marked: Collection[str]
) -> bool:
    """Tell whether `Injected` or `Data` is still on just these parameters."""
    function = as_written(target.__init__ if inspect.isclass(target) else target)
    return function is None or all(
        mark_matches(*dependency_annotation(target, function, name), type_, mark, name in marked)
        for name, type_ in expected.items()
    )


def defaults_of(function: Any) -> dict[str, object]:
    parameters = _signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def defaults_match(function: object, expected: Mapping[str, object]) -> bool:
    """Compare the defaults that generated code repeats. `...` stands for one that it does not."""
    if (written := as_written(function)) is None:
        return True
    live = defaults_of(written)
    return all(
        name in live and (value is ... or (type(value), value) == (type(live[name]), live[name]))
        for name, value in expected.items()
    )


def _is_compiled(function: object) -> bool:
    """Tell whether attrs or dataclasses made this `__init__` from fields."""
    return inspect.isfunction(function) and function.__code__.co_filename.startswith("<")


def _kind(function: object) -> Kind:
    if inspect.iscoroutinefunction(function):
        return "async"
    if inspect.isasyncgenfunction(function):
        return "stream"
    return "generator" if inspect.isgeneratorfunction(function) else "sync"


def _parameter_matches(function: object, parameter: inspect.Parameter, expected: object) -> bool:
    return parameter.annotation is parameter.empty or annotation_matches(
        function, parameter.annotation, expected
    )


def annotations_of(function: Any) -> dict[str, object]:
    """Those of a function as it is written, in order; none if a decorator hides it."""
    return get_annotations(function, format=Format.FORWARDREF) if function else {}


def dependency_annotation(target: object, function: Any, name: str) -> tuple[object, object]:
    """Where a parameter of a constructor or a function is annotated, and the annotation."""
    # The fields may belong to other modules, in which their annotations must be read.
    if isinstance(target, type) and _is_compiled(function):
        private = {each.alias: each.name for each in getattr(target, "__attrs_attrs__", ())}
        return field_annotation(target.__mro__, private.get(name, name))
    return function, annotations_of(function).get(name, UNKNOWN)
