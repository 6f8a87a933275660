"""The real serializers, pipeline and state machine, on a store in memory and a manual clock."""

from collections.abc import Coroutine, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, Generic, Protocol, TypeVar, Unpack, overload

from handloom._util.blocking import in_event_loop
from handloom._util.clock import ManualClock
from handloom._util.closing import Closing
from handloom._util.durations import LONGEST, Duration, to_seconds
from handloom._util.micros import micros
from handloom._util.signatures import shows_options
from handloom.app import BaseApp
from handloom.dispatch.bindings import JobBinding
from handloom.dispatch.keys import keyed
from handloom.errors import ConfigError, UnknownJobError
from handloom.jobs.steps import StepRun
from handloom.jobs.storage import Storage
from handloom.rollbacks import follow_transactions
from handloom.stores.store import Store
from handloom.testing import queued, real_time, timeline
from handloom.testing.loops import SingletonsLoop
from handloom.testing.runs import Expected, Recorder, Run, raise_unexpected, require_expected
from handloom.worker.options import WorkerOptions

App = TypeVar("App", bound=BaseApp)
Payload = TypeVar("Payload")
Request = TypeVar("Request", contravariant=True)

_ANY: Any = object()


class Handles(Protocol[Request]):
    def handle(self, request: Request, /) -> object: ...


class HandlesNothing(Protocol):
    def handle(self) -> object: ...


class Function(Protocol):
    """A job that is a function. No class fits, so a class's payloads are still checked."""

    @property
    def __name__(self) -> str: ...
    @property
    def __code__(self) -> object: ...


class DjangoTask(Protocol):
    @property
    def module_path(self) -> str: ...


class _TestStorage(Storage):
    """An app's own rules for writing, on the harness's store and clock."""

    def __init__(self, own: Storage, url: str, store: Store) -> None:
        vars(self).update(vars(own))
        self._url, self._store, self._test_store, self.clock = url, store, store, store.clock

    def _open(self) -> Store:
        # A web framework's shutdown closes the app, and the test still has to see its jobs.
        return self._test_store


