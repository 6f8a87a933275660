"""Waking the idle workers of a SQLite file, which has no notifications of its own.

Each listener binds the lowest free one of a series of Linux's abstract sockets, which are no files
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

from handloom.stores.engine.database import Announcer

SOON = b"?"
"""Sent ahead of the application's commit, which listeners then look out for."""
_MOST_LISTENERS = 64 if sys.platform == "linux" else 0


class Notifier(Announcer):
    def __init__(self, name: str) -> None:
        digest = sha256(name.encode(errors="replace")).hexdigest()[:32]
        self.addresses = [f"\0handloom-{digest}-{n}".encode() for n in range(_MOST_LISTENERS)]

    @cached_property
    def _sender(self) -> socket.socket:
        sender = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        sender.setblocking(False)
        weakref.finalize(self, sender.close)
        return sender

    def expect(self) -> None:
        self.notify(SOON)

    def notify(self, message: bytes = b"!") -> None:
        for address in self.addresses:
            try:
                self._sender.sendto(message, address)
            except BlockingIOError:
                continue  # That listener has unread notifications already.
            except OSError:
                return


class Listener:
    def __init__(self, notifier: Notifier) -> None:
        self._lower_addresses = notifier.addresses
        self._receiver: socket.socket | None = None

    def bind_lowest(self) -> None:
        """Take the lowest free address, since a writer stops at the first that is not bound."""
        if not self._lower_addresses:
            return
        receiver = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        for position, address in enumerate(self._lower_addresses):
            with suppress(OSError):
                receiver.bind(address)
                self.close()
                self._receiver, self._lower_addresses = receiver, self._lower_addresses[:position]
                return
        receiver.close()

    def wait(self, seconds: float) -> bytes:
        """Return the notification that came in that time, or no bytes."""
        if self._receiver is None:
            time.sleep(seconds)
            return b""
        self._receiver.settimeout(seconds)
        try:
            return self._receiver.recv(1)
        except TimeoutError:
            return b""

    def close(self) -> None:
        if self._receiver is not None:
            self._receiver.close()
