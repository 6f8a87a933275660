"""Django: the store from `DATABASES`, enqueues that join `atomic()`, and a scope per request."""

from typing import TYPE_CHECKING

from handloom._util.lazy import export_lazily
from handloom.django.middleware import ScopeMiddleware
from handloom.django.wiring import connect

if TYPE_CHECKING:
    from handloom.django.tasks.backend import TaskBackend as TaskBackend
else:  # It needs the Tasks framework, which older sites lack.
    export_lazily(__name__, {"tasks.backend": "TaskBackend"})

__all__ = ["ScopeMiddleware", "connect"]