class Harness(Closing, Generic[App]):
    """Stores jobs, and runs them only when the test says so. Use `with` or `async with`.

    Args:
        app: The generated `App`, or an instance of it. An instance is borrowed until the harness
            closes, so code that imported it enqueues here and never reaches its own store.
        overrides: Instances to use in place of services, by type.
        start: Where the clock starts. Default: now.
        store: An empty store in the test's database, where jobs show only once they are
            committed. Default: `memory://`, where they show at once, and go with a rollback.
        worker: As for `app.worker()`, but `concurrency` is 1, so jobs run in a repeatable order.
    """

    @shows_options(WorkerOptions)
    def __init__(
        self,
        app: type[App] | App,
        *,
        overrides: Mapping[Any, object] | None = None,
        start: datetime | None = None,
        store: str = "memory://",
        **worker: Unpack[WorkerOptions],
    ) -> None:
        self.app: App = app() if isinstance(app, type) else app
        self.clock = ManualClock(start)
        self._recorder = Recorder()
        options: WorkerOptions = {
            "concurrency": 1,
            "keep_succeeded": LONGEST,
            "keep_others": LONGEST,
            **worker,
            "listeners": [*worker.get("listeners", ()), self._recorder],
        }
        self._worker = self.app.worker(**options)
        self._loop = SingletonsLoop(self.app)
        self._store = Store(store, clock=self.clock)
        self._follower = follow_transactions(self._store) if self._store.in_memory else None
        self._wiring = wiring = self.app._wiring
        self._own_wiring = vars(wiring).copy()
        self._is_open = True
        self._storage = _TestStorage(wiring.storage, store, self._store)
        wiring.storage, wiring.engine = self._storage, None
        wiring.overrides = {**wiring.overrides, **keyed(overrides)}
        wiring.reset_singletons()
        Storage.harnessed.append(self._storage)

    @property
    def runs(self) -> list[Run]:
        """Every attempt so far, in the order in which they ended."""
        return self._recorder.runs

    @property
    def steps(self) -> list[StepRun]:
        """Every try of a step so far, in the order in which they ended. Replays add none."""
        return self._recorder.steps

    async def drain(self, *, expect: Expected = ()) -> list[Run]:
        """Run all that is due, and all that this enqueues, and return the attempts.

        An attempt that fails raises its own exception here, even if a retry is to come, unless
        `expect` names its type. Then it is an error if none does.
        """
        __tracebackhide__ = True
        return await self.advance(0, expect=expect)

    def drain_sync(self, *, expect: Expected = ()) -> list[Run]:
        __tracebackhide__ = True
        return self._block(self.drain(expect=expect))

    async def advance(self, by: Duration, *, expect: Expected = ()) -> list[Run]:
        """Move the clock on, and `drain` now and at each moment when something falls due."""
        __tracebackhide__ = True
        self._check_open()
        left, first, first_step = micros(to_seconds(by)), len(self.runs), len(self.steps)
        while True:
            seen = len(self.runs)
            if self._follower:
                self._follower.catch_up()
            with real_time.in_the_worker():
                await self._worker.drain()
            raise_unexpected(self.runs[seen:], expect)
            wait = self._store.read_sync(timeline.next_wait, self._worker.jobs) if left else None
            if wait is None or wait > left:
                break
            self.clock.advance(timedelta(microseconds=wait))
            left -= wait
        self.clock.advance(timedelta(microseconds=left))
        require_expected(self.runs[first:], self.steps[first_step:], expect)
        return self.runs[first:]

    def advance_sync(self, by: Duration, *, expect: Expected = ()) -> list[Run]:
        __tracebackhide__ = True
        return self._block(self.advance(by, expect=expect))

    @overload
    def enqueued(self, job: type[Handles[Payload]], *, finished: bool = False) -> list[Payload]: ...
    @overload
    def enqueued(self, job: type[HandlesNothing], *, finished: bool = False) -> list[None]: ...
    @overload
    def enqueued(self, job: Function | DjangoTask, *, finished: bool = False) -> list[Any]: ...
    def enqueued(self, job: Any, *, finished: bool = False) -> list[Any]:
        """Return the payloads of a job's unfinished runs, or with `finished` of all of them."""
        return [each.payload for each in self._read(job, finished)]

    def assert_enqueued(
        self,
        job: type[Handles[Payload]] | type[HandlesNothing] | Function | DjangoTask,
        payload: Payload = _ANY,
        *,
        delay: Duration | None = None,
        context: Mapping[str, object] | None = None,
        times: int | None = None,
    ) -> None:
        """Fail unless an unfinished job matches all that is given, or exactly `times` of them do.

        `delay` is counted from the clock's present time, and `context` has snapshots by key.
        """
        __tracebackhide__ = True
        due_in = None if delay is None else timedelta(seconds=to_seconds(delay))
        found = sum(
            (payload is _ANY or bool(payload == each.payload))
            and due_in in (None, each.delay)
            and all(each.context.get(key) == value for key, value in (context or {}).items())
            for each in self._read(job, finished=False)
        )
        if not found if times is None else found != times:
            name = self._binding(job).handler.__name__
            wanted = f"{name}({'...' if payload is _ANY else repr(payload)})"
            wanted += "" if due_in is None else f" due in {due_in}"
            wanted += f" with context {context!r}" if context else ""
            count = "at least 1" if times is None else times or "no"
            self._fail(f"expected {count} unfinished {wanted}, found {found}")

    def assert_not_enqueued(
        self,
        job: type[Handles[Payload]] | type[HandlesNothing] | Function | DjangoTask,
        payload: Payload = _ANY,
    ) -> None:
        __tracebackhide__ = True
        self.assert_enqueued(job, payload, times=0)

    def assert_nothing_enqueued(self) -> None:
        __tracebackhide__ = True
        if found := self._read(None, finished=False):
            self._fail(f"expected no unfinished jobs, found {len(found)}")

    def _fail(self, problem: str) -> None:
        __tracebackhide__ = True
        raise AssertionError(f"{problem}. {queued.listing(self._read(None, finished=True))}")

    def _read(self, job: object, finished: bool) -> list[queued.Queued]:
        self._check_open()
        binding = None if job is None else self._binding(job)
        return queued.read(self.app, self.clock.now(), binding, finished)

    def _check_open(self) -> None:
        if not self._is_open:
            raise ConfigError("this harness has closed")

    def _binding(self, job: object) -> JobBinding:
        for binding in self._wiring.registry.jobs():
            if binding.handler is job or binding.name == getattr(job, "module_path", None):
                return binding
        raise UnknownJobError(
            f"{job!r} is not a job of this app; pass what has @job, "
            "and run `handloom generate` if it is new"
        )

    def _block(self, running: Coroutine[Any, Any, list[Run]]) -> list[Run]:
        __tracebackhide__ = True
        if in_event_loop():
            running.close()
            raise ConfigError("in an async test, use `await drain()` and `await advance(...)`")
        return self._loop.run(running)

    async def close(self) -> None:
        """Clean up the singletons, and give a borrowed app back as it was."""
        if self._is_open:
            with self._giving_back():
                await self.app.close()

    def close_sync(self) -> None:
        if self._is_open:
            with self._giving_back():
                self._loop.close_app()

    @contextmanager
    def _giving_back(self) -> Iterator[None]:
        self._is_open = False
        try:
            yield
        finally:
            Storage.harnessed.remove(self._storage)
            self._store.close()
            vars(self._wiring).update(self._own_wiring)
