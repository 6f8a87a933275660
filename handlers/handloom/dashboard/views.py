"""What each page shows. The JSON API returns the same."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeAlias

from starlette.requests import Request

from handloom.admin import Admin
from handloom.admin.display import COUNT_CAP, describe_trigger
from handloom.dashboard.query import FILTERS, job_filter, page_size, read_query
from handloom.errors import ConfigError, JobNotFoundError
from handloom.stores.operations.batches import BatchNotFoundError
from handloom.stores.operations.inspecting.jobs import canonical_id

Content: TypeAlias = dict[str, Any]
View: TypeAlias = Callable[[Admin, Request], Awaitable[Content]]

_CHART_STEPS = {"1h": "1m", "6h": "6m", "24h": "24m"}
_GRAPH_NODES = 100
_UPCOMING = 3


async def overview(admin: Admin, request: Request) -> Content:
    period = read_query(request, "period").get("period", "1h")
    if period not in _CHART_STEPS:
        raise ConfigError(f"period should be one of {', '.join(_CHART_STEPS)}, found {period!r}")
    return {
        "count_cap": COUNT_CAP,
        "counts": await admin.counts(cap=COUNT_CAP),
        "period": period,
        "periods": list(_CHART_STEPS),
        "throughput": await admin.throughput(period=period, step=_CHART_STEPS[period]),
        "queues": await admin.queues.list(cap=COUNT_CAP),
        "workers": await admin.workers(),
        "stranded": await admin.stranded(cap=COUNT_CAP),
    }


async def jobs(admin: Admin, request: Request) -> Content:
    query = read_query(request, *FILTERS, "cursor", "limit")
    page = await admin.page(
        limit=page_size(query),
        cursor=query.get("cursor"),
        # Of the jobs still to come, those that run next matter most.
        oldest_first=query.get("state") in ("scheduled", "pending", "waiting"),
        **job_filter(query, await admin.now()),
    )
    return {
        "filters": {key: query[key] for key in FILTERS if key in query},
        "cursor": query.get("cursor"),
        "jobs": page.jobs,
        "next": page.next,
        "names": await admin.names(),
    }


async def job(admin: Admin, request: Request) -> Content:
    return {"job": await admin.get(request.path_params["id"])}


async def failures(admin: Admin, request: Request) -> Content:
    return {"failures": await admin.failures(cap=COUNT_CAP)}


async def triggers(admin: Admin, request: Request) -> Content:
    query = read_query(request, "job", "cursor", "limit")
    limit = page_size(query)
    job_name, _, name = query.get("cursor", "").partition("/")
    found = await admin.triggers.list(query.get("job"), limit=limit + 1, after=(job_name, name))
    shown = found[:limit]
    return {
        "job": query.get("job"),
        "cursor": query.get("cursor"),
        "triggers": [describe_trigger(each, _UPCOMING) for each in shown],
        "next": f"{shown[-1].job_name}/{shown[-1].name}" if len(found) > limit else None,
    }


async def batches(admin: Admin, request: Request) -> Content:
    query = read_query(request, "cursor", "limit")
    limit = page_size(query)
    found = await admin.batches.list(limit=limit + 1, before=query.get("cursor"), cap=0)
    return {
        "cursor": query.get("cursor"),
        "batches": found[:limit],
        "next": found[limit - 1].id if len(found) > limit else None,
    }


async def batch(admin: Admin, request: Request) -> Content:
    batch_id = request.path_params["id"]
    return {
        "batch": await admin.batches.get(batch_id, cap=COUNT_CAP),
        "graph": await admin.batches.graph(batch_id, limit=_GRAPH_NODES),
    }


async def search(admin: Admin, text: str) -> tuple[str, dict[str, str]]:
    """Return where a search leads: to what an index knows by that name, or else to a scan."""
    with suppress(JobNotFoundError):
        found = canonical_id(text)
        with suppress(BatchNotFoundError):
            return f"/batches/{(await admin.batches.get(found, cap=0)).id}", {}
        return f"/jobs/{(await admin.get(found)).id}", {}
    names = await admin.names()
    if text in names.jobs:
        return "/jobs", {"name": text}
    if text in names.queues:
        return "/jobs", {"queue": text}
    return "/jobs", {"group" if await admin.ids(group=text, limit=1) else "text": text}
