"""The objects behind `.handlers` and `.jobs`."""

from importlib import import_module
from typing import Any, Generic, TypeVar

from handloom.dispatch.container import Container
from handloom.dispatch.scope import ScopeState

T = TypeVar("T")


class Namespace:
    """Invokers or schedulers, tied to one scope or else to whichever is current."""

    def __init__(self, container: Container, scope: ScopeState | None) -> None:
        self.__owner__ = (container, scope)  # Any plainer name could be some job's.


class Lazy(Generic[T]):
    """An invoker or scheduler that is imported and built when it is first read."""

    def __init__(self, module: str, class_name: str) -> None:
        self._module = module
        self._class_name = class_name
        self._class: Any = None

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, namespace: Namespace | None, owner: type | None = None) -> T:
        if namespace is None:
            return self  # type: ignore[return-value]
        if self._class is None:
            self._class = getattr(import_module(self._module), self._class_name)
        caller: T = self._class(*namespace.__owner__)
        setattr(namespace, self._name, caller)
        return caller
