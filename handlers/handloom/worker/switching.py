"""Lets the claim loop have the GIL promptly while quick jobs keep the event loop busy."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERVAL = 0.0002
"""Seconds. At Python's usual 5 ms, a claim waits that long for each piece of the store's answer,
and the event loop runs dry before the next jobs are there."""

_in_use = threading.Lock()


@contextmanager
def prompt_switching() -> Iterator[None]:
    """Shorten the interpreter's switch interval for a moment, unless another worker just has."""
    if not _in_use.acquire(blocking=False):
        yield
        return
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, INTERVAL))
    try:
        yield
    finally:
        # Python rounds down to microseconds, and so could lose one each time.
        sys.setswitchinterval(usual + 5e-7)
        _in_use.release()
