"""The base of the generated `App`, which assembles the rest. Nothing below it imports it."""

import sys
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Unpack, cast

from typing_extensions import TypeVar

from handloom._util.clock import ManualClock
from handloom._util.closing import Closing
from handloom._util.signatures import shows_options
from handloom.admin import Admin
from handloom.dispatch.registry import Manifest
from handloom.dispatch.scope import ScopeState
from handloom.errors import ConfigError
from handloom.jobs.batch import Batch
from handloom.jobs.limits import MAX_JOB_BYTES
from handloom.jobs.middleware import Extension
from handloom.jobs.observer import Observer
from handloom.jobs.scope import BaseScope, public_scope
from handloom.jobs.storage import Storage
from handloom.jobs.wiring import Wiring
from handloom.worker import Worker
from handloom.worker.options import WorkerOptions

Scope = TypeVar("Scope", bound=BaseScope, default=BaseScope, covariant=True)


class BaseApp(Closing, Generic[Scope]):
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

    _manifest: ClassVar[Manifest]
    _scope_class: ClassVar[type[BaseScope]]

    def __init__(
        self,
        store: str | None = None,
        *,
        overrides: Mapping[Any, object] | None = None,
        max_job_bytes: int = MAX_JOB_BYTES,
        data_as_strings: bool = False,
        clock: ManualClock | None = None,
    ) -> None:
        storage = Storage(
            store,
            self._store_beside_pyproject,
            package=self._manifest.package,
            max_job_bytes=max_job_bytes,
            data_as_strings=data_as_strings,
            clock=clock,
        )
        self._wiring = Wiring(
            self, self._manifest, self._scope_class, overrides, storage, self._find_opentelemetry
        )

    def scope(self, instances: Mapping[Any, object] | None = None, /) -> Scope:
        """Make a scope, to enter with `with` or `async with`. It takes `instances` as given."""
        return cast("Scope", public_scope(self._wiring.new_scope(instances)))

    def current_scope(self) -> Scope | None:
        """Return the scope that is open in the current context. One that has closed is an error."""
        state = self._wiring.current_scope()
        return None if state is None else cast("Scope", public_scope(state))

    def batch(self, *, connection: object = None) -> Batch:
        """Start a batch, whose jobs are written in one transaction when its block ends."""
        return Batch(self._wiring, self._wiring.storage, None, connection)

    @shows_options(WorkerOptions)
    def worker(self, **options: Unpack[WorkerOptions]) -> Worker:
        """Make a worker for this app's jobs. `WorkerOptions` describes each option."""
        return Worker(self._wiring, **options)

    @property
    def admin(self) -> Admin:
        """Inspects and repairs what the store holds."""
        return Admin(self._wiring.storage.store)

    def include(self, extension: Extension) -> None:
        """Add a library's middleware and listeners, inside the application's own."""
        self._wiring.extensions.append(extension)

    async def close(self, error: BaseException | None = None) -> None:
        """Clean up the singletons, then close the store. Later use opens them anew."""
        await self._wiring.close(error)

    def close_sync(self, error: BaseException | None = None) -> None:
        self._wiring.close_sync(error)

    # The singletons' clean-ups see the exception that ended the block.

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.close_sync(error)

    async def __aexit__(
        self, _type: object, error: BaseException | None, _traceback: object
    ) -> None:
        await self.close(error)

    def _origin(self) -> tuple[Wiring, ScopeState | None]:
        """Say where events go. The generated class is also a `Publisher`, which calls this."""
        return self._wiring, None

    def _store_beside_pyproject(self) -> str:
        if project := self._wiring.registry.project:
            return f"sqlite:///{project.root / 'handloom.db'}"
        raise ConfigError(
            "no store is set, and there is no pyproject.toml to put handloom.db beside; "
            'set HANDLOOM_STORE or pass a URL, as in App("sqlite:////var/lib/shop/jobs.db")'
        )

    def _find_opentelemetry(self) -> Observer | None:
        if "opentelemetry.sdk" in sys.modules:
            from handloom import telemetry

            if telemetry.has_global_provider():
                telemetry.instrument(self._wiring)
        return self._wiring.observer
