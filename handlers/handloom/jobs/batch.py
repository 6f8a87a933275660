"""A batch while it is being put together."""

from typing import Self

from handloom._util.blocking import finish
from handloom._util.ids import new_id
from handloom.dispatch.container import Container
from handloom.dispatch.scope import ScopeState
from handloom.errors import ConfigError
from handloom.jobs.storage import Storage, connection_of
from handloom.stores.operations import batches
from handloom.stores.operations.graphs import Addition


class Batch:
    """Collects every `enqueue(..., batch=batch)`, and stores all or none when its block ends.

    From then on it can be a parent, as in `enqueue(..., after=batch)`. It fails if any member
    failed, is otherwise cancelled if any was, and otherwise succeeds.
    """

    def __init__(
        self, container: Container, storage: Storage, scope: ScopeState | None, connection: object
    ) -> None:
        self.id = new_id()
        self.storage = storage
        self.is_open = False
        self._container = container
        self._scope = scope
        self._connection = connection
        self._additions: list[Addition] = []
        self._entered = False

    def __repr__(self) -> str:
        return f"<Batch {self.id}>"

    async def cancel(self) -> int:
        """Cancel the members that have not finished, and return how many those were."""
        return await self.storage.store.run(batches.cancel, self._stored_id())

    def cancel_sync(self) -> int:
        return self.storage.store.run_sync(batches.cancel, self._stored_id())

    def _stored_id(self) -> str:
        if self.is_open:
            raise ConfigError(f"{self!r} is not stored yet; raise in its block to discard it")
        return self.id

    def add(self, addition: Addition, scope: ScopeState | None) -> None:
        """Take the rows of one enqueue, made in `scope`. Schedulers call this."""
        if not self.is_open:
            raise ConfigError(f"{self!r} is not open; enqueue inside `with app.batch() as batch:`")
        joins = scope and scope is not self._scope and connection_of(scope)
        if joins and self._connection is None and joins is not self._joined_connection():
            raise ConfigError(
                "this scope's jobs join a transaction that the batch does not; "
                "open the batch inside the scope, or give it connection="
            )
        for job in addition.jobs:
            job.batch_id = self.id
        self._additions.append(addition)

    def _joined_connection(self) -> object:
        return self.storage.connection_for(self._scope, self._connection)

    def __enter__(self) -> Self:
        if self._entered:
            raise ConfigError(f"{self!r} has been used; make another with app.batch()")
        self._scope = self._scope or self._container.current_scope()
        if self._scope is not None:
            self._scope.check_open()
        self._entered = self.is_open = True
        return self

    async def __aenter__(self) -> Self:
        return self.__enter__()

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        finish(self._close(error, blocking=True))

    async def __aexit__(
        self, _type: object, error: BaseException | None, _traceback: object
    ) -> None:
        await self._close(error, blocking=False)

    async def _close(self, error: BaseException | None, blocking: bool) -> None:
        additions, self._additions, self.is_open = self._additions, [], False
        if error is None:
            connection = self._joined_connection()
            await self.storage.write_graph(additions, self.id, connection, blocking)
