"""Keeps a worker's timeouts and leases on real time while freezegun has stopped the clock."""

import asyncio
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager


def monotonic() -> float:
    now: float = getattr(sys.modules.get("freezegun.api"), "real_monotonic", time.monotonic)()
    return now


def new_event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    if hasattr(loop, "__dict__"):  # uvloop's has none, and keeps time by itself.
        vars(loop)["time"] = monotonic
    return loop


@contextmanager
def in_the_worker() -> Iterator[None]:
    """freezegun answers some threads with the real time, so a worker's would disagree."""
    fake = getattr(sys.modules.get("freezegun.api"), "fake_monotonic", None)
    modules = [vars(each) for name, each in [*sys.modules.items()] if name.startswith("handloom.")]
    frozen = [names for names in modules if fake and names.get("monotonic") is fake]
    for names in frozen:
        names["monotonic"] = monotonic
    try:
        yield
    finally:
        for names in frozen:
            names["monotonic"] = time.monotonic
