"""The dashboard inside a Django site: `path("jobs/", include("handloom.django.urls"))`."""

import asyncio
from functools import cache
from typing import Any

from asgiref.sync import async_to_sync
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db import connections, transaction
from django.http import HttpRequest, HttpResponse
from django.urls import NoReverseMatch, path, reverse
from django.views.decorators.csrf import csrf_exempt

from handloom.asgi.response import Message
from handloom.dashboard import Dashboard
from handloom.django.wiring import project_app


@csrf_exempt  # The dashboard refuses changes from other sites by itself.
def dashboard(request: HttpRequest, page: str = "") -> HttpResponse:
    user: Any = request.user
    if not user.is_authenticated:
        return redirect_to_login(request.get_full_path(), _admin_login())
    may_change = user.has_perm("handloom.change_job")
    if not (user.is_staff and (may_change or user.has_perm("handloom.view_job"))):
        raise PermissionDenied
    scope = {
        "type": "http",
        "method": request.method,
        "scheme": request.scheme,
        "path": request.path,
        "root_path": request.path.removesuffix(f"/{page}"),
        "query_string": request.META.get("QUERY_STRING", "").encode("latin-1"),
        "headers": [
            (name.lower().encode("latin-1"), value.encode("latin-1"))
            for name, value in request.headers.items()
        ],
    }
    body = request.read()
    return async_to_sync(_respond)(_dashboard(read_only=not may_change), scope, body)


def _admin_login() -> str | None:
    try:
        return reverse("admin:login")
    except NoReverseMatch:
        return None


@cache
def _dashboard(*, read_only: bool) -> Dashboard:
    return Dashboard(project_app(), authorize=lambda _: True, read_only=read_only)


async def _respond(application: Dashboard, scope: Message, body: bytes) -> HttpResponse:
    response = HttpResponse()
    incoming: asyncio.Queue[Message] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            response.status_code = message["status"]
            for name, value in message["headers"]:
                response[name.decode("latin-1")] = value.decode("latin-1")
        else:
            response.write(message.get("body", b""))

    await application(scope, incoming.get, send)
    return response


# Under ATOMIC_REQUESTS on SQLite, the view would hold the lock that the store has to write under.
for _alias in connections:
    dashboard = transaction.non_atomic_requests(_alias)(dashboard)

app_name = "handloom"
urlpatterns = [path("", dashboard, name="index"), path("<path:page>", dashboard, name="page")]
