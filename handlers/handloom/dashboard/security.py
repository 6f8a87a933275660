"""Who may see the dashboard, who may change things through it, and what its pages may do."""

import inspect
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

Authorize = Callable[[Request], bool | Awaitable[bool]]
"""Decides whether a request may use the dashboard. Only `True` lets it in."""

CSRF_HEADER = "X-Handloom-Action"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Stands in front of every route, so that no route can forget a check."""

    def __init__(self, app: ASGIApp, *, authorize: Authorize, read_only: bool) -> None:
        self._app = app
        self._authorize = authorize
        self._read_only = read_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)

        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        respond = await self._refusal(request) or self._app
        return await respond(scope, receive, send_hardened)

    async def _refusal(self, request: Request) -> Response | None:
        try:
            if not await self._is_authorized(request):
                return PlainTextResponse("You are not authorized to use this dashboard.", 403)
        except HTTPException as refusal:
            return PlainTextResponse(str(refusal.detail), refusal.status_code, refusal.headers)
        if request.method in ("GET", "HEAD"):
            return None
        if self._read_only:
            return JSONResponse({"error": "This dashboard is read-only."}, 403)
        if _comes_from_another_site(request):
            return JSONResponse({"error": "Another site may not make changes here."}, 403)
        # A form on another site can send cookies, but neither of these headers.
        if CSRF_HEADER not in request.headers and bearer_token(request) is None:
            return JSONResponse({"error": f"A change needs the header {CSRF_HEADER}: 1."}, 403)
        return None

    async def _is_authorized(self, request: Request) -> bool:
        # A plain function may well query a database, so it stays off the event loop.
        verdict = await run_in_threadpool(self._authorize, request)
        return (await verdict if inspect.isawaitable(verdict) else verdict) is True


def bearer_token(request: Request) -> str | None:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    return credentials if scheme.lower() == "bearer" else None


def _comes_from_another_site(request: Request) -> bool:
    """Holds even where the surrounding application's CORS policy allows any header."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site != "same-origin"
    # Browsers send no Sec-Fetch-Site over plain HTTP, except to loopback.
    origin = request.headers.get("Origin")
    return origin is not None and urlsplit(origin).netloc != request.headers.get("Host")
