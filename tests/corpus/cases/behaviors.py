from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

from handloom import Behavior, Next, SyncNext, compose, handler, uses_behaviors


class HasTenant(Protocol):
    @property
    def tenant(self) -> str: ...


@dataclass
class Order:
    tenant: str


class Refund:
    def __init__(self) -> None:
        self.tenant = "acme"


@dataclass
class Numbered:
    tenant: int


Req = TypeVar("Req")
Res = TypeVar("Res")
Owned = TypeVar("Owned", bound=HasTenant)


class AsyncOnly(Behavior[Req, Res]):
    async def handle(self, request: Req, next: Next[Req, Res]) -> Res:
        return await next(request)


class Authorize(Behavior[Owned, Res]):
    def handle_sync(self, request: Owned, next: SyncNext[Owned, Res]) -> Res:
        return next(request)


class ForgotAsync(Behavior[Req, Res]):
    def handle(self, request: Req, next: Next[Req, Res]) -> None: ...


class NeedsWhat(AsyncOnly[Req, Res]):
    def __init__(self, clock) -> None: ...


authorized = compose(uses_behaviors(Authorize))


@handler
# expect[behavior]: Order is not a behavior
@uses_behaviors(Order)
class WrappedInNothing:
    def handle(self) -> None: ...


@handler
# expect[behavior]: def handle_sync
@uses_behaviors(AsyncOnly)
class WrappedSync:
    def handle(self) -> None: ...


@handler
# expect[behavior]: def handle_stream
@uses_behaviors(AsyncOnly)
class WrappedStream:
    async def handle(self) -> AsyncIterator[int]:
        yield 1


@handler
# expect[behavior]: async def handle
# expect[constructor]: the parameter clock of NeedsWhat
@uses_behaviors(ForgotAsync, NeedsWhat)
class WrappedBadly:
    async def handle(self) -> None: ...


@handler
# expect[behavior]: Authorize wraps any HasTenant
@uses_behaviors(Authorize)
class MissesTheBound:
    def handle(self, request: Numbered) -> None: ...


@handler
# expect[behavior]: Authorize matches the async handler
@authorized
class MatchesThroughMarker:
    async def handle(self, request: Refund) -> None: ...


@handler
@authorized
class SoundWhenMarkerPassesBy:
    async def handle(self, request: Numbered) -> None: ...


@handler
@uses_behaviors(Authorize)
class SoundWithProtocol:
    def handle(self, request: Order) -> int:
        return 1
