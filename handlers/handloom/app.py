"""The base of the generated `App`: what ties scopes, the store and workers together."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, Unpack

from typing_extensions import TypeVar

from handloom.dispatch.bindings import Provider
from handloom.dispatch.keys import keyed
from handloom.dispatch.registry import Manifest, Registry
from handloom.dispatch.scope import BaseScope, frame_of
from handloom.errors import ConfigError

if TYPE_CHECKING:
    from handloom._util.clock import ManualClock
    from handloom.admin import Admin
    from handloom.jobs.batch import Batch
    from handloom.jobs.engine import Engine
    from handloom.jobs.extension import Extension
    from handloom.jobs.middleware import JobListener, JobMiddleware
    from handloom.jobs.observer import Observer
    from handloom.stores.store import Store
    from handloom.worker import Worker
    from handloom.worker.options import WorkerOptions

Scope = TypeVar("Scope", bound=BaseScope, default=BaseScope, covariant=True)


class BaseApp(Generic[Scope]):
    """An application's handlers and jobs, on one store. It opens the store on first use.

    Args:
        store: `sqlite:///path`, `postgresql://...` or `memory://`. Default: `$HANDLOOM_STORE`,
            or else `handloom.db` beside the project's pyproject.toml.
        overrides: Instances to use in place of services, by type.
        max_job_bytes: The most that one job may store. Large rows slow every claim beside them,
            so pass an id instead of raising this. Default: 1 MiB.
        data_as_strings: Store job data as plain strings only. Default: off.
        clock: For tests. Default: the database's time.
    """

    manifest: ClassVar[Manifest]
    scope_class: type[Scope]

    def __init__(
        self,
        store: str | None = None,
        *,
        overrides: Mapping[Any, object] | None = None,
        max_job_bytes: int = 1024 * 1024,
        data_as_strings: bool = False,
        clock: ManualClock | None = None,
    ) -> None:
        self.overrides = keyed(overrides)
        self.max_job_bytes = max_job_bytes
        self.data_as_strings = data_as_strings
        self.clock = clock
        self.registry = Registry(self.manifest)
        self.singletons = self.scope()
        self.extensions: list[Extension] = []
        self.engine: Engine | None = None
        """Carries some or all jobs in place of the store."""
        self.default_store: Callable[[], str] | None = None
        """Finds the store's URL when neither the app nor the environment names one."""
        self.default_connection: Callable[[], object] | None = None
        """Finds the connection that an enqueue joins when neither it nor its scope names one."""
        self.joins_transactions = True
        """Off under a test harness whose store is in memory, which no connection can reach."""
        self._observer: Observer | None = None
        self._url = store
        self._store: Store | None = None
        self._opening = threading.Lock()

    def scope(self, instances: Mapping[Any, object] | None = None, /) -> Scope:
        """Make a scope, to enter with `with` or `async with`. It takes `instances` as given."""
        return self.scope_class(self, {**self.overrides, **keyed(instances)})

    def current_scope(self) -> Scope | None:
        """Return the scope that is open in the current context. One that has closed is an error."""
        frame = frame_of(self)
        if frame is None:
            return None
        frame[0].check_open()
        return frame[0]  # type: ignore[return-value]

    def batch(self, *, connection: object = None) -> Batch:
        """Start a batch, whose jobs are written in one transaction when its block ends."""
        from handloom.jobs.batch import Batch

        return Batch(self, None, connection)

    def worker(self, **options: Unpack[WorkerOptions]) -> Worker:
        from handloom.worker import Worker

        return Worker(self, **options)

    @property
    def admin(self) -> Admin:
        from handloom.admin import Admin

        return Admin(self.store)

    @property
    def observer(self) -> Observer | None:
        """Surrounds each enqueue and attempt. Default: OpenTelemetry, once its SDK is set up."""
        if self._observer is None and "opentelemetry.sdk" in sys.modules:
            from handloom.otel import instrument_if_configured

            instrument_if_configured(self)
        return self._observer

    @observer.setter
    def observer(self, observer: Observer | None) -> None:
        self._observer = observer

    def include(self, extension: Extension) -> None:
        """Add a library's middleware and listeners, inside the application's own."""
        self.extensions.append(extension)

    async def middleware(self) -> list[JobMiddleware]:
        """Return the application's own middleware, outermost first. Each is built once."""
        return [await self._singleton(place) for place in self.manifest.middleware]

    async def listeners(self) -> list[JobListener]:
        return [await self._singleton(place) for place in self.manifest.listeners]

    async def _singleton(self, place: str) -> Any:
        return await Provider(place, self.registry.load(place)).provide(self.singletons)

    @property
    def store_url(self) -> str:
        if self._url is not None:
            return self._url
        if url := os.environ.get("HANDLOOM_STORE"):
            return url
        if self.default_store:
            return self.default_store()
        if project := self.registry.project:
            return f"sqlite:///{project.root / 'handloom.db'}"
        raise ConfigError(
            "no store is set, and there is no pyproject.toml to put handloom.db beside; "
            'set HANDLOOM_STORE or pass a URL, as in App("sqlite:////var/lib/shop/jobs.db")'
        )

    @property
    def store(self) -> Store:
        if self._store is None:
            with self._opening:
                self._store = self._store or self._open_store()
        return self._store

    @property
    def store_is_open(self) -> bool:
        return self._store is not None

    def _open_store(self) -> Store:
        from handloom.stores.store import Store

        if self.engine:
            self.engine.check_store_is_of_use()
        return Store(self.store_url, clock=self.clock)

    def use_store(self, url: str) -> None:
        """Point an app that already exists at another store."""
        store, self._store, self._url = self._store, None, url
        if store:
            store.close()

    async def close(self, error: BaseException | None = None) -> None:
        """Clean up the singletons, then close the store. Later use opens them anew."""
        try:
            await self.singletons.close(error)
        finally:
            if store := self._reset():
                await store.aclose()

    def close_sync(self, error: BaseException | None = None) -> None:
        try:
            self.singletons.close_sync(error)
        finally:
            if store := self._reset():
                store.close()

    def _reset(self) -> Store | None:
        store, self._store, self.singletons = self._store, None, self.scope()
        return store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.close_sync(error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, _type: object, error: BaseException | None, _traceback: object
    ) -> None:
        await self.close(error)
