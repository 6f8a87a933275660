"""Looking up customers, and welcoming them."""

import attrs

from handloom import Injected, handler, job, service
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


@job(queue=MAIL, max_attempts=5, timeout="2m")
@for_tenant
async def send_welcome(
    customer_id: int, *, customers: Injected[Customers], mailer: Injected[Mailer]
) -> None:
    """Greet a customer who has just signed up."""
    customer = customers.by_id[customer_id]
    await mailer.send(customer.email, f"Welcome, {customer.name}")
