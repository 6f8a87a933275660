"""Waits for jobs to finish. However many callers wait, a store is asked one question at a time."""

import asyncio
import os
import threading
import time
from concurrent.futures import Future
from functools import partial

from handloom.errors import JobNotFoundError
from handloom.stores.errors import StoreUnavailableError
from handloom.stores.operations import lifecycle
from handloom.stores.operations.lifecycle import Standing
from handloom.stores.records import FINISHED
from handloom.stores.store import Store

# A quick job is noticed quickly, and a slow one costs ten small reads a second.
_FIRST_PAUSE = 0.001
_LONGEST_PAUSE = 0.1
_PAUSE_PER_READ = 4
"""A pause lasts at least this many times the read before it, to leave the store to other work."""


async def wait_for(store: Store, job_id: str, timeout: float | None, blocking: bool) -> Standing:
    read = partial(lifecycle.outcomes, [job_id])
    endings = store.read_sync(read) if blocking else await store.read(read)
    if job_id not in endings:
        raise JobNotFoundError(job_id)
    if endings[job_id].state in FINISHED:
        return endings[job_id]
    ending = _Watcher.watch(store, job_id)
    try:
        if blocking:
            return ending.result(timeout)
        return await asyncio.wait_for(asyncio.wrap_future(ending), timeout)
    except TimeoutError:
        raise TimeoutError(f"job {job_id} has not finished after {timeout:g} s") from None
    finally:
        ending.cancel()


class _Watcher(threading.Thread):
    """Polls one store for as long as anyone waits."""

    _running: "dict[Store, _Watcher]"
    _lock: threading.Lock

    @classmethod
    def reset(cls) -> None:
        cls._running, cls._lock = {}, threading.Lock()

    @classmethod
    def watch(cls, store: Store, job_id: str) -> Future[Standing]:
        ending: Future[Standing] = Future()
        with cls._lock:
            if is_first := store not in cls._running:
                cls._running[store] = cls(store)
            watcher = cls._running[store]
            watcher._waiting[ending] = job_id
            watcher._joined.set()
        if is_first:
            watcher.start()  # Not under the lock: with gevent this lets the watcher run at once.
        return ending

    def __init__(self, store: Store) -> None:
        super().__init__(name="handloom-results", daemon=True)
        self._store = store
        self._waiting: dict[Future[Standing], str] = {}
        self._joined = threading.Event()

    def run(self) -> None:
        pause = _FIRST_PAUSE
        while waiting := self._still_waiting():
            began = time.monotonic()
            self._look(waiting)
            time.sleep(min((time.monotonic() - began) * _PAUSE_PER_READ, 1))
            pause = _FIRST_PAUSE if self._joined.wait(pause) else min(pause * 1.5, _LONGEST_PAUSE)

    def _still_waiting(self) -> dict[Future[Standing], str]:
        with self._lock:
            self._joined.clear()
            self._waiting = {each: job for each, job in self._waiting.items() if not each.done()}
            if not self._waiting:
                del self._running[self._store]
            return dict(self._waiting)

    def _look(self, waiting: dict[Future[Standing], str]) -> None:
        endings: dict[str, Standing] = {}
        failure = None
        try:
            endings = self._store.read_sync(lifecycle.outcomes, list(set(waiting.values())))
        except StoreUnavailableError:
            return  # The jobs outlast a restart of the database, and so does the wait.
        except Exception as error:
            failure = error
        for future, job_id in waiting.items():
            ending = endings.get(job_id)
            is_over = ending is None or ending.state in FINISHED
            if is_over and future.set_running_or_notify_cancel():
                if ending is None:
                    future.set_exception(failure or JobNotFoundError(job_id))
                else:
                    future.set_result(ending)


_Watcher.reset()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Watcher.reset)
