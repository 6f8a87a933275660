import sqlite3
from collections.abc import AsyncIterator, Iterator
from typing import TypeAlias

from handloom import Data, Execution, Injected, handler, job, service, uses_context


@service
class Clock: ...


Now: TypeAlias = Injected[Clock]


@job
def sound_function(
    user: int, /, note: str = "", *, clock: Now, run: Injected[Execution | None], days: Data[int]
) -> None: ...


@handler
async def sound_streaming_function(connection: sqlite3.Connection) -> AsyncIterator[int]:
    yield 1


@job
class SoundWithInjected:
    def __init__(self, clock: Injected[Clock]) -> None: ...
    def handle(self) -> None: ...


@job
def variadic(
    # expect[handle]: takes *ids
    *ids: int,
    # expect[handle]: takes **options
    **options: str,
) -> None: ...


@job
def unannotated(
    user: int,
    # expect[handle]: has no annotation for note
    note="",
) -> None: ...


@job
# expect[handle]: no_result() has no return annotation
def no_result(user: int): ...


@job
def forgets_injected(
    # expect[handle]: write `clock: Injected[Clock]`
    clock: Clock,
    # expect[handle]: write `run: Injected[Execution | None]`
    run: Execution | None,
) -> None: ...


@job
# expect[constructor]: has Injected inside another type
def injected_inside(clock: Injected[Clock] | None) -> None: ...


@handler
# expect[constructor]: only a @job receives
def data_in_a_handler(days: Data[int]) -> None: ...


@job
def stores_what_it_should_not(
    # expect[credential]: payload.password
    password: str,
    api_key: str,  # type: ignore[handloom-credential]
    /,
    # expect[unstorable]: payload.names
    names: dict[float, str],
) -> None: ...


@job
# expect[handle]: plain generator
def generates() -> Iterator[int]:
    yield 1


# expect[cron-input]: takes days, but cron= fires with no input
@job(cron="@daily")
def takes_input(days: int, dry: bool = False) -> None: ...


@job(cron="@daily")
def has_defaults(days: int = 30) -> None: ...


@job
# expect[declaration]: @uses_context has no option requierd; did you mean 'required'?
@uses_context(requierd=True)
def misspelt() -> None: ...


# expect[declaration]: @service has no option scope
@service(scope="singleton")
class Misconfigured: ...
