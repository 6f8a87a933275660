"""Celery's gevent and eventlet pools, where all "threads" are greenlets of one real thread."""

import asyncio
import sys
import threading
from functools import cache
from typing import Any


def keep_loop_to_its_greenlet() -> None:
    """Hide our event loop from other greenlets, since asyncio takes it to be the whole thread's.

    Otherwise Django refuses their queries as coming from async code, and `asyncio.run` fails.
    """
    if "greenlet" in sys.modules:
        probe = threading.Thread()
        probe.start()
        probe.join()
        if probe.native_id == threading.get_native_id():
            _trace_switches()


@cache
def _trace_switches() -> None:
    def on_switch(event: str, greenlets: tuple[Any, Any]) -> None:
        origin, target = greenlets
        running = origin.handloom_loop = asyncio._get_running_loop()
        # SQLAlchemy starts greenlets inside a task, and those do belong to its loop.
        is_sqlalchemys = type(target).__module__.startswith("sqlalchemy.")
        inherited = running if is_sqlalchemys else None
        asyncio._set_running_loop(getattr(target, "handloom_loop", inherited))
        if earlier:
            earlier(event, greenlets)

    earlier = sys.modules["greenlet"].settrace(on_switch)
