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
_SHORTEST_PAUSE = 0.002
_LONGEST_PAUSE = 0.025
"""Seconds between looks. They slow down as the youngest transaction ages."""
_CLOSE_WAIT = 1


class PostgresAnnouncer(Announcer):
    """It takes no lock, so a fork cannot catch it holding one. A race costs one look too many."""

    def __init__(self, submit: Callable[[Task], Future[Any]]) -> None:
        self._submit = submit
        self._open: dict[str, float] = {}
        """When each transaction last wrote."""
        self._warn_at = 0.0
        self._watcher: threading.Thread | None = None
        self._closing = False
        _announcers.add(self)

    def expect(self) -> None:
        if time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + LOOKOUT / 2
            self._submit(Task(partial(single, sql.notify.alone(payloads=[SOON])), write=False))

    def watch(self, transaction: str) -> None:
        self._open[transaction] = time.monotonic()
        self._closing = False
        watcher = self._watcher
        if watcher is None or not watcher.is_alive():
            watcher = threading.Thread(target=self._run, name="handloom-announcer", daemon=True)
            self._watcher = watcher
            watcher.start()

    def close(self) -> None:
        self._closing = True
        watcher = self._watcher
        if watcher is not None and watcher.is_alive():
            watcher.join(_CLOSE_WAIT)

    def _run(self) -> None:
        while watched := self._open.copy():
            age = time.monotonic() - max(watched.values())
            time.sleep(min(max(age / 4, _SHORTEST_PAUSE), _LONGEST_PAUSE))
            is_last, watched = self._closing, self._open.copy()
            ended = list(watched)
            with suppress(StoreError):  # Workers also poll, and so find the jobs anyway.
                ended = self._submit(Task(partial(self._look, ended), write=False)).result()
            for transaction in watched if is_last else ended:
                self._open.pop(transaction, None)
            if not self._open:
                self._watcher = None  # Before the loop's test, so that no transaction is missed.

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
