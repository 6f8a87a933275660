"""Factories that yield: running them up to the yield, and from it when their scope closes.

`contextlib.ExitStack` would let a clean-up swallow the scope's exception, and so turn a failed
job into a successful one.
"""

import sys
from collections.abc import AsyncGenerator, Generator
from typing import Any, TypeAlias, TypeVar

from handloom.errors import ScopeError

T = TypeVar("T")
Factory: TypeAlias = Generator[Any, None, object] | AsyncGenerator[Any, None]


def start_sync(factory: Generator[T, None, object]) -> T:
    for instance in factory:
        return instance
    raise _must_yield_once(factory)


async def start(factory: AsyncGenerator[T, None]) -> T:
    # An event loop closes the generators that it has seen start, but a singleton may outlive it.
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, None)
    first = factory.__anext__()
    sys.set_asyncgen_hooks(*hooks)
    try:
        return await first
    except StopAsyncIteration:
        raise _must_yield_once(factory) from None


async def finish_all(factories: list[Factory], error: BaseException | None) -> None:
    """Finish the factories, last first. Each sees the latest failure, and a new one is raised."""
    latest = error
    while factories:
        factory = factories.pop()
        traceback = None if latest is None else latest.__traceback__
        try:
            if isinstance(factory, Generator):
                next(factory) if latest is None else factory.throw(latest)
            else:
                await (anext(factory) if latest is None else factory.athrow(latest))
            raise _must_yield_once(factory)
        except (StopIteration, StopAsyncIteration):
            pass
        except BaseException as failure:
            if not _is_passing_on(failure, latest):
                latest = failure
                continue
        if latest is not None:
            # The factory that it passed through is not to blame. An exception may refuse `setattr`.
            BaseException.with_traceback(latest, traceback)
    if latest is not None and latest is not error:
        raise latest


def _is_passing_on(failure: BaseException, thrown: BaseException | None) -> bool:
    if isinstance(thrown, StopIteration | StopAsyncIteration) and type(failure) is RuntimeError:
        return failure.__cause__ is thrown  # No generator can let these two out as they are.
    return failure is thrown


def _must_yield_once(factory: Factory) -> ScopeError:
    return ScopeError(f"the factory {getattr(factory, '__name__', factory)}() must yield once")
