from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Generic, TypeVar

from handloom import handler, job

T = TypeVar("T")


@handler
# expect[handle]: rename handel()
class Misspelt:
    def handel(self) -> None: ...


@job
# expect[handle]: has no handle() method; add
class Empty: ...


@handler
class UnannotatedRequest:
    # expect[handle]: no annotation for request
    async def handle(self, request) -> None: ...


@handler
class UnannotatedResponse:
    # expect[handle]: no return annotation
    async def handle(self, request: int): ...


@handler
class WhollyUnannotated:
    # expect[handle]: no return annotation
    def handle(self): ...


@handler
class TwoRequests:
    # expect[handle]: takes 2 parameters
    def handle(self, request: int, other: int) -> None: ...


@handler
class KeywordRequest:
    # expect[handle]: plain positional
    def handle(self, *, request: int) -> None: ...


@handler
class Static:
    @staticmethod
    # expect[handle]: not an instance method
    def handle(request: int) -> None: ...


@handler
class PlainGenerator:
    # expect[handle]: plain generator
    def handle(self) -> Iterator[int]:
        yield 1


@handler
class NeverAwaited:
    # expect[handle]: make it `async def`
    def handle(self) -> Awaitable[int]:
        raise NotImplementedError


@job
class StreamingJob:
    # expect[handle]: is a stream
    async def handle(self) -> AsyncIterator[int]:
        yield 1


@handler
class OpenTypeParameter(Generic[T]):
    # expect[handle]: generic class
    def handle(self, request: T) -> None: ...


@handler
class UndefinedRequest:
    def handle(
        self,
        # expect[unresolved]: the request of UndefinedRequest
        request: "Nowhere",  # noqa: F821
    ) -> None: ...


class BadBase:
    def handle(self, request) -> None: ...


@handler
# expect[handle]: InheritsFault.handle() has no annotation
class InheritsFault(BadBase): ...


@handler
class SoundStream:
    async def handle(self, request: int, /) -> AsyncIterator[str]:
        yield "one"


@handler()
class SoundWithNestedRequest:
    class Query: ...

    def handle(self, request: Query) -> object: ...
