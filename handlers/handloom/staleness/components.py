"""The specs of what generated code builds and calls. Each may be a class or a function."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, get_args, get_origin

import attrs

from handloom.declarations.context import ContextExtractor
from handloom.declarations.decorators import Lifetime, declaration_of
from handloom.declarations.names import default_name
from handloom.errors import ConfigError
from handloom.staleness.annotations import UNKNOWN, bases_of, is_complete
from handloom.staleness.matching import annotation_matches
from handloom.staleness.selection import surely_matches, surely_misses
from handloom.staleness.signatures import (
    Kind,
    annotations_of,
    as_written,
    defaults_match,
    kind_matches,
    marks_match,
    method_takes,
    parameters_match,
    result_annotation,
    result_matches,
)
from handloom.staleness.subtyping import Reader, Type

_Parts: TypeAlias = Iterator[tuple[str, bool]]
"""The name of each part of a declaration, and whether it is unchanged."""

_NO_REQUEST = object()


@attrs.frozen(kw_only=True)
class ComponentSpec:
    """A behavior, a middleware or a listener, and the base of the other specs."""

    parameters: Mapping[str, object] = {}
    """The type of each parameter of the constructor or function, in order. `Any` matches all."""

    def changes(self, target: Any) -> Iterator[str]:
        for part, is_unchanged in self._parts(target):
            if not is_unchanged:
                yield f"the {part} of {target.__module__}.{target.__qualname__} changed"

    def _parts(self, target: Any) -> _Parts:
        yield (
            "dependencies" if isinstance(target, type) else "parameters",
            parameters_match(target, self.parameters),
        )


@attrs.frozen(kw_only=True)
class HandlerSpec(ComponentSpec):
    name: str
    job: bool = False
    step: bool = False
    subscribes: bool = False
    kind: Kind
    request: object = _NO_REQUEST
    defaults: Mapping[str, object] = {}
    """Those of a function's parameters that a caller may leave out."""
    injected: Sequence[str] = ()
    """Those of a function's parameters that are marked `Injected`."""
    data: Sequence[str] = ()
    """The parameters that are marked `Data`."""
    response: object
    varies: bool = False
    """Whether the live request or response may be another than type checkers see."""
    context: Sequence[type] = ()
    required_context: Sequence[type] = ()
    behaviors: Sequence[type] = ()
    """Those that its own and its bases' decorators name."""
    replaces_behaviors: bool = False
    wrapped_by: Mapping[type, bool] = {}
    """Whether each behavior that is named for it, app-wide ones included, matches its types."""

    def _parts(self, target: Any) -> _Parts:
        yield from self._decorators(target)
        yield from self._signature(target)
        yield from super()._parts(target)
        yield "Data parameters", marks_match(target, self.parameters, "handloom.Data", self.data)
        if not isinstance(target, type):  # A constructor's are injected with or without the mark.
            is_unchanged = marks_match(target, self.parameters, "handloom.Injected", self.injected)
            yield "Injected parameters", is_unchanged
        types = self._types(target) if self.wrapped_by else ()
        for behavior, matched in self.wrapped_by.items():
            has_changed = surely_misses if matched else surely_matches
            yield f"match with {behavior.__qualname__}", not has_changed(behavior, *types)

    def _types(self, target: Any) -> list[Type]:
        """The request and the response. Only the live annotations name a library's classes."""
        is_class = isinstance(target, type)
        handle = None if self.varies else as_written(target.handle if is_class else target)
        request = None if self.request is _NO_REQUEST else self.request
        if is_class and not is_complete(request):
            taken = [x for name, x in annotations_of(handle).items() if name != "return"]
            request = taken[-1] if taken else UNKNOWN
        response = self.response
        if not is_complete(response):
            response = result_annotation(handle, self.kind, response)
        reader = Reader(handle, imports=False)
        return [reader.read(request), reader.read(response)]

    def _decorators(self, target: Any) -> _Parts:
        own = declaration_of(target)
        yield "decorator", own.is_handler and self.job == (own.policy is not None)
        yield "decorator", self.step == (own.step_policy is not None)
        yield "subscription", self.subscribes == own.subscribes
        yield "name", self.name == (own.name or default_name(target.__name__))
        inherited = [declaration_of(each) for each in getattr(target, "__mro__", [target])[::-1]]
        uses = [use for each in inherited for use in each.extractors]
        yield "extractors", list(dict(uses)) == list(self.context)
        required = {extractor for extractor, is_required in uses if is_required}
        yield "extractors", required == set(self.required_context)
        listed = (get_origin(one) or one for each in inherited for one in each.behaviors)
        yield "behaviors", list(dict.fromkeys(listed)) == list(dict.fromkeys(self.behaviors))
        replaces = any(each.replaces_behaviors for each in inherited)
        yield "behaviors", replaces == self.replaces_behaviors

    def _signature(self, target: Any) -> _Parts:
        is_class = isinstance(target, type)
        handle = getattr(target, "handle", None) if is_class else target
        yield (
            "handle()" if is_class else "kind",
            callable(handle) and kind_matches(handle, self.kind),
        )
        if self.kind == "sync" and inspect.iscoroutinefunction(handle) and as_written(handle):
            raise ConfigError(
                f"a decorator makes {target.__qualname__}{'.handle' * is_class}() a coroutine, "
                "which nobody would await; write it as `async def`"
            )
        if is_class:  # All that a function takes is in `parameters`.
            requests = [] if self.request is _NO_REQUEST else [self.request]
            yield "request", method_takes(handle, requests)
        else:
            yield "defaults", defaults_match(target, self.defaults)
        yield "response", result_matches(handle, self.kind, self.response)


@attrs.frozen(kw_only=True)
class ServiceSpec(ComponentSpec):
    lifetime: Lifetime
    kind: Kind
    provides: Sequence[object]
    returns: object = Any
    """What a factory returns or yields."""

    def _parts(self, target: Any) -> _Parts:
        declared, is_class = declaration_of(target), isinstance(target, type)
        if declared.lifetime is None and not is_class and not as_written(target):
            return  # A decorator above `@service` hides the factory.
        yield "lifetime", declared.lifetime == self.lifetime
        yield "kind", kind_matches(target, self.kind)
        live = target if declared.provides is None and is_class else declared.provides
        if live is not None:
            listed = live if isinstance(live, tuple | list) else [live]
            matches = map(partial(annotation_matches, target), listed, self.provides)
            yield "provided type", len(listed) == len(self.provides) and all(matches)
        yield "return type", result_matches(target, self.kind, self.returns)
        yield from super()._parts(target)


@attrs.frozen(kw_only=True)
class ExtractorSpec(ComponentSpec):
    key: str
    snapshot: object
    restore: Kind

    def _parts(self, target: Any) -> _Parts:
        yield "key", getattr(target, "key", None) == self.key
        yield "restore()", kind_matches(getattr(target, "restore", None), self.restore)
        for owner in target.__mro__:
            for base in bases_of(owner):
                if getattr(get_origin(base), "__module__", "") == ContextExtractor.__module__:
                    yield "snapshot", annotation_matches(owner, get_args(base)[0], self.snapshot)
        yield from super()._parts(target)
