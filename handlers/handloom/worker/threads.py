"""The threads that sync jobs run on."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, ContextVar, Token, copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar, cast

T = TypeVar("T")
Reply: TypeAlias = tuple[Any, BaseException | None]
Call: TypeAlias = tuple[Context, Callable[[], Any], Callable[[Reply], None]]


class JobThreads:
    """Lends each attempt one thread for as long as it lasts.

    An executor will not do: it cannot send several calls to the same thread, and it wakes the
    event loop once per call, which costs more than a short job does.

    Where each attempt makes a `single_call`, any thread will do for it. They then share one queue,
    and a thread that is awake takes the next call before another has to be woken.
    """

    def __init__(self, *, single_call: bool) -> None:
        self._loop = asyncio.get_running_loop()
        self._shared: SimpleQueue[Call | None] | None = SimpleQueue() if single_call else None
        self._idle: list[JobThread] = []
        self._replies: deque[tuple[asyncio.Future[Reply], Reply]] = deque()
        self._loop_is_told = False

    def borrow(self) -> "JobThread":
        return self._idle.pop() if self._idle else JobThread(self, self._shared or SimpleQueue())

    def give_back(self, thread: "JobThread") -> None:
        self._idle.append(thread)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def reply(self, future: asyncio.Future[Reply], reply: Reply) -> None:
        """Pass a call's end to the loop, from the thread that made the call."""
        self._replies.append((future, reply))
        if not self._loop_is_told:
            self._loop_is_told = True
            with suppress(RuntimeError):  # the loop was closed under a job that would not stop
                self._loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._loop_is_told = False
        while self._replies:
            future, reply = self._replies.popleft()
            future.set_result(reply)


class _Unabandonable(asyncio.Future[Reply]):
    """Refuses cancellation, so its task is cancelled only once the thread has finished."""

    def cancel(self, msg: object = None) -> bool:
        return False


class JobThread:
    def __init__(self, pool: JobThreads, calls: SimpleQueue[Call | None]) -> None:
        self._pool = pool
        self._calls = calls
        # A daemon, so that a job which never returns cannot keep the interpreter alive.
        threading.Thread(target=self._serve, name="handloom-job", daemon=True).start()

    async def call(self, context: Context, function: Callable[[], T]) -> T:
        future = _Unabandonable()
        self._calls.put((context, function, partial(self._pool.reply, future)))
        return cast("T", _unwrap(*await future))

    def call_sync(self, context: Context, function: Callable[[], T]) -> T:
        replies: SimpleQueue[Reply] = SimpleQueue()
        self._calls.put((context, function, replies.put))
        return cast("T", _unwrap(*replies.get()))

    def close(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            context, function, reply = call
            reply(_attempt(context, function))
            del call, context, function, reply  # an idle thread must not keep a job's objects


def _unwrap(result: object, error: BaseException | None) -> object:
    if error is not None:
        raise error
    return result


def _attempt(context: Context, function: Callable[[], Any]) -> Reply:
    try:
        return context.run(function), None
    except BaseException as error:
        return None, error


class ContextBridge:
    """Makes calls on a job's thread as if they shared the calling task's context variables.

    Two threads cannot be inside one `Context`, and a token resets only in the `Context` that
    made it. So each side keeps its own for the whole attempt, and values are copied across.
    """

    def __init__(self, thread: JobThread) -> None:
        self._thread = thread
        self._context = Context()
        self._copied_in: dict[ContextVar[Any], Token[Any]] = {}

    async def call(self, function: Callable[[], T]) -> T:
        try:
            return await self._thread.call(self._context, self._crossing(function))
        finally:
            _adopt(self._context, {})

    def call_sync(self, function: Callable[[], T]) -> T:
        try:
            return self._thread.call_sync(self._context, self._crossing(function))
        finally:
            _adopt(self._context, {})

    def _crossing(self, function: Callable[[], T]) -> Callable[[], T]:
        callers = copy_context()

        def call() -> T:
            _adopt(callers, self._copied_in)
            return function()

        return call


def _adopt(source: Context, copied: dict[ContextVar[Any], Token[Any]]) -> None:
    """Give the current context the source's values, unsetting earlier copies that it dropped."""
    for variable, value in source.items():
        copied.setdefault(variable, variable.set(value))
    for variable in [variable for variable in copied if variable not in source]:
        variable.reset(copied.pop(variable))
