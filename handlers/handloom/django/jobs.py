"""Django's connections around each job."""

from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import close_old_connections, connections, reset_queries
from django.db.backends.base.base import BaseDatabaseWrapper

from handloom.jobs.wiring import Wiring


class JobConnections:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._of_first_thread = connections.all()

    def around_sync(self) -> Iterator[None]:
        """Treat a sync job's connections as Django treats a request's."""
        reset_queries()
        close_old_connections()
        try:
            with _borrowing(self._of_a_test()):
                yield
        finally:
            close_old_connections()

    async def around_async(self) -> AsyncIterator[None]:
        """Give an async job's ORM calls a thread, and so connections, that no other job shares."""
        async with ThreadSensitiveContext():
            lent = self._of_a_test()
            borrowed = await sync_to_async(_borrowing)(lent) if lent else ExitStack()
            try:
                yield
            finally:
                await sync_to_async(_end_thread)(borrowed)

    def _of_a_test(self) -> list[BaseDatabaseWrapper]:
        """A `TestCase` never commits, so a harness's jobs see its rows only on its connections."""
        in_test = self._wiring.storage.clock is not None
        return [each for each in self._of_first_thread if in_test and each.in_atomic_block]


def _borrowing(lent: list[BaseDatabaseWrapper]) -> ExitStack:
    """Make another thread's connections this one's, until the stack is closed."""
    stack = ExitStack()
    for connection in lent:
        connection.inc_thread_sharing()
        stack.callback(connection.dec_thread_sharing)
        connections[connection.alias] = connection
        stack.callback(connections.__delitem__, connection.alias)
    return stack


def _end_thread(borrowed: ExitStack) -> None:
    borrowed.close()
    connections.close_all()
