"""Wakes workers once the application has committed a transaction with jobs in it.

A notification inside that transaction would hold a lock on the whole cluster until the disk has
synced, and so make all such commits wait for each other. Instead the store's own connection watches
for the transaction to end. The process may not live to see that, so workers are also told
beforehand, with the payload `SOON`, to look out for themselves.
"""

import atexit
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakSet

from handloom.stores.backends.postgres.wire import sql
from handloom.stores.engine.database import LOOKOUT, Announcer
from handloom.stores.engine.queries import Operation, single
from handloom.stores.engine.tasks import Task
from handloom.stores.errors import StoreError

SOON = "soon"
_FIRST_PAUSE = 0.002
"""Seconds before the first look. Most transactions commit soon after they enqueue."""
_PAUSE, _PAUSE_WHILE_OPEN = 0.02, 0.1
"""Seconds between later looks. While a transaction is open, workers look out for themselves."""
_CLOSE_WAIT = 1


class PostgresAnnouncer(Announcer):
    """It keeps no lock that a fork could catch it holding. A race costs one look too many."""

    def __init__(self, submit: Callable[[Task], Future[Any]]) -> None:
        self._submit = submit
        self._open: set[str] = set()
        self._warn_at = 0.0
        self._watcher: threading.Thread | None = None
        self._closing = threading.Event()
        _announcers.add(self)

    def expect(self) -> None:
        if time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + LOOKOUT / 2
            self._submit(Task(partial(single, sql.notify.alone(payloads=[SOON])), write=False))

    def watch(self, transaction: str) -> None:
        self._open.add(transaction)
        watcher = self._watcher
        if watcher is None or not watcher.is_alive():
            self._closing = threading.Event()
            watcher = threading.Thread(target=self._run, name="handloom-announcer", daemon=True)
            self._watcher = watcher
            watcher.start()

    def close(self) -> None:
        watcher = self._watcher
        if watcher is not None and watcher.is_alive():
            self._closing.set()
            watcher.join(_CLOSE_WAIT)

    def _run(self) -> None:
        time.sleep(_FIRST_PAUSE)
        while True:
            is_last, watched = self._closing.is_set(), list(self._open)
            if not watched:
                self._watcher = None
                if not self._open:  # Tested again, for a `watch` that still saw this thread.
                    return
                continue
            ended = watched
            with suppress(StoreError):  # Workers also poll, and so find the jobs anyway.
                ended = self._submit(Task(partial(self._look, watched), write=False)).result()
            self._open.difference_update(watched if is_last else ended)
            self._closing.wait(_PAUSE_WHILE_OPEN if self._open else _PAUSE)

    def _look(self, watched: list[str]) -> Operation[list[str]]:
        ended = [id for (id,) in (yield sql.ended.alone(transactions=watched))]
        payloads = []
        if ended:
            payloads.append("")
            self._warn_at = 0.0  # That notification ends the workers' lookout.
        if len(self._open) > len(ended) and time.monotonic() >= self._warn_at:
            payloads.append(SOON)
            self._warn_at = time.monotonic() + LOOKOUT / 2
        if payloads:
            yield sql.notify.alone(payloads=payloads)
        return ended


_announcers: WeakSet[PostgresAnnouncer] = WeakSet()


@atexit.register
def _close_all() -> None:
    for announcer in list(_announcers):
        announcer.close()
