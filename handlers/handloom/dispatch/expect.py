"""What a generated module asserts about the user's classes when it is imported."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, get_args, get_origin

from typing_extensions import Format

from handloom.declarations.context import ContextExtractor
from handloom.declarations.decorators import declaration_of
from handloom.declarations.names import default_name
from handloom.dispatch.freshness import annotation_matches, field_matches, first_argument
from handloom.errors import StaleCodeError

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
    _check(cls, "handle()", callable(method) and kind in _kinds(method))
    function = inspect.unwrap(method)  # type: ignore[arg-type]
    signature = _signature(function)
    parameters = list(signature.parameters.values())[-len(requests) :] if requests else []
    takes_self = not isinstance(inspect.getattr_static(cls, "handle"), staticmethod)
    _check(
        cls,
        "request",
        len(signature.parameters) == takes_self + len(requests)
        and all(map(partial(_parameter_matches, function), parameters, requests)),
    )
    _check(cls, "response", _returns(function, response))


def parameters(target: Callable[..., object], expected: Mapping[str, object]) -> None:
    """Check a constructor or factory: what it takes, in which order, and of which types."""
    function = inspect.unwrap(target.__init__ if isinstance(target, type) else target)  # type: ignore[misc]
    live = list(_signature(function).parameters.values())[isinstance(target, type) :]
    named = [each for each in live if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    # A library's base class may take options, without annotations, that its stubs leave out.
    named = [
        each
        for each in named
        if each.name in expected or each.default is each.empty or each.annotation is not each.empty
    ]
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
    _check(target, "lifetime", declared.lifetime == lifetime)
    _check(target, "kind", kind in _kinds(target))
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
    _check(factory, "return type", _returns(inspect.unwrap(factory), expected))


def extractor(cls: type, key: str, snapshot: object, restore: str) -> None:
    _check(cls, "key", getattr(cls, "key", None) == key)
    _check(cls, "restore()", restore in _kinds(getattr(cls, "restore", None)))
    for owner in cls.__mro__:
        for base in vars(owner).get("__orig_bases__", ()):
            if getattr(get_origin(base), "__module__", "") == ContextExtractor.__module__:
                _check(cls, "snapshot", annotation_matches(owner, get_args(base)[0], snapshot))


def _check(target: Any, part: str, unchanged: bool) -> None:
    if not unchanged:
        raise StaleCodeError(f"the {part} of {target.__module__}.{target.__qualname__} changed")


def _kinds(function: Any) -> set[str]:
    """Say how a function is called; one under a decorator may go by either's kind."""
    tests = {
        "async": inspect.iscoroutinefunction,
        "stream": inspect.isasyncgenfunction,
        "generator": inspect.isgeneratorfunction,
    }
    return {
        next((kind for kind, test in tests.items() if test(each)), "sync")
        for each in (function, inspect.unwrap(function))
    }


def _returns(function: Any, expected: object) -> bool:
    """Compare what a function returns or, if it is a generator, what it yields."""
    annotation = _signature(function).return_annotation
    if _kinds(function) & {"stream", "generator"}:
        annotation = first_argument(function, annotation)
    return annotation_matches(function, annotation, expected)


def _parameter_matches(function: object, parameter: inspect.Parameter, expected: object) -> bool:
    return parameter.annotation is parameter.empty or annotation_matches(
        function, parameter.annotation, expected
    )


def _dependency_matches(
    target: object, function: Any, parameter: inspect.Parameter, expected: object
) -> bool:
    # attrs and dataclasses compile `__init__` from fields that may belong to other modules.
    code = getattr(function, "__code__", None)
    if isinstance(target, type) and code and code.co_filename.startswith("<"):
        private = {each.alias: each.name for each in getattr(target, "__attrs_attrs__", ())}
        return field_matches(target, private.get(parameter.name, parameter.name), expected)
    return _parameter_matches(function, parameter, expected)
