"""Stops Redis from delivering a message again while a live worker holds it.

kombu keeps the time of each unacknowledged delivery in a sorted set, and any worker puts back
those that are older than `visibility_timeout`. It has no call that extends one.
"""

import logging
import threading
import time
from functools import cache
from typing import Any
from weakref import WeakSet

log = logging.getLogger("handloom.worker")


def keep_invisible(request: Any) -> None:
    """Renew a request's message until it is acknowledged, or this process ends."""
    if hasattr(request.message.channel, "unacked_index_key"):
        _renewer(request.app).add(request)


class _Renewer:
    """Has a thread and a connection of its own, since a job may block the worker's."""

    def __init__(self, celery: Any) -> None:
        self._channel = celery.connection_for_read().default_channel
        self._requests: WeakSet[Any] = WeakSet()
        self._lock = threading.Lock()
        threading.Thread(target=self._run, name="handloom-visibility", daemon=True).start()

    def add(self, request: Any) -> None:
        with self._lock:
            self._requests.add(request)

    def _run(self) -> None:
        while True:
            # Several renewals in a row may fail before a message is in danger.
            time.sleep(self._channel.visibility_timeout / 5)
            with self._lock:
                tags = [each.message.delivery_tag for each in self._requests]
            if tags:
                self._renew(tags)

    def _renew(self, tags: list[str]) -> None:
        channel = self._channel
        try:
            # With `xx`, one that has been acknowledged is not added again.
            times = dict.fromkeys(tags, time.time())
            channel.client.zadd(channel.unacked_index_key, times, xx=True)
        except Exception as error:
            log.warning("Redis may deliver %d running jobs again: %r", len(tags), error)


_renewer = cache(_Renewer)
