"""Makes the async method and its `_sync` twin from one store operation."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

from handloom.stores.engine.queries import Operation
from handloom.stores.store import Store

P = ParamSpec("P")
T = TypeVar("T")


class OnStore:
    def __init__(self, store: Store) -> None:
        self.store = store


Twins: TypeAlias = tuple[
    Callable[Concatenate[OnStore, P], Coroutine[Any, Any, T]], Callable[Concatenate[OnStore, P], T]
]


def twins(operation: Callable[P, Operation[T]], *, writes: bool = False) -> Twins[P, T]:
    async def method(self: OnStore, /, *args: P.args, **kwargs: P.kwargs) -> T:
        run = self.store.run if writes else self.store.browse
        return await run(partial(operation, *args, **kwargs))

    def method_sync(self: OnStore, /, *args: P.args, **kwargs: P.kwargs) -> T:
        run = self.store.run_sync if writes else self.store.browse_sync
        return run(partial(operation, *args, **kwargs))

    method.__doc__ = method_sync.__doc__ = operation.__doc__
    return method, method_sync
