"""The order workflow.

reserve stock --+--> ship           when both succeed
charge card ----+--> cancel         when either fails
"""

from decimal import Decimal
from uuid import UUID

import attrs

from generated import Scope
from handloom import Backoff, JobDetails, JobHandle, handler, job
from shop.customers import Customers
from shop.mail import MAIL, Mailer
from shop.tenants import for_tenant

CARD_LIMIT = Decimal(500)


@attrs.frozen
class Line:
    sku: str
    quantity: int
    price: Decimal


@attrs.frozen
class Order:
    id: UUID
    customer_id: int
    lines: tuple[Line, ...]

    @property
    def total(self) -> Decimal:
        return sum((line.price * line.quantity for line in self.lines), Decimal(0))


@attrs.frozen
class Receipt:
    order_id: UUID
    amount: Decimal


class CardDeclined(Exception):
    pass


@handler
@attrs.define
class PlaceOrder:
    scope: Scope

    async def handle(self, order: Order) -> JobHandle[Receipt]:
        jobs = self.scope.jobs
        async with self.scope.batch() as batch:
            reserved = await jobs.reserve_stock.enqueue(order, batch=batch)
            charged = await jobs.charge_card.enqueue(order, batch=batch)
            both = [reserved, charged]
            await jobs.ship_order.enqueue(order, batch=batch, after=both)
            await jobs.cancel_order.enqueue(order, batch=batch, after=both, when="failure")
        return charged


@job
@for_tenant
class ReserveStock:
    def handle(self, order: Order) -> None:
        print(f"  reserved {', '.join(f'{line.quantity} x {line.sku}' for line in order.lines)}")


@job(backoff=Backoff.fixed("1s"), no_retry_on=CardDeclined)
@for_tenant
@attrs.define
class ChargeCard:
    details: JobDetails

    async def handle(self, order: Order) -> Receipt:
        # This shop's payment gateway never answers the first time.
        if self.details.attempt == 1:
            raise TimeoutError("the payment gateway did not answer")
        if order.total > CARD_LIMIT:
            raise CardDeclined(f"{order.total} is over the card's limit")
        return Receipt(order.id, order.total)


@attrs.define
class TellsCustomer:
    customers: Customers
    mailer: Mailer

    async def tell(self, order: Order, news: str) -> None:
        email = self.customers.by_id[order.customer_id].email
        await self.mailer.send(email, f"Your order of {order.total} {news}")


@job(queue=MAIL)
@for_tenant
class ShipOrder(TellsCustomer):
    async def handle(self, order: Order) -> None:
        await self.tell(order, "is on its way")


@job(queue=MAIL)
@for_tenant
class CancelOrder(TellsCustomer):
    async def handle(self, order: Order) -> None:
        await self.tell(order, "was cancelled")
