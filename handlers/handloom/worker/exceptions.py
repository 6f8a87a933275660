"""Finds what a job raised inside what Python and asyncio have put around it."""


class TaskExit(BaseExceptionGroup[BaseException]):
    """Carries a task's `SystemExit` or `KeyboardInterrupt`, which would end the event loop."""


def unwrapped(error: BaseException) -> BaseException:
    if isinstance(error, TaskExit):
        return error.exceptions[0]
    # No coroutine can raise StopIteration, and even a sync job is called from one.
    if type(error) is RuntimeError and error.args == ("coroutine raised StopIteration",):
        return error if error.__cause__ is None else error.__cause__
    return error


def members(error: BaseException) -> list[BaseException]:
    """Return the exceptions in a group and in its subgroups, or else the exception alone."""
    found, unopened = [], [error]
    while unopened:
        if isinstance(each := unopened.pop(), BaseExceptionGroup):
            unopened += reversed(each.exceptions)
        else:
            found.append(each)
    return found
