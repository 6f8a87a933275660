from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Generic, NewType, Protocol, TypeVar

import attrs

from handloom import Data, service

T = TypeVar("T")


class Mailer(Protocol):
    def send(self, to: str) -> None: ...


class Repository(Generic[T]): ...


class Pool: ...


class Lease: ...


Replica = NewType("Replica", Pool)


@service
class Untyped:
    def __init__(
        self,
        # expect[constructor]: the parameter pool of Untyped
        pool,
        retries=3,
    ) -> None: ...


@service
@attrs.define
class UntypedByHand:
    # expect[constructor]: the parameter pool of UntypedByHand
    def __init__(self, pool) -> None: ...


@service
# expect[constructor]: define run
class Unfinished(ABC):
    @abstractmethod
    def run(self) -> None: ...


@service
@attrs.define
class WantsData:
    # expect[constructor]: only a @job receives
    days: Data[int]


# expect[service]: 'forever' is not a lifetime
@service(lifetime="forever")
class Eternal: ...


# expect[service]: Mute cannot provide Mailer
@service(provides=Mailer)
class Mute: ...


@service
# expect[service]: does not say what it provides
def unannotated():
    return Pool()


@service
# expect[service]: -> Iterator[TheService]
def misannotated() -> Pool:
    yield Pool()


@service
@contextmanager
# expect[service]: remove that decorator
def managed() -> Iterator[Pool]:
    yield Pool()


@service(provides=Repository[int])
class Numbers(Repository[int]): ...


@service(lifetime="singleton", provides=Replica)
def replica() -> Pool:
    return Pool()


@service
async def lease(pool: Replica, /, *, numbers: Repository[int]) -> AsyncIterator[Lease]:
    yield Lease()
