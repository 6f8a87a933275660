"""What an app has plugged together. Schedulers, workers and integrations see this, not the app."""

from collections.abc import Callable, Mapping
from typing import Any

from handloom.dispatch.bindings import Provider
from handloom.dispatch.container import Container
from handloom.dispatch.registry import Manifest
from handloom.jobs.engine import Engine
from handloom.jobs.middleware import Extension, JobListener, JobMiddleware
from handloom.jobs.observer import Observer
from handloom.jobs.scope import BaseScope
from handloom.jobs.storage import Storage


class Wiring(Container):
    """A container of services, with all that jobs need besides."""

    def __init__(
        self,
        app: Any,
        manifest: Manifest,
        scope_class: type[BaseScope],
        overrides: Mapping[Any, object] | None,
        storage: Storage,
        look_for_observer: Callable[[], Observer | None],
    ) -> None:
        super().__init__(manifest, overrides)
        self.app = app
        """The generated `App`, only to hand to the user's code that asks for it."""
        self.scope_class = scope_class
        self.storage = storage
        self.extensions: list[Extension] = []
        self.engine: Engine | None = None
        """Carries some or all jobs in place of the store."""
        self.observer: Observer | None = None
        self._look_for_observer = look_for_observer

    def current_observer(self) -> Observer | None:
        """Return what surrounds each enqueue and attempt. One may be set up at any time."""
        return self.observer or self._look_for_observer()

    async def middleware(self) -> list[JobMiddleware]:
        """Return the application's own middleware, outermost first, and then its libraries'."""
        own = [await self._singleton(place) for place in self.registry.manifest.middleware]
        return own + [each for extension in self.extensions for each in extension.middleware]

    async def listeners(self) -> list[JobListener]:
        own = [await self._singleton(place) for place in self.registry.manifest.listeners]
        return own + [each for extension in self.extensions for each in extension.listeners]

    async def _singleton(self, place: str) -> Any:
        return await Provider(place, self.registry.load(place)).provide(self.singletons)

    async def close(self, error: BaseException | None = None) -> None:
        try:
            await self.singletons.close(error)
        finally:
            self.reset_singletons()
            await self.storage.close()

    def close_sync(self, error: BaseException | None = None) -> None:
        try:
            self.singletons.close_sync(error)
        finally:
            self.reset_singletons()
            self.storage.close_sync()
