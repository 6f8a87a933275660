"""What surrounds every handler."""

import logging
from typing import TypeVar

import attrs

from handloom import Behavior, HandlerInfo, Next, SyncNext
from shop.tenants import Tenant

log = logging.getLogger("shop.audit")

Req = TypeVar("Req")
Res = TypeVar("Res")


@attrs.define
class Audit(Behavior[Req, Res]):
    handler: HandlerInfo
    tenant: Tenant

    async def handle(self, request: Req, next: Next[Req, Res]) -> Res:
        self.record()
        return await next(request)

    def handle_sync(self, request: Req, next: SyncNext[Req, Res]) -> Res:
        self.record()
        return next(request)

    def record(self) -> None:
        log.info("%s called for %s", self.handler.name, self.tenant.id)
