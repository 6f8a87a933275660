"""A worker that has a process to itself: its signals, and its end when a job will not stop."""

import asyncio
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, NoReturn

import msgspec

from handloom.stores.records import ClaimedJob, Failure, Settlement, Verdict, WorkerProfile
from handloom.stores.session import Session
from handloom.stores.store import Store

CANNOT_SERVE = 78
"""The exit status (EX_CONFIG) by which a process tells its supervisor not to replace it."""

ENDED = 79
"""By this one it says that its work is over. Not 0, which a job may give to `os._exit`."""

SETTLE_TIMEOUT = 5.0

ECHO = 0.5
"""A signal this soon after another is the same one, sent to a process and again to its group."""


@contextmanager
def on_stop_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` on SIGTERM and SIGINT, unless one is ignored or this is not the main thread.

    Unlike the event loop's handlers, these run even while a handler blocks the loop.
    """
    owner, heeded_at = os.getpid(), -ECHO

    def handle(number: int, _frame: object) -> None:
        nonlocal heeded_at
        if os.getpid() != owner:  # a job has forked, and expects to be able to end its child
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        elif time.monotonic() - heeded_at >= ECHO:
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


def run_to_the_end(main: Coroutine[Any, Any, None]) -> None:
    """Like `asyncio.run`, but go on when a task that a job started raises `SystemExit`.

    asyncio lets that one out of the loop. The job that awaits the task gets it too, and fails.
    """
    with asyncio.Runner() as runner:
        task = runner.get_loop().create_task(main)
        while not task.done():
            with suppress(SystemExit):
                runner.run(asyncio.wait([task]))
        task.result()


class _FinalSettlement(NamedTuple):
    store_url: str
    worker_id: str
    status: int
    ends: list[tuple[ClaimedJob, Verdict, Failure | None, int]]


def give_up(store_url: str, status: int, worker_id: str, ends: list[Settlement]) -> NoReturn:
    """End this process's jobs by replacing its program with one that only settles them.

    Nothing can stop a thread but the end of its program, and a job handed back any sooner could
    overlap its own rerun.
    """
    brief = [(end.job, end.verdict, end.failure, end.delay) for end in ends]
    # Through a nameless file, since the URL may hold a password.
    with tempfile.TemporaryFile() as file:
        file.write(msgspec.json.encode(_FinalSettlement(store_url, worker_id, status, brief)))
        file.seek(0)
        os.dup2(file.fileno(), 0)
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    program = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m.settle_and_exit()"
    os.execv(sys.executable, [sys.executable, "-c", program])


def settle_and_exit() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    final = msgspec.json.decode(sys.stdin.buffer.read(), type=_FinalSettlement)
    ends = [Settlement(job, verdict, None, why, delay) for job, verdict, why, delay in final.ends]
    try:
        session = Session(Store(final.store_url), WorkerProfile(()), id=final.worker_id)
        session.exchange([], ends, 0).result(SETTLE_TIMEOUT)
        session.leave().result(SETTLE_TIMEOUT)
    except Exception as error:
        print(f"The jobs go back when their lease ends: {error!r}", file=sys.stderr, flush=True)
    os._exit(final.status)
