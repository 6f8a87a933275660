"""Reads a request's query string."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any, cast

from starlette.requests import Request

from handloom._util.moments import parse_past
from handloom._util.suggestions import did_you_mean
from handloom.errors import ConfigError
from handloom.stores.operations.inspecting.filters import JobFilter, storable

FILTERS = tuple(JobFilter.__annotations__)
PAGE_SIZE = 50
LARGEST_PAGE = 500


def read_query(request: Request, *known: str, keep_empty: bool = False) -> dict[str, str]:
    """Refuse what we do not know: a misspelt filter would otherwise select every job."""
    query = {key: storable(key, text) for key, text in request.query_params.items()}
    query.pop("token", None)
    for key in query:
        if key not in known:
            raise ConfigError(f"there is no parameter named {key!r}{did_you_mean(key, known)}")
        if len(request.query_params.getlist(key)) > 1:
            raise ConfigError(f"{key} is given more than once")
    if keep_empty or request.method == "POST":
        return query
    # A form sends its empty fields too, but the empty error type is a real one.
    return {key: text for key, text in query.items() if text or key == "error_type"}


def job_filter(query: dict[str, str], now: datetime) -> JobFilter:
    filters: dict[str, Any] = {key: query[key] for key in FILTERS if key in query}
    for key in filters.keys() & {"since", "until"}:
        filters[key] = parse_past(query[key].strip(), now)
    if "state" in filters:
        filters["state"] = query["state"].split(",")
    return cast(JobFilter, filters)


def as_query(filters: JobFilter) -> dict[str, str]:
    """The parameters that `job_filter` reads as these filters, at any time."""
    query = {key: str(value) for key, value in filters.items()}
    for key, value in filters.items():
        if isinstance(value, datetime):
            query[key] = value.astimezone(UTC).isoformat().replace("+00:00", "Z")
        elif isinstance(value, list | tuple):
            query[key] = ",".join(value)
    return query


def one_of(query: dict[str, str], key: str, choices: Collection[str]) -> str | None:
    if key in query and query[key] not in choices:
        raise ConfigError(f"{key} should be one of {', '.join(choices)}, found {query[key]!r}")
    return query.get(key)


def page_size(query: dict[str, str]) -> int:
    return whole_number(query, "limit", LARGEST_PAGE) or PAGE_SIZE


def whole_number(query: dict[str, str], key: str, largest: int) -> int | None:
    if (text := query.get(key)) is None:
        return None
    if not text.isdecimal() or len(text) > 20 or not 1 <= int(text) <= largest:
        raise ConfigError(f"{key} should be a number from 1 to {largest}, found {text!r}")
    return int(text)


def required(query: dict[str, str], key: str) -> str:
    if not query.get(key):
        raise ConfigError(f"the parameter {key} is required")
    return query[key]
