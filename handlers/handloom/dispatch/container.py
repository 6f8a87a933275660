"""What the scopes of one app share: its generated code, its overrides and its singletons."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, Self, TypeVar

from handloom.dispatch.keys import key_of, keyed
from handloom.dispatch.registry import Manifest, Registry
from handloom.dispatch.scope import ScopeState, frame_of

T = TypeVar("T")


class Container:
    def __init__(self, manifest: Manifest, overrides: Mapping[Any, object] | None) -> None:
        self.registry = Registry(manifest)
        self.overrides = keyed(overrides)
        self.reset_singletons()

    def reset_singletons(self) -> None:
        """Forget the singletons without closing them, so that each is built anew."""
        self.singletons: ScopeState = self.new_scope()

    def new_scope(self, instances: Mapping[Any, object] | None = None) -> ScopeState[Self]:
        return ScopeState(self, {**self.overrides, **keyed(instances)})

    async def in_new_scope(
        self, work: Callable[[ScopeState[Self], bool], Awaitable[T]], blocking: bool
    ) -> T:
        """Open a scope, call `work` with it and with `blocking`, and close it."""
        if blocking:
            with self.new_scope() as scope:
                return await work(scope, blocking)
        async with self.new_scope() as scope:
            return await work(scope, blocking)

    def current_scope(self) -> ScopeState[Self] | None:
        """Return the scope that is open in the current context. One that has closed is an error."""
        frame = frame_of(self)
        if frame is None:
            return None
        frame[0].check_open()
        return frame[0]

    def get(self, scope: ScopeState, service: object) -> Any:
        """Return a scope's instance of a service, building it if need be."""
        scope.check_open()
        if (key := key_of(service)) in scope.instances:
            return scope.instances[key]
        provide = partial(self.registry.provider(key).provide_sync, scope)
        return scope.on_own_thread(provide) if scope.on_own_thread else provide()

    async def aget(self, scope: ScopeState, service: object) -> Any:
        scope.check_open()
        key = key_of(service)
        if key in scope.instances or not self.registry.provider(key).is_async:
            return self.get(scope, service)
        return await self.registry.provider(key).function(scope)
