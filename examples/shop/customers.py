"""Looking up customers, and welcoming them."""

import attrs

from handloom import handler, job, service
from shop.mail import MAIL, Mailer
from shop.tenants import for_tenant


@attrs.frozen
class Customer:
    id: int
    name: str
    email: str


@service(lifetime="singleton")
class Customers:
    def __init__(self) -> None:
        self.by_id = {
            7: Customer(7, "Customer Seven", "seven@example.com"),
            8: Customer(8, "Customer Eight", "eight@example.com"),
        }


@handler
@attrs.define
class GetCustomer:
    @attrs.frozen
    class Query:
        id: int

    customers: Customers

    async def handle(self, request: Query) -> Customer:
        return self.customers.by_id[request.id]


@attrs.frozen
class Welcome:
    customer_id: int
    template: str = "v2"


@job(queue=MAIL, max_attempts=5, timeout="2m")
@for_tenant
@attrs.define
class SendWelcome:
    customers: Customers
    mailer: Mailer

    async def handle(self, request: Welcome) -> None:
        customer = self.customers.by_id[request.customer_id]
        await self.mailer.send(customer.email, f"Welcome, {customer.name}")
