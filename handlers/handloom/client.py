"""What a package written by `handloom client` runs on: it enqueues another service's jobs."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NamedTuple, NoReturn, TypeVar

from handloom._util.closing import Closing
from handloom.app import BaseApp
from handloom.declarations.decorators import job
from handloom.dispatch import envelope
from handloom.dispatch.bindings import ContextBinding, JobBinding, Provider
from handloom.dispatch.registry import Manifest
from handloom.dispatch.scope import ScopeState
from handloom.errors import ConfigError, MissingContextError
from handloom.jobs.handle import JobHandle
from handloom.jobs.limits import MAX_JOB_BYTES
from handloom.jobs.options import EnqueueOptions
from handloom.jobs.scheduler import Data, Payload, PresetScheduler, Result, listed
from handloom.jobs.scope import BaseScope
from handloom.serialization import Serializer
from handloom.serialization.constraints.annotations import value_check
from handloom.staleness.interface import INTERFACE

T = TypeVar("T")


class BaseClient(Closing):
    """Enqueues the jobs of another service. It has no worker, so it can never claim one.

    Args:
        store: The URL of that service's store. Default: `$HANDLOOM_STORE`.
        max_job_bytes: The most that one job may store. Default: 1 MiB.
        data_as_strings: Store job data as plain strings only. Default: off.
    """

    _places: ClassVar[Mapping[str, str]]
    _package: ClassVar[str]
    _interface: ClassVar[int]

    def __init__(
        self,
        store: str | None = None,
        *,
        max_job_bytes: int = MAX_JOB_BYTES,
        data_as_strings: bool = False,
    ) -> None:
        if self._interface != INTERFACE:
            raise ConfigError(
                f"another version of Handloom wrote {self._package}; run `handloom client` again"
            )

        class Producer(BaseApp):
            _manifest = Manifest(self._package, {}, self._places, {}, (), (), {})
            _scope_class = BaseScope

        producer = Producer(store, max_job_bytes=max_job_bytes, data_as_strings=data_as_strings)
        self._wiring = producer._wiring
        self._wiring.storage.default_url = _no_default_store

    async def close(self) -> None:
        """Close the store. Later use opens it anew."""
        await self._wiring.close()

    def close_sync(self) -> None:
        self._wiring.close_sync()


class _Given(NamedTuple):
    """Stands in for an extractor, with the snapshot that the caller passed."""

    snapshot: object

    def capture(self) -> object:
        return self.snapshot


class ClientScheduler(PresetScheduler[Payload, Result, Data]):
    """Its generated subclass adds `enqueue` and its kin, typed for the job's context."""

    required_options: ClassVar[frozenset[str]] = frozenset()
    """The job's options that the service works out only as it runs."""
    _context: Mapping[str, object] = {}

    async def _send(
        self,
        payloads: Iterable[object],
        context: Mapping[str, object] | None,
        unique: str | Callable[[Any], str] | None,
        options: EnqueueOptions[Any],
        blocking: bool,
    ) -> list[JobHandle[Result]]:
        options = {**self._options, **options}
        if missing := sorted(x for x in self.required_options if options.get(x) is None):
            raise ConfigError(
                f"{self.job_name} works out its {' and '.join(missing)} as its service runs; "
                f"pass {', '.join(f'{each}=' for each in missing)}"
            )
        sender = self.using()
        sender._context = context or {}
        self._check_context(sender._context)
        return await sender._enqueue(listed(payloads), unique, options, blocking)

    def _check_context(self, given: Mapping[str, object]) -> None:
        for key in given:
            self._job.context_of(key)
        for each in self._job.context:
            if each.required and given.get(key := each.key) is None:
                raise MissingContextError(
                    f"{self.job_name} requires the context {key!r}; pass context={{{key!r}: ...}}"
                )

    async def _capture(self, scope: ScopeState | None, blocking: bool) -> str | None:
        with self._wiring.new_scope({_Given: self._context}) as fresh:
            return await envelope.capture(self._job, fresh, blocking)


def remote_context(key: str, snapshot: Serializer[Any], *, required: bool) -> ContextBinding:
    given = Provider(key, lambda scope: _Given(scope.instances[_Given].get(key)))
    return ContextBinding(key, given, snapshot, required)


def remote_bounds(serializer: Serializer[T], annotation: object) -> Serializer[T]:
    """Add the bounds of a value that is no field of a record."""
    return serializer.constrained(value_check(None, None, None, annotation))


def remote_job(name: str, *, policy: Mapping[str, Any], **stored: Any) -> JobBinding:
    """Bind a job whose code is elsewhere. `stored` has what `JobBinding` takes of its contract."""
    declared = job(name=name, **policy)(type(name, (), {}))
    return JobBinding(name, declared, _not_here, is_async=False, **stored)


def _not_here(*_: object) -> NoReturn:
    raise ConfigError("a client cannot run a job; only the service that declares it can")


def _no_default_store() -> NoReturn:
    raise ConfigError("a client needs the service's store; pass its URL, or set HANDLOOM_STORE")
