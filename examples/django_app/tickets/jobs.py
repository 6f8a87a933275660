"""A job that runs under the tenant of the request that enqueued it."""

from contextvars import ContextVar

from handloom import ContextVarExtractor, job, uses_context
from tickets.models import Ticket

tenant: ContextVar[str] = ContextVar("tenant")


class TenantContext(ContextVarExtractor[str], key="tenant"):
    var = tenant


@job
@uses_context(TenantContext, required=True)
class RouteTicket:
    def handle(self, ticket_id: int) -> None:
        Ticket.objects.filter(id=ticket_id).update(routed_for=tenant.get())
        print(f"routed ticket {ticket_id} for {tenant.get()}")
