from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from handloom import Execution, Inbox, Injected, handler, job, service, step


@dataclass
class Ballot:
    score: int


@dataclass
class Veto:
    reason: str


@step(max_attempts=5, timeout="2m", aliases=["tally"])
def count_votes(ballots: list[Ballot], execution: Injected[Execution]) -> int:
    return len(ballots)


@job
async def hold_vote(ballots: Injected[Inbox[Ballot]], vetoes: Injected[Inbox[Veto]]) -> None: ...


@step
# expect[unstorable]: payload.decide
def unstorable_request(decide: Callable[[], bool]) -> None: ...


@step
# expect[unstorable]: result
def unstorable_result() -> Callable[[], bool]:
    return bool


@job
# expect[unstorable]: message
def unstorable_message(inbox: Injected[Inbox[Callable[[], bool]]]) -> None: ...


# expect[duration]: timeout=
@step(timeout="soon")
def vague_timeout() -> None: ...


# expect[policy]: @step has no option cron
@step(cron="@daily")  # type: ignore[call-overload]
def scheduled_step() -> None: ...


# expect[name]: would hide steps.sleep()
@step
def sleep() -> None: ...


@job
# expect[step]: both a job and a step
@step
def job_and_step() -> None: ...


@step
# expect[handle]: nobody would read a step's
async def streaming_step() -> AsyncIterator[int]:
    yield 1


@job
# expect[handle]: Injected[Inbox[Ballot]]
def inbox_as_payload(ballots: Inbox[Ballot]) -> None: ...


@step
# generator[step]: this is a step
def receiving_step(ballots: Injected[Inbox[Ballot]]) -> None: ...


@service
@dataclass
class Teller:
    ballots: Inbox[Ballot]


@handler
# generator[step]: (receiving_handler -> Teller -> Inbox[Ballot]), and this is a plain handler
def receiving_handler(teller: Injected[Teller]) -> None: ...


@job
# generator[step]: a Ballot has no one place to go
def two_places(teller: Injected[Teller], both: Injected[Inbox[Veto | Ballot]]) -> None: ...
