"""What a kind of database supplies. The rest of the store is the same for all of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from threading import Event
from typing import Protocol, TypeAlias

from handloom.stores.engine.dialects import Dialect
from handloom.stores.engine.queries import Operation, Query, Rows, Statement
from handloom.stores.errors import StoreError, StoreUnavailableError

Wake: TypeAlias = Callable[[], float | None]
"""Wakes a worker. It may return seconds to pause the calls for; one call must follow the pause."""
Read: TypeAlias = Callable[[Statement], Rows]
"""Runs a statement on the store's own connection."""


class ConnectionLostError(StoreUnavailableError):
    """The connection broke. What was being committed may or may not have been."""


class DuplicateRowError(StoreError):
    """A row with that key exists."""


class Connection(Protocol):
    """Used by one thread at a time. Every method raises `StoreError` and nothing of a driver's.

    A lock is waited for only briefly, and then `StoreBusyError` lets other work go first.
    """

    def execute(self, statement: Statement, *, write: bool) -> Rows:
        """Run the statement, after opening a transaction if it needs one and none is open."""

    def commit(self) -> None: ...

    def rollback(self) -> None:
        """Leave the connection with no transaction open, whatever happened before."""

    def close(self) -> None: ...


class Database(ABC):
    dialect: Dialect
    description: str
    """Where it is, with no password."""
    in_memory = False
    """Whether the data lives in one connection, which must stay open and which no other reaches."""
    locks_rows = False
    """Whether writers run side by side. Otherwise, one that writes keeps all the others out."""
    claims_in_one_statement = False
    """Whether it has the query `take`. Otherwise, a claim runs `pick` and then `mark`."""

    @abstractmethod
    def connect(self, *, create: bool) -> Connection: ...

    @abstractmethod
    def listen(self, wake: Wake, stop: Event, read: Read) -> None:
        """Call `wake` whenever there may be new work, until `stop` is set."""

    @abstractmethod
    def identify(self) -> Operation[object]:
        """Something that is equal on two connections exactly if they lead to the same store."""

    def known_identity(self) -> object | None:
        """What `identify` gives for this store, if that can be told without connecting."""
        return None

    def build_index(self, create: Query, patience: float) -> bool:
        """Run a CREATE INDEX while writes go on, or return False if the database cannot."""
        return False

    def maintain(self) -> Operation[None]:
        """Look after the database's own housekeeping, where it needs that."""
        yield from ()

    def extend_backup_lease(self, worker: str, seconds: float) -> bool:
        """Extend a lease by other means while the database is locked, if there are any."""
        return False

    def has_backup_lease(self, worker: str) -> bool:
        return False

    def drop_backup_lease(self, worker: str) -> None:  # noqa: B027  (optional)
        """Drop whatever `extend_backup_lease` left behind."""
