"""A small application to operate."""

import attrs

from handloom import ContextExtractor, Data, job, service, uses_context

outages = {"mail"}
"""What is broken. A test mends it, so that a retry succeeds."""


@service
@attrs.define
class Tenant:
    id: str | None = None


@attrs.define
class TenantContext(ContextExtractor[str], key="tenant"):
    tenant: Tenant

    def capture(self) -> str | None:
        return self.tenant.id

    def restore(self, snapshot: str) -> None:
        self.tenant.id = snapshot


@attrs.frozen
class Line:
    sku: str
    quantity: int = 1


@attrs.frozen
class Order:
    number: int
    lines: tuple[Line, ...] = ()


@attrs.frozen
class Letter:
    text: str


@job
@uses_context(TenantContext)
@attrs.define
class Ship:
    carrier: Data[str] = "post"

    async def handle(self, request: Order) -> str:
        return f"order {request.number} by {self.carrier}"


@job(queue="mail", max_attempts=2, backoff=lambda attempt, error: 0)
class SendLetter:
    async def handle(self, request: Letter) -> None:
        if request.text.startswith("bad"):
            raise ValueError(request.text)
        if "mail" in outages:
            raise ConnectionError(f"cannot send {request.text}")


@job
class Tidy:
    async def handle(self) -> None:
        pass


@job
@uses_context(TenantContext, required=True)
class Invoice:
    async def handle(self, request: Order) -> None:
        pass
