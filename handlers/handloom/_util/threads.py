"""Runs a function on a thread of its own, and gives its ending as a future."""

import threading
from collections.abc import Callable
from concurrent.futures import Future


def in_thread(role: str, function: Callable[[], None]) -> Future[None]:
    """Unlike an executor's, this thread does not hold up the interpreter's exit."""
    ended: Future[None] = Future()
    ended.set_running_or_notify_cancel()

    def run() -> None:
        try:
            function()
        except BaseException as error:
            ended.set_exception(error)
        else:
            ended.set_result(None)

    threading.Thread(target=run, name=f"handloom-{role}", daemon=True).start()
    return ended
