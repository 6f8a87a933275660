"""What a kind of database supplies. The rest of the store is the same for all of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from threading import Event
from typing import Any, NamedTuple, Protocol, TypeAlias

from handloom.stores.engine.dialects import Dialect
from handloom.stores.engine.queries import Operation, Query, Rows, Statement
from handloom.stores.engine.tasks import Task
from handloom.stores.errors import StoreError, StoreUnavailableError

Wake: TypeAlias = Callable[[], float | None]
"""Wakes a worker. It may return seconds to pause the calls for; one call must follow the pause."""
Hold: TypeAlias = Callable[[], AbstractContextManager["Connection"]]
"""Gives an executor's connection, and keeps its other users waiting meanwhile."""

LOOKOUT = 1.0
"""Seconds for which workers watch for a commit, once told that the application will make one."""
LOOKOUT_PAUSE = 0.006
"""Seconds between their looks."""


class ConnectionLostError(StoreUnavailableError):
    """The connection broke. What was being committed may or may not have been."""

    def __init__(self, message: str, waited: float = 0) -> None:
        super().__init__(message)
        self.waited = waited
        """Seconds that it took to find out, which count against a caller's patience."""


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


class Identity(NamedTuple):
    """Where a connection leads."""

    store: object
    """Equal on two connections exactly if they lead to the same store."""
    transaction: str | None = None
    """The database's name for the connection's transaction, if it has such names."""


class Announcer:
    """Wakes workers for what is written in the application's transactions. No method waits long."""

    def expect(self) -> None:
        """Note that such a write is about to be made."""

    def watch(self, transaction: str) -> None:
        """Note that one was made, in the transaction that `Identity` names."""

    def close(self) -> None:
        """Announce what has been committed by now."""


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
    def listen(self, wake: Wake, stop: Event, hold: Hold) -> None:
        """Call `wake` whenever there may be new work, until `stop` is set."""

    def announcer(self, submit: Callable[[Task], Future[Any]]) -> Announcer:
        """Make one that can `submit` work to the store's own connection."""
        return Announcer()

    @abstractmethod
    def identify(self) -> Operation[Identity]: ...

    def known_identity(self) -> object | None:
        """The `store` that `identify` gives for this one, if that is known without connecting."""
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
