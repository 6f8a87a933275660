"""Enqueue a few jobs, run them, and show what happened: `make demo`."""

import asyncio
from decimal import Decimal
from uuid import uuid4

from shop.customers import GetCustomer
from shop.main import app
from shop.orders import Line, Order
from shop.tenants import Tenant


async def main() -> None:
    async with app:
        print("A customer of the tenant acme signs up and places two orders.")
        async with app.scope() as scope:
            scope.get(Tenant).id = "acme"
            customer = await scope.handlers.get_customer(GetCustomer.Query(7))
            await scope.jobs.send_welcome.enqueue(customer.id)
            yarn = Order(uuid4(), customer.id, (Line("yarn", 3, Decimal("4.50")),))
            loom = Order(uuid4(), customer.id, (Line("loom", 1, Decimal("980.00")),))
            payment = await scope.handlers.place_order(yarn)
            await scope.handlers.place_order(loom)

        print("A worker runs the jobs. The second order is over the card's limit.")
        await app.worker().drain()
        print(
            f"The first order's payment returned a receipt for {(await payment.result()).amount}."
        )


if __name__ == "__main__":
    asyncio.run(main())
