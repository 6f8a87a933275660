"""What generated code tells the runtime about each service, handler and job."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from inspect import iscoroutinefunction, signature
from typing import Any, TypeAlias

import attrs

from handloom._util.suggestions import did_you_mean
from handloom.declarations.behaviors import HandlerInfo
from handloom.declarations.decorators import declaration_of
from handloom.declarations.names import marked, stored_forms
from handloom.declarations.policy import JobPolicy
from handloom.dispatch.scope import FRAME, ScopeState
from handloom.errors import ConfigError, ScopeError
from handloom.serialization import Serializer
from handloom.serialization.constraints.signatures import (
    data_check,
    request_check,
    result_check,
    snapshot_check,
)

Pipeline: TypeAlias = Callable[[Any, Any, bool], Any]
"""Builds a handler and its behaviors in a scope and calls them, given the request and whether
the call is nested. Returns the response, an awaitable or a stream, by the handler's kind."""


@attrs.frozen
class Provider:
    """The generated function that gives a scope's instance of one type."""

    key: Any
    function: Callable[[Any], Any]
    is_async: bool = attrs.field(init=False)

    @is_async.default
    def _is_async(self) -> bool:
        return iscoroutinefunction(self.function)

    async def provide(self, scope: ScopeState) -> Any:
        return await self.function(scope) if self.is_async else self.function(scope)

    def provide_sync(self, scope: ScopeState) -> Any:
        if not self.is_async:
            return self.function(scope)
        for built in (scope.instances, scope.wiring.singletons.instances):
            if self.key in built:
                return built[self.key]
        name = getattr(self.key, "__name__", self.key)
        raise ScopeError(
            f"{name} needs an async factory; call from async code, "
            f"or `await scope.aget({name})` first"
        )


@attrs.frozen
class ContextBinding:
    """One extractor of a job."""

    key: str
    extractor: Provider
    snapshot: Serializer[Any]
    required: bool = False


@attrs.frozen
class DataField:
    """A constructor parameter declared as `Data[T]`. Its name is its key in the job data."""

    name: str
    type: Any
    required: bool
    serializer: Serializer[Any]


@attrs.frozen(eq=False)
class HandlerBinding:
    name: str
    handler: Any
    """The class or function that was declared."""
    pipeline: Pipeline

    @property
    def tags(self) -> frozenset[str]:
        return declaration_of(self.handler).tags

    def info(self, nested: bool) -> HandlerInfo:
        declared = declaration_of(self.handler)
        is_job = declared.policy is not None
        return HandlerInfo(self.name, self.handler, declared.tags, is_job, nested)


@attrs.frozen(eq=False, kw_only=True)
class StoredBinding(HandlerBinding):
    """A handler whose request and result are stored: a job or a step."""

    is_async: bool
    contract: str
    """The fingerprint of what it stores."""
    payload: Serializer[Any] | None = None
    """`None` where it takes no request."""
    result: Serializer[Any] | None = None
    """`None` where it owes no result."""

    def __attrs_post_init__(self) -> None:
        """Handlers share the serializer of a type, to which each adds its own constraints."""
        handler, put = self.handler, partial(object.__setattr__, self)
        put("payload", self.payload and self.payload.constrained(request_check(handler)))
        put("result", self.result and self.result.constrained(result_check(handler)))

    async def run(self, scope: ScopeState, request: Any) -> Any:
        """Run its behaviors and its async handler, exactly as a direct call does."""
        token = FRAME.set((scope, True, None))
        try:
            return await self.pipeline(scope, request, False)
        finally:
            FRAME.reset(token)

    def run_sync(self, scope: ScopeState, request: Any) -> Any:
        token = FRAME.set((scope, True, None))
        try:
            return self.pipeline(scope, request, False)
        finally:
            FRAME.reset(token)

    async def call(self, scope: ScopeState, request: Any) -> Any:
        """Run either kind. For a sync handler this blocks, and never suspends."""
        return await self.run(scope, request) if self.is_async else self.run_sync(scope, request)


@attrs.frozen(eq=False, kw_only=True)
class StepBinding(StoredBinding):
    policy: JobPolicy = attrs.field(init=False)

    @policy.default
    def _policy(self) -> JobPolicy | None:
        return declaration_of(self.handler).step_policy


@attrs.frozen(eq=False, kw_only=True)
class JobBinding(StoredBinding):
    context: Sequence[ContextBinding] = ()
    data_fields: Sequence[DataField] = ()
    uses_steps: bool = False
    """Whether it or one of its services injects `Steps` or an `Inbox`."""
    inboxes: Mapping[str, Serializer[Any]] = attrs.field(factory=dict)
    policy: JobPolicy = attrs.field(init=False)
    stored_name: str = attrs.field(init=False)

    @policy.default
    def _policy(self) -> JobPolicy | None:
        return declaration_of(self.handler).policy

    @stored_name.default
    def _stored_name(self) -> str:
        return marked(self.name) if self.is_marked else self.name

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        handler, put = self.handler, partial(object.__setattr__, self)
        context = [
            attrs.evolve(x, snapshot=x.snapshot.constrained(snapshot_check(x.extractor.key)))
            for x in self.context
        ]
        data_fields = [
            attrs.evolve(x, serializer=x.serializer.constrained(data_check(handler, x.name)))
            for x in self.data_fields
        ]
        put("context", context)
        put("data_fields", data_fields)

    @property
    def has_default_input(self) -> bool:
        """Whether it is a function with a default for each parameter that a caller gives."""
        if self.payload is None or isinstance(self.handler, type):
            return False
        parameters = signature(self.payload.type).parameters.values()
        return all(each.default is not each.empty for each in parameters)

    @property
    def names(self) -> tuple[str, ...]:
        """Its own name and its former ones."""
        return (self.name, *self.policy.aliases)

    @property
    def stored_names(self) -> tuple[str, ...]:
        """Every name that its stored rows may have."""
        return stored_forms(*self.names)

    @property
    def is_marked(self) -> bool:
        """Whether all its rows must be kept from workers of 0.1.0."""
        return self.uses_steps or self.policy.controls_flow

    def context_of(self, key: str) -> ContextBinding:
        """Return the extractor for a key that a user gave."""
        known = {context.key: context for context in self.context}
        if key not in known:
            raise ConfigError(f"{self.name} uses no context {key!r}{did_you_mean(key, known)}")
        return known[key]

    def injected_data(self, scope: ScopeState) -> Mapping[str, Any]:
        """Return the arguments for the `Data` fields. A direct call leaves them their defaults."""
        execution = scope.execution
        if execution is not None and execution.details.job_name == self.name:
            injected: Mapping[str, Any] = execution.injected
            return injected
        if missing := [field.name for field in self.data_fields if field.required]:
            raise ScopeError(
                f"{self.name} was called directly, so it has no job data for "
                f"{', '.join(missing)}; enqueue it, or give the field a default"
            )
        return {}


def contract_with_steps(contract: str, of_steps: Collection[str]) -> str:
    """The fingerprint of a job that uses steps, from its own and those of all steps.

    It may call any of them, so a run that one worker refuses must stay open to every worker whose
    steps differ. Generated code has the parts, so that branches which each add a step still merge.
    """
    parts = " ".join([contract, *sorted(of_steps)])
    return hashlib.sha256(parts.encode()).hexdigest()[:16] if of_steps else contract
