"""Waking the idle workers of a SQLite file, which has no notifications of its own.

Each listener binds the lowest free one of a row of Linux's abstract sockets, which are no files
and vanish with their process. A writer sends a byte to each until it finds one that is not bound.
Where that cannot work (another system, another container) listeners go by their polling alone.
"""

import socket
import sys
import time
import weakref
from contextlib import suppress
from functools import cached_property
from hashlib import sha256

_SEATS = 64 if sys.platform == "linux" else 0


class Bell:
    def __init__(self, name: str) -> None:
        digest = sha256(name.encode(errors="replace")).hexdigest()[:32]
        self.seats = [f"\0handloom-{digest}-{seat}".encode() for seat in range(_SEATS)]

    @cached_property
    def _rope(self) -> socket.socket:
        rope = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        rope.setblocking(False)
        weakref.finalize(self, rope.close)
        return rope

    def ring(self) -> None:
        for seat in self.seats:
            try:
                self._rope.sendto(b"!", seat)
            except BlockingIOError:
                continue  # That listener has rings to hear already.
            except OSError:
                return


class Listener:
    def __init__(self, bell: Bell) -> None:
        self._better_seats = bell.seats
        self._ear: socket.socket | None = None

    def move_up(self) -> None:
        """Take the lowest free seat, since a writer stops at a gap that another listener left."""
        if not self._better_seats:
            return
        ear = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        for position, seat in enumerate(self._better_seats):
            with suppress(OSError):
                ear.bind(seat)
                self.close()
                self._ear, self._better_seats = ear, self._better_seats[:position]
                return
        ear.close()

    def wait(self, seconds: float) -> bool:
        """Return whether the bell rang in that time."""
        if self._ear is None:
            time.sleep(seconds)
            return False
        self._ear.settimeout(seconds)
        try:
            return bool(self._ear.recv(1))
        except TimeoutError:
            return False

    def close(self) -> None:
        if self._ear is not None:
            self._ear.close()
