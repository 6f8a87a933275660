"""A scope as an application sees it."""

from typing import Any, Self, TypeVar, cast

from typing_extensions import TypeForm

from handloom.dispatch.scope import ScopeState
from handloom.jobs.batch import Batch

T = TypeVar("T")


class BaseScope:
    """Holds scoped services, and cleans them up in reverse order when it closes."""

    def __init__(self, state: ScopeState) -> None:
        self.app = state.wiring.app
        self._state = state

    def get(self, service: TypeForm[T], /) -> T:
        """Return this scope's instance of a service, building it if need be."""
        return cast("T", self._state.wiring.get(self._state, service))

    async def aget(self, service: TypeForm[T], /) -> T:
        """Like `get`, and also for a service that needs an async factory."""
        return cast("T", await self._state.wiring.aget(self._state, service))

    def use_connection(self, connection: object) -> None:
        """Make every enqueue in this scope join the transaction of a connection or session."""
        self._state.check_open()
        self._state.connection = connection

    def batch(self, *, connection: object = None) -> Batch:
        """Start a batch, whose jobs are written in one transaction when its block ends."""
        wiring = self._state.wiring
        return Batch(wiring, wiring.storage, self._state, connection)

    def _origin(self) -> tuple[Any, ScopeState | None]:
        """Say where events go. The generated class is also a `Publisher`, which calls this."""
        return self._state.wiring, self._state

    def __enter__(self) -> Self:
        self._state.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._state.__exit__(*exception)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *exception: Any) -> None:
        await self._state.__aexit__(*exception)


def public_scope(state: ScopeState) -> Any:
    """Return the generated `Scope` around a state. Most direct calls and attempts need none."""
    if state.public is None:
        state.public = state.wiring.scope_class(state)
    return state.public
