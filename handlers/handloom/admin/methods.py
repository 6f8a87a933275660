"""Makes an async method and its `_sync` form from one store operation."""

import inspect
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar, get_args

from handloom.stores.engine.queries import Operation
from handloom.stores.store import Store

P = ParamSpec("P")
T = TypeVar("T")


class StoreApi:
    """A class whose methods are made by `async_and_sync`."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def __init_subclass__(cls) -> None:
        # A method's name is known only now that the class body has assigned it.
        for name, method in vars(cls).items():
            if inspect.isfunction(method) and method.__module__ == __name__:
                method.__name__, method.__qualname__ = name, f"{cls.__qualname__}.{name}"
                method.__module__ = cls.__module__


Methods: TypeAlias = tuple[
    Callable[Concatenate[StoreApi, P], Coroutine[Any, Any, T]],
    Callable[Concatenate[StoreApi, P], T],
]


def async_and_sync(operation: Callable[P, Operation[T]], *, writes: bool = False) -> Methods[P, T]:
    async def method(self: StoreApi, /, *args: P.args, **kwargs: P.kwargs) -> T:
        run = self.store.run if writes else self.store.read_separately
        return await run(partial(operation, *args, **kwargs))

    def method_sync(self: StoreApi, /, *args: P.args, **kwargs: P.kwargs) -> T:
        run = self.store.run_sync if writes else self.store.read_separately_sync
        return run(partial(operation, *args, **kwargs))

    signature = inspect.signature(operation)
    self = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    *_, result = get_args(signature.return_annotation)
    signature = signature.replace(
        parameters=[self, *signature.parameters.values()],
        return_annotation=None if result is type(None) else result,
    )
    for each in (method, method_sync):
        each.__doc__, vars(each)["__signature__"] = operation.__doc__, signature
    return method, method_sync
