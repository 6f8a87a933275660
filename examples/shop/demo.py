"""A tour of the shop: `make demo`."""

import asyncio
import logging
import shutil
import subprocess
import sys
import textwrap
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from handloom import Execution, JobFailed, JobHandle, JobListener, Outcome, PayloadError
from shop.customers import GetCustomer
from shop.main import app
from shop.orders import Line, Order, Receipt
from shop.tenants import Tenant


class TellOfFailures(JobListener):
    def after(self, execution: Execution, outcome: Outcome) -> None:
        name = execution.details.job_name
        if outcome.kind == "retrying":
            print(f"  {name} will retry in {outcome.delay:g}s: {outcome.error}")
        elif outcome.failed:
            print(f"  {name} failed for good: {outcome.error}")


async def sign_up() -> None:
    async with app.scope() as scope:
        scope.get(Tenant).id = "acme"
        customer = await scope.handlers.get_customer(GetCustomer.Query(7))
        await scope.jobs.send_welcome.enqueue(customer.id)
    await app.worker().drain()


async def place(line: Line) -> JobHandle[Receipt]:
    async with app.scope() as scope:
        scope.get(Tenant).id = "acme"
        return await scope.handlers.place_order(Order(uuid4(), 7, (line,)))


async def buy(line: Line) -> None:
    """Place an order, and run its jobs as they fall due."""
    payment = await place(line)
    while not (await app.admin.get(payment.id)).finished_at:
        await asyncio.sleep(0.1)
        await app.worker(concurrency=1, listeners=[TellOfFailures()]).drain()
    with suppress(JobFailed):
        receipt = await payment.result()
        print(f"  the caller gets a typed result: a Receipt for {receipt.amount!r}")


async def list_jobs() -> None:
    print(f"  {'JOB':<15}{'STATE':<11}ATTEMPTS")
    for job in await app.admin.list(oldest_first=True):
        print(f"  {job.name:<15}{job.state:<11}{job.attempt}")


def check_a_rename() -> None:
    """Rename a job's parameter in a copy of the shop, and print what CI would say."""
    checkout = Path(__file__).parents[2]
    with TemporaryDirectory() as folder:
        copy = Path(folder)
        for name in ("examples/shop", "generated"):
            shutil.copytree(checkout / name, copy / name)
        shutil.copy(checkout / "pyproject.toml", copy)
        # A tree will do as the deployed revision, and unlike a commit it needs no author.
        deploy = "git init -q && git add . && git update-ref refs/deployed $(git write-tree)"
        subprocess.run(deploy, shell=True, cwd=copy, check=True)

        source = copy / "examples/shop/customers.py"
        source.write_text(source.read_text().replace("customer_id", "user_id"))
        compat = [sys.executable, "-m", "handloom", "compat", "--against", "deployed"]
        findings = subprocess.run(compat, cwd=copy, stdout=subprocess.PIPE, text=True).stdout
    print("  $ handloom compat --against deployed")
    for line in findings.splitlines():
        print(textwrap.fill(line, 80, initial_indent="  ", subsequent_indent="    "))


async def main() -> None:
    async with app:
        print("\n1. A customer signs up. The job gets its mailer and the caller's tenant.")
        await sign_up()

        print("\n2. An order is a workflow: reserve and charge, then ship or cancel.")
        await buy(Line("yarn", 3, Decimal("4.50")))

        print("\n3. This card is declined, so the workflow takes its other branch.")
        await buy(Line("loom", 1, Decimal("980.00")))

        print("\n4. A float for a price is a type error. Past mypy, enqueue refuses it too.")
        try:
            await place(Line("yarn", 3, 4.5))  # type: ignore[arg-type]
        except PayloadError as error:
            print(f"  {error}")

        print("\n5. The store, handloom.db, has the history of every job.")
        await list_jobs()

    if shutil.which("git"):
        print("\n6. Someone renames a parameter, which would break queued jobs. CI says so.")
        check_a_rename()

    print("\nLook closer with `.venv/bin/handloom dashboard`. The code is in examples/shop,")
    print("and docs/tutorial.md starts a project of your own.")


if __name__ == "__main__":
    # The listener tells of each failure in fewer words than the worker's log.
    logging.getLogger("handloom.worker").setLevel(logging.CRITICAL)
    asyncio.run(main())
