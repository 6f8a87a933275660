"""Sending e-mail. The shop prints it; a real one would provide `Mailer` over SMTP."""

from typing import Protocol

import attrs

from handloom import Queue, service
from shop.tenants import Tenant

MAIL = Queue("mail", concurrency=10)


class Mailer(Protocol):
    async def send(self, to: str, subject: str) -> None: ...


@service(provides=Mailer)
@attrs.define
class ConsoleMailer:
    tenant: Tenant

    async def send(self, to: str, subject: str) -> None:
        print(f"  mail from {self.tenant.id or 'the shop'} to {to}: {subject}")
