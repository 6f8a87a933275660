"""`POST /tickets` commits a ticket together with the job that routes it."""

import json

from django.core.exceptions import BadRequest
from django.db import transaction
from django.http import JsonResponse
from django.urls import path
from django.views.decorators.http import require_POST
from mysite.main import app

from tickets.jobs import tenant
from tickets.models import Ticket


def identify_tenant(get_response):
    def middleware(request):
        # A real application would take this from the caller's credentials.
        if "X-Tenant" not in request.headers:
            raise BadRequest("the X-Tenant header is missing")
        token = tenant.set(request.headers["X-Tenant"])
        try:
            return get_response(request)
        finally:
            tenant.reset(token)

    return middleware


@require_POST
@transaction.atomic
def add_ticket(request):
    ticket = Ticket.objects.create(text=json.loads(request.body)["text"])
    job = app.jobs.route_ticket.enqueue_sync(ticket.id)
    if not ticket.text.strip():  # Checked late, to show that the two roll back together.
        raise BadRequest("the text is empty")
    return JsonResponse({"id": ticket.id, "job": job.id}, status=201)


urlpatterns = [path("tickets", add_ticket)]
