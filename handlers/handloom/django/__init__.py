"""Django: the store from `DATABASES`, enqueues that join `atomic()`, and a scope per request."""

from handloom.django.middleware import ScopeMiddleware
from handloom.django.wiring import connect

__all__ = ["ScopeMiddleware", "connect"]
