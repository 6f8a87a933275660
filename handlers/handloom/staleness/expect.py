"""What a generated module asserts about the user's classes when it is imported."""

import inspect
import sys
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Mapping,
    Sequence,
)
from functools import partial
from typing import Any, get_args, get_origin

from typing_extensions import Format

from handloom.declarations.context import ContextExtractor
from handloom.declarations.decorators import declaration_of
from handloom.declarations.names import default_name
from handloom.errors import ConfigError, StaleCodeError
from handloom.staleness.annotations import (
    UNKNOWN,
    annotation_matches,
    field_matches,
    first_argument,
    members_of,
    same_package,
)
from handloom.staleness.selection import selects

if sys.version_info >= (3, 14):
    _signature = partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    _signature = partial(inspect.signature)


def handler(
    cls: type,
    name: str,
    *,
    job: bool = False,
    context: Sequence[type] = (),
    required: Sequence[type] = (),
    behaviors: Sequence[type] = (),
    replace: bool = False,
) -> None:
    declared = declaration_of(cls)
    inherited = [declaration_of(base) for base in reversed(cls.__mro__)]
    uses = [use for each in inherited for use in each.extractors]
    _check(cls, "decorator", declared.is_handler and job == (declared.policy is not None))
    _check(cls, "name", name == (declared.name or default_name(cls.__name__)))
    _check(
        cls,
        "extractors",
        list(dict.fromkeys(extractor for extractor, _ in uses)) == list(context)
        and {extractor for extractor, is_required in uses if is_required} == set(required),
    )
    listed = (get_origin(one) or one for each in inherited for one in each.behaviors)
    _check(
        cls,
        "behaviors",
        list(dict.fromkeys(listed)) == list(dict.fromkeys(behaviors))
        and any(each.replaces_behaviors for each in inherited) == replace,
    )


def handle(cls: type, kind: str, requests: Sequence[object], response: object) -> None:
    """`requests` has the type of the request, or nothing if the handler takes none."""
    method = getattr(cls, "handle", None)
    _check(cls, "handle()", callable(method) and _is_kind(method, kind))
    if kind == "sync" and inspect.iscoroutinefunction(method) and _written(method):
        raise ConfigError(
            f"a decorator makes {cls.__qualname__}.handle() a coroutine, which nobody would await; "
            "write it as `async def`"
        )
    if function := _written(method):
        live = list(_signature(function).parameters.values())[1:]
        _check(
            cls,
            "request",
            len(live) == len(requests)
            and all(map(partial(_parameter_matches, function), live, requests)),
        )
        _check(cls, "response", _returns(function, response, yields=kind == "stream"))


def selection(cls: type, request: object, response: object, applied: Mapping[type, bool]) -> None:
    """Check which behaviors wrap a handler: an edit to a bound or to a base class changes that."""
    for behavior, was_applied in applied.items():
        verdict = selects(behavior, request, response)
        _check(cls, f"match with {behavior.__qualname__}", verdict in (None, was_applied))


