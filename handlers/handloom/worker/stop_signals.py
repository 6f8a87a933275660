"""The signals that ask a process to stop."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

REPEAT_WINDOW = 0.5
"""A signal this soon after another is the same one, sent to a process and again to its group."""


@contextmanager
def on_stop_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` on SIGTERM and SIGINT, unless one is ignored or this is not the main thread.

    Unlike the event loop's handlers, these run even while a handler blocks the loop.
    """
    owner, heeded_at = os.getpid(), -REPEAT_WINDOW

    def handle(number: int, _frame: object) -> None:
        nonlocal heeded_at
        if os.getpid() != owner:  # a job has forked, and expects to be able to end its child
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        elif time.monotonic() - heeded_at >= REPEAT_WINDOW:
            heeded_at = time.monotonic()
            stop()

    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, signal.SIGINT):
            if signal.getsignal(number) is not signal.SIG_IGN:
                previous[number] = signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
