"""Any ASGI application: a scope for each request, and a lifespan that can run a worker."""

from handloom.asgi.lifespans import lifespan
from handloom.asgi.middleware import ScopeMiddleware

__all__ = ["ScopeMiddleware", "lifespan"]
