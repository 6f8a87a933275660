"""The dashboard: an ASGI app over `app.admin`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from handloom.admin import Admin
from handloom.dashboard import actions, count_cache, views
from handloom.dashboard.rendering import as_html, as_json, link
from handloom.dashboard.security import Authorize, Guard
from handloom.errors import ConfigError, HandloomError
from handloom.stores.errors import StoreError

if TYPE_CHECKING:
    from handloom.app import BaseApp

__all__ = ["Authorize", "Dashboard"]

_Endpoint = Callable[[Request], Awaitable[Response]]

# Each view is served twice: drawn by its template, and as JSON under /api.
_VIEWS: dict[str, views.View] = {
    "/": views.overview,
    "/activity": views.activity,
    "/jobs": views.jobs,
    "/jobs/{id}": views.job,
    "/failures": views.failures,
    "/triggers": views.triggers,
    "/batches": views.batches,
    "/batches/{id}": views.batch,
}
# What a bulk change would apply to, for its confirmation.
_PREVIEWS: dict[str, views.View] = {
    "/selection/{action}": actions.select_jobs,
    "/batches/{id}/selection": actions.count_batch,
}
_ACTIONS: dict[str, views.View] = {
    "/jobs/{action}": actions.change_jobs,
    "/jobs/{id}/{action}": actions.change_job,
    "/queues/{action}": actions.change_queue,
    "/triggers/{action}": actions.change_trigger,
    "/batches/{id}/cancel": actions.cancel_batch,
}


class Dashboard:
    """Mount it under any prefix: `api.mount("/jobs", Dashboard(app, authorize=is_staff))`.

    Args:
        app: The App whose store to show, or its `admin`.
        authorize: Called with every Starlette `Request`, sync or async. Only `True` lets it in,
            and an `HTTPException` that it raises is the answer. It has no default, because
            payloads and tracebacks are private.
        read_only: Refuse every change, and show no buttons for them. Default: off.
    """

    def __init__(
        self, app: BaseApp | Admin, *, authorize: Authorize, read_only: bool = False
    ) -> None:
        if not callable(authorize):
            raise ConfigError("the dashboard needs authorize=, a function of the request")
        self._source = app
        self._read_only = read_only
        routes: list[BaseRoute] = [
            Mount("/static", StaticFiles(directory=Path(__file__).parent / "static")),
            Route("/search", self._search),
        ]
        for path, view in _VIEWS.items():
            routes.append(Route(path, self._page(view)))
            routes.append(Route(f"/api{path.rstrip('/') or '/overview'}", self._api(view)))
        for path, view in _PREVIEWS.items():
            routes.append(Route(f"/api{path}", self._api(view)))
        for path, action in _ACTIONS.items():
            routes.append(Route(f"/api{path}", self._api(action), methods=["POST"]))
        self._app = Starlette(
            routes=routes,
            middleware=[Middleware(Guard, authorize=authorize, read_only=read_only)],
            exception_handlers={HandloomError: self._explain, HTTPException: self._explain},
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    @property
    def _admin(self) -> Admin:
        return self._source if isinstance(self._source, Admin) else self._source.admin

    def _page(self, view: views.View) -> _Endpoint:
        async def endpoint(request: Request) -> Response:
            content = await view(self._admin, request)
            now = await self._admin.now()
            return self._draw(request, view.__name__, {**content, "now": now})

        return endpoint

    def _api(self, view: views.View) -> _Endpoint:
        async def endpoint(request: Request) -> Response:
            try:
                return as_json(await view(self._admin, request))
            finally:
                if request.method == "POST":
                    count_cache.forget(self._admin)

        return endpoint

    async def _search(self, request: Request) -> Response:
        path, query = await views.search(self._admin, request.query_params.get("q", "").strip())
        return RedirectResponse(link(request, path, **query), 303)

    async def _explain(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, message = error.status_code, error.detail
        else:
            is_missing, is_down = isinstance(error, LookupError), isinstance(error, StoreError)
            status, message = 404 if is_missing else 503 if is_down else 400, str(error)
        if request.scope["path"].startswith(request.scope.get("root_path", "") + "/api/"):
            response = as_json({"error": message})
        else:
            response = self._draw(request, "error", {"status": status, "message": message})
        response.status_code = status
        return response

    def _draw(self, request: Request, page: str, content: views.Content) -> Response:
        settings = {"read_only": self._read_only, "store": self._admin.store.description}
        return as_html(request, page, {**content, **settings})
