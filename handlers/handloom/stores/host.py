"""Running the store's operations on the application's own connection, inside its transaction."""

from typing import TypeVar

from handloom.stores.engine.database import Database
from handloom.stores.engine.executor import Executor
from handloom.stores.engine.queries import Operation
from handloom.stores.engine.tasks import Task
from handloom.stores.errors import ForeignConnectionError

T = TypeVar("T")


class Host:
    def __init__(self, database: Database, executor: Executor) -> None:
        self.dialect = database.dialect
        self.identity = database.known_identity()
        self._database = database
        self._executor = executor

    def visit(self, operation: Operation[T]) -> Operation[T]:
        """The operation, after a check that the connection leads to the store's database."""
        found = yield from self._database.identify()
        if self._database.known_identity() is None:
            if found != self.identity:  # It changes when the server restarts.
                self.identity = self._executor.run_sync(Task(self._database.identify, write=False))
        elif found == self.identity:
            # The store may never have been opened, and cannot be while the application holds
            # SQLite's one write lock.
            yield from self._executor.prepare()
        if found != self.identity:
            raise ForeignConnectionError(
                "the connection leads to another database than the store "
                f"({self._database.description}), so no worker would see the job"
            )
        return (yield from operation)
