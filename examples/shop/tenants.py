"""The tenant that a request belongs to, carried into every job that it starts."""

import attrs

from handloom import ContextExtractor, service, uses_context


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


for_tenant = uses_context(TenantContext, required=True)
