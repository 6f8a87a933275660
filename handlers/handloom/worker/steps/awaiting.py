"""Tells what a suspended asyncio task is waiting for, from the coroutines that it is in."""

import asyncio
from typing import Any, Literal, TypeAlias

Awaited: TypeAlias = Literal["tasks", "race", "lock", "signal"]
"""All of its own tasks, the first of them to end, a lock or semaphore, or an event or a queue."""


def awaited_by(task: asyncio.Task[Any], has_children: bool, packages: set[str]) -> Awaited | None:
    """Return None if it may be at work. `packages` are those whose code is the job's own."""
    # asyncio has no public way to tell. Without these names, a job keeps its slot as it waits.
    awaited = getattr(task, "_fut_waiter", None)
    if isinstance(awaited, asyncio.Task):
        return "tasks" if has_children else "signal"
    if hasattr(awaited, "_children") and has_children:  # Of `gather`.
        return "tasks"
    # Find the function of asyncio's that it is in, and whether a library called that.
    function, is_own = "", False
    awaiting: Any = task.get_coro()
    while frame := getattr(awaiting, "cr_frame", None):
        module = frame.f_globals.get("__name__", "")
        if not module.startswith("asyncio."):
            function, is_own = "", module.partition(".")[0] in packages
            is_own |= "site-packages" not in frame.f_code.co_filename
        elif function in ("", "tasks.wait_for"):
            function = f"{module.removeprefix('asyncio.')}.{awaiting.__name__}"
        awaiting = awaiting.cr_await
    if has_children and function in ("tasks.wait", "tasks._wait_for_one"):  # `as_completed`
        return "race"
    if has_children and function.startswith(("taskgroups.", "tasks.wait_for")):
        return "tasks"
    # A library's events and queues are often how it waits for the network.
    if not is_own or not function.startswith(("locks.", "queues.")):
        return None
    return "lock" if function in ("locks.acquire", "locks.__aenter__") else "signal"
