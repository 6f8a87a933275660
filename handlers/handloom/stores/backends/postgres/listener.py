"""Learns that there may be work: from notifications, or else by watching for commits."""

import time
from contextlib import suppress
from threading import Event
from typing import cast

from handloom.stores.backends.postgres.announcer import SOON
from handloom.stores.backends.postgres.connection import PostgresConnection
from handloom.stores.backends.postgres.wire import Wire, is_ready, sql
from handloom.stores.engine.database import LOOKOUT, LOOKOUT_PAUSE, Hold, Wake
from handloom.stores.errors import StoreError

_TICK = 0.25
"""Seconds between tries to connect, and the most between looks."""
_LONGEST_WAIT = 1
"""Seconds between checks that the listener should stop, and that its connection is still open."""
_HEARTBEAT = 5
"""Seconds between looks while it listens. They show whether the connection still answers."""
_LOOKS_A_SECOND = 500
"""The most that all of a store's workers make together."""
_SHORTEST_PAUSE = 0.02
"""Seconds. To stop listening for less would cost the server more than it saves."""


class Listener:
    """Holds its connection only for moments, so that others can use it in between."""

    def __init__(self, wake: Wake, hold: Hold) -> None:
        self._wake = wake
        self._hold = hold
        self._pause = 0.0
        """Seconds for which `wake` has asked not to be called."""
        self._lookout_until = self._looked_at = self._count_at = 0.0
        self._interval = LOOKOUT_PAUSE
        self._snapshot: object = None

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            try:
                with self._hold() as connection:
                    socket, pause = self._step(cast(PostgresConnection, connection).wire)
            except StoreError:
                socket, pause = None, _TICK
            if socket is None:
                stop.wait(pause)
            else:
                with suppress(OSError):  # Another user of the connection has just closed it.
                    is_ready(socket, pause)

    def _step(self, wire: Wire) -> tuple[int | None, float]:
        """Return the socket to wait for, if it is listening, and the most seconds to wait."""
        if wire.is_pooled:  # A pooler would hand the listening session to others.
            self._look(wire)
            return None, self._interval
        if wire.on_notification is None:
            wire.run("LISTEN handloom")
            wire.on_notification = self._hear
            self._looked_at, self._pause = time.monotonic(), 0.0
            self._wake()  # For what was announced while nobody listened.
        socket = wire.read_notifications()
        if self._pause >= _SHORTEST_PAUSE:  # Each listener slows a notification down.
            wire.run("UNLISTEN handloom")
            wire.on_notification = None
            return None, self._pause
        if time.monotonic() >= self._next_look():
            self._look(wire)
        return socket, min(max(self._next_look() - time.monotonic(), 0), _LONGEST_WAIT)

    def _next_look(self) -> float:
        is_looking_out = self._looked_at < self._lookout_until
        return self._looked_at + (self._interval if is_looking_out else _HEARTBEAT)

    def _hear(self, payload: bytes) -> None:
        if payload == SOON.encode():
            if self._looked_at >= self._lookout_until:
                self._looked_at = time.monotonic()
            self._lookout_until = time.monotonic() + LOOKOUT
        else:
            self._lookout_until = 0.0
            self._pause = self._wake() or 0.0

    def _look(self, wire: Wire) -> None:
        self._looked_at = time.monotonic()
        snapshot = wire.fetch(sql.snapshot)
        if snapshot != self._snapshot:
            self._snapshot = snapshot
            self._wake()
        if self._looked_at >= self._count_at:
            [(workers,)] = wire.fetch(sql.workers)
            self._interval = min(max(workers / _LOOKS_A_SECOND, LOOKOUT_PAUSE), _TICK)
            self._count_at = self._looked_at + _HEARTBEAT
