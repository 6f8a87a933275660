"""Which jobs may run together in one process of a Celery worker."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class LastChanceLock:
    """Has a job on its last chance run alone, so that another job's crash cannot end it."""

    def __init__(self) -> None:
        self._entry = threading.Lock()
        self._changed = threading.Condition()
        self._running = 0

    @contextmanager
    def take(self, *, alone: bool) -> Iterator[None]:
        if alone:
            with self._entry:
                with self._changed:
                    self._changed.wait_for(lambda: not self._running)
                yield
            return
        with self._entry, self._changed:
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify()
