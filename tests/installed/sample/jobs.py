from uuid import UUID

import attrs

from handloom import ContextExtractor, JobDetails, handler, job, service, uses_context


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


@service
@attrs.define
class Mailer:
    tenant: Tenant


@attrs.frozen
class User:
    id: UUID


@handler
class GetUser:
    @attrs.frozen
    class Query:
        number: int

    async def handle(self, request: Query) -> User:
        return User(UUID(int=request.number))


@attrs.frozen
class Welcome:
    user_id: UUID
    template: str = "v2"


@job(name="send-welcome", max_attempts=5, timeout="2m")
@uses_context(TenantContext)
@attrs.define
class SendWelcome:
    mailer: Mailer
    details: JobDetails

    async def handle(self, request: Welcome) -> None:
        print(f"{self.mailer.tenant.id} sends {request.template} on attempt {self.details.attempt}")


@job
class Tidy:
    def handle(self) -> None: ...
