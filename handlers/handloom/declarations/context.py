"""Extractors: how ambient state, such as the tenant, travels from a producer to its job."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable
from contextvars import ContextVar
from typing import Any, ClassVar, Generic, TypeVar

Snapshot = TypeVar("Snapshot")


class ContextExtractor(ABC, Generic[Snapshot]):
    """Takes a snapshot in the scope that enqueues, and restores it in the job's."""

    __slots__ = ()

    key: ClassVar[str]
    """The name that snapshots are stored under. It must outlive any rename of the class."""

    def __init_subclass__(cls, key: str | None = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        # A class rebuilt with slots comes here again, without its keywords.
        if key is not None:
            cls.key = key

    @abstractmethod
    def capture(self) -> Snapshot | None:
        """Return the snapshot, or `None` to store nothing."""

    @abstractmethod
    def restore(self, snapshot: Snapshot) -> Awaitable[None] | None:
        """Put the snapshot back. It may be `async def` where only async jobs use it."""


class ContextVarExtractor(ContextExtractor[Snapshot]):
    """Carries one context variable.

    class RequestId(ContextVarExtractor[str], key="request-id"):
        var = request_id
    """

    __slots__ = ()

    var: ClassVar[ContextVar[Any]]

    def __init_subclass__(cls, var: ContextVar[Any] | None = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if var is not None:
            cls.var = var

    def capture(self) -> Snapshot | None:
        try:
            snapshot: Snapshot = self.var.get()
        except LookupError:
            return None
        return snapshot

    def restore(self, snapshot: Snapshot) -> None:
        self.var.set(snapshot)
