import asyncio
from contextvars import ContextVar
from dataclasses import dataclass

from handloom import (
    Backoff,
    ContextVarExtractor,
    Injected,
    JobDetails,
    Publisher,
    handler,
    job,
    service,
    uses_context,
)

seen: list[str] = []
tenant: ContextVar[str] = ContextVar("tenant")


class Tenant(ContextVarExtractor[str], key="tenant"):
    var = tenant


@dataclass
class OrderEvent:
    order: int


@dataclass
class OrderPlaced(OrderEvent):
    note: str = ""


@dataclass
class OrderCancelled(OrderEvent):
    pass


@dataclass
class Echo:
    left: int


@dataclass
class Unheard:
    pass


@service
class Ledger:
    def __init__(self) -> None:
        self.lines: list[str] = []


@handler(subscribe=True)
@dataclass
class Audit:
    ledger: Ledger

    def handle(self, request: OrderEvent) -> None:
        self.ledger.lines.append(f"audit {type(request).__name__}")
        seen.append("audit")


@handler(subscribe=True)
async def check_stock(event: OrderPlaced, ledger: Injected[Ledger]) -> None:
    if event.order < 0:
        raise LookupError("out of stock")
    ledger.lines.append("stock")


@job(subscribe=True)
@uses_context(Tenant)
class SendReceipt:
    async def handle(self, request: OrderPlaced) -> None:
        seen.append(f"receipt {request.order} {tenant.get(None)}")


@job(subscribe=True, backoff=Backoff.fixed(0))
def update_search(*, event: OrderPlaced | OrderCancelled, details: Injected[JobDetails]) -> None:
    seen.append(f"search {type(event).__name__} {details.attempt} {tenant.get(None)}")
    if event.order == 13 and details.attempt == 1:
        raise ConnectionError


@handler
def withdraw(order: int, events: Injected[Publisher[OrderCancelled]]) -> int:
    return len(events.publish_sync(OrderCancelled(order)))


@handler(subscribe=True)
async def echo(event: Echo, events: Injected[Publisher[Echo | OrderCancelled]]) -> None:
    await asyncio.sleep(0)
    await events.publish(Echo(event.left - 1) if event.left else OrderCancelled(0))
