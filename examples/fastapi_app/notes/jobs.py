"""A job that runs under the tenant of the request that enqueued it."""

import attrs
from sqlalchemy.ext.asyncio import AsyncConnection

from handloom import ContextExtractor, job, service, uses_context
from notes.database import notes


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


@job
@uses_context(TenantContext, required=True)
@attrs.define
class IndexNote:
    tenant: Tenant
    database: AsyncConnection

    async def handle(self, note_id: int) -> None:
        change = notes.update().where(notes.c.id == note_id).values(indexed_for=self.tenant.id)
        await self.database.execute(change)
        print(f"indexed note {note_id} for {self.tenant.id}")