def parameters(target: Callable[..., object], expected: Mapping[str, object]) -> None:
    """Check a constructor or factory: what it takes, in which order, and of which types."""
    function = _written(target.__init__ if isinstance(target, type) else target)  # type: ignore[misc]
    if function is None:
        return
    live = list(_signature(function).parameters.values())[isinstance(target, type) :]
    named = [each for each in live if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    # A library's base class may take options that the generator was not shown.
    if named and not (_is_compiled(function) or same_package(target, function)):
        named = [each for each in named if each.name in expected or each.default is each.empty]
    names = [each.name for each in named]
    takes_anything = any(each.kind is each.VAR_KEYWORD for each in live)
    _check(
        target,
        "dependencies",
        names == [name for name in expected if name in names or not takes_anything]
        and all(_dependency_matches(target, function, each, expected[each.name]) for each in named),
    )


def service(target: Callable[..., object], lifetime: str, kind: str, *provided: object) -> None:
    declared = declaration_of(target)
    if declared.lifetime is None and not isinstance(target, type) and not _written(target):
        return
    _check(target, "lifetime", declared.lifetime == lifetime)
    _check(target, "kind", _is_kind(target, kind))
    live: Any = declared.provides
    if live is None and isinstance(target, type):
        live = target
    elif live is None:
        return  # `returns` checks a factory's annotation.
    listed = live if isinstance(live, tuple | list) else [live]
    _check(
        target,
        "provided type",
        len(listed) == len(provided)
        and all(map(partial(annotation_matches, target), listed, provided)),
    )


def returns(factory: Callable[..., object], expected: object) -> None:
    if function := _written(factory):
        yields = _kind(function) in ("stream", "generator")
        _check(factory, "return type", _returns(function, expected, yields=yields))


def extractor(cls: type, key: str, snapshot: object, restore: str) -> None:
    _check(cls, "key", getattr(cls, "key", None) == key)
    _check(cls, "restore()", _is_kind(getattr(cls, "restore", None), restore))
    for owner in cls.__mro__:
        for base in vars(owner).get("__orig_bases__", ()):
            if getattr(get_origin(base), "__module__", "") == ContextExtractor.__module__:
                _check(cls, "snapshot", annotation_matches(owner, get_args(base)[0], snapshot))


def _check(target: Any, part: str, unchanged: bool) -> None:
    if not unchanged:
        raise StaleCodeError(f"the {part} of {target.__module__}.{target.__qualname__} changed")


def _written(function: Any) -> Any:
    """Return the function that the generator read, or `None` if a decorator hides it."""
    inner = inspect.unwrap(function)
    if inner is object.__init__:
        return inner
    # A decorator that does without `functools.wraps` leaves a closure, or some other object.
    is_closure = "<locals>" in getattr(inner, "__qualname__", "") and not _is_compiled(inner)
    return inner if inspect.isfunction(inner) and not is_closure else None


def _is_compiled(function: object) -> bool:
    """Tell whether attrs or dataclasses made this `__init__` from fields."""
    return inspect.isfunction(function) and function.__code__.co_filename.startswith("<")


def _kind(function: object) -> str:
    tests: dict[str, Callable[[Any], bool]] = {
        "async": inspect.iscoroutinefunction,
        "stream": inspect.isasyncgenfunction,
        "generator": inspect.isgeneratorfunction,
    }
    return next((kind for kind, test in tests.items() if test(function)), "sync")


def _is_kind(function: object, kind: str) -> bool:
    written = _written(function)
    if written is None or kind == _kind(written):
        return True
    # A plain function may hand on a stream, which its return annotation then shows.
    return kind == "stream" and _kind(written) == "sync" and _hands_on_a_stream(written)


def _hands_on_a_stream(function: Any) -> bool:
    form = members_of(_signature(function).return_annotation, function)[0]
    return form is UNKNOWN or get_origin(form) in (AsyncIterator, AsyncGenerator, AsyncIterable)


def _returns(function: Any, expected: object, *, yields: bool) -> bool:
    """Compare what a function returns or, if it is a generator or a stream, what it yields."""
    annotation = _signature(function).return_annotation
    if yields:
        annotation = first_argument(function, annotation)
    return annotation_matches(function, annotation, expected)


def _parameter_matches(function: object, parameter: inspect.Parameter, expected: object) -> bool:
    return parameter.annotation is parameter.empty or annotation_matches(
        function, parameter.annotation, expected
    )


def _dependency_matches(
    target: object, function: Any, parameter: inspect.Parameter, expected: object
) -> bool:
    # The fields may belong to other modules, in which their annotations must be read.
    if isinstance(target, type) and _is_compiled(function):
        private = {each.alias: each.name for each in getattr(target, "__attrs_attrs__", ())}
        return field_matches(target, private.get(parameter.name, parameter.name), expected)
    return _parameter_matches(function, parameter, expected)
