"""The dashboard as `handloom dashboard` serves it: to whoever knows a random token."""

import base64
import hashlib
import secrets
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import Message, Receive, Scope, Send

from handloom.admin import Admin
from handloom.dashboard import Dashboard
from handloom.dashboard.security import bearer_token

_COOKIE = "handloom"


class Standalone:
    """Takes its token in the URL, as a bearer token, or in the cookie that the URL leaves behind.

    A browser sends a host's cookies to all its ports, and so to any other local web app. This
    cookie is therefore limited to a path that none of them can guess, and the pages link to
    each other under that path. Scripts need not know it: every route also answers at the root.
    """

    def __init__(self, admin: Admin, *, read_only: bool = False) -> None:
        self.token = secrets.token_urlsafe(32)
        self._prefix = f"/{secrets.token_urlsafe(12)}"
        self._dashboard = Dashboard(admin, authorize=self._has_token, read_only=read_only)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if not self._has_token(request):
            return await _refusal(request)(scope, receive, send)

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start" and "token" in request.query_params:
                cookie = f"{_COOKIE}={self.token}; Path={self._prefix}/; HttpOnly; SameSite=Lax"
                MutableHeaders(scope=message).append("Set-Cookie", cookie)
            await send(message)

        path = self._prefix + scope["path"].removeprefix(self._prefix)
        scope = {**scope, "root_path": self._prefix, "path": path}
        return await self._dashboard(scope, receive, send_with_cookie)

    def _has_token(self, request: Request) -> bool:
        offers = (
            request.query_params.get("token"),
            bearer_token(request),
            request.cookies.get(_COOKIE),
        )
        token = self.token.encode()
        return any(secrets.compare_digest(offer.encode(), token) for offer in offers if offer)


def _refusal(request: Request) -> Response:
    """It never names the path. A browser that has signed in knows that, and goes on to it."""
    advice = "Open the URL that `handloom dashboard` printed, with its token."
    headers = {"WWW-Authenticate": "Bearer", "Cache-Control": "no-store"}
    if "text/html" not in request.headers.get("Accept", ""):
        return PlainTextResponse(advice, 401, headers)
    script = (Path(__file__).parent / "static/sign-in.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src 'sha256-{digest}'; frame-ancestors 'none'"
    page = (
        '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">'
        f"<title>Sign in · Handloom</title><h1>Sign in</h1><p>{advice} This page then loads by "
        f"itself.</p><script>{script}</script></html>"
    )
    return HTMLResponse(page, 401, headers | {"Content-Security-Policy": policy})
