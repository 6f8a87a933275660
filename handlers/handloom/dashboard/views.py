"""What each page shows. The JSON API returns the same."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeAlias

from msgspec.structs import asdict
from starlette.requests import Request

from handloom.admin import Admin, JobFilter
from handloom.admin.as_json import describe_trigger
from handloom.dashboard.count_cache import counted
from handloom.dashboard.query import (
    FILTERS,
    as_query,
    job_filter,
    one_of,
    page_size,
    read_query,
    whole_number,
)
from handloom.errors import JobNotFoundError
from handloom.jobs.triggers.records import TriggerRecord
from handloom.stores.operations.batches import BatchNotFoundError
from handloom.stores.operations.inspecting.filters import Selection
from handloom.stores.operations.inspecting.jobs import canonical_id
from handloom.stores.records import FINISHED

Content: TypeAlias = dict[str, Any]
View: TypeAlias = Callable[[Admin, Request], Awaitable[Content]]

JOBS_REACH, TRIGGERS_REACH, BATCHES_REACH = 10_000, 1000, 200
"""How many records one request looks through for a filter. The page then asks for more."""

_CHART_STEPS = {"1h": "1m", "6h": "6m", "24h": "24m"}
_ACTIVITY_PERIODS = ("5m", "1h", "6h", "24h")
_TRIGGER_STATES = ("active", "overdue", "paused", "broken", "ended")
_BATCH_STATES = ("running", "succeeded", "failed", "cancelled")
_UPCOMING = 3
_STEP_CHARACTERS = 2000
"""How much of a step's request or result is shown, so that a page of them stays small."""


async def overview(admin: Admin, request: Request) -> Content:
    period = one_of(read_query(request, "period"), "period", _CHART_STEPS) or "1h"

    async def count() -> Content:
        return asdict(await admin.census())

    return await counted(admin, "overview", count) | {
        "period": period,
        "periods": list(_CHART_STEPS),
        "throughput": await admin.throughput(period=period, step=_CHART_STEPS[period]),
        "workers": await admin.workers(),
        "abandoned": await admin.abandoned(),
        "overdue": await admin.triggers.overdue(),
    }


async def activity(admin: Admin, request: Request) -> Content:
    period = one_of(read_query(request, "period"), "period", _ACTIVITY_PERIODS) or "1h"

    async def count() -> Content:
        return asdict(await admin.activity(period=period))

    figures = await counted(admin, ("activity", period), count)
    return figures | {"period": period, "periods": _ACTIVITY_PERIODS}


async def jobs(admin: Admin, request: Request) -> Content:
    query, now = read_query(request, *FILTERS, "cursor", "limit"), await admin.now()
    filters = job_filter(query, now)
    page = await admin.page(
        limit=page_size(query),
        cursor=query.get("cursor"),
        # Of the jobs still to come, those that run next matter most.
        oldest_first=query.get("state") in ("scheduled", "pending", "waiting"),
        reach=JOBS_REACH,
        **filters,
    )
    names, text = await admin.names(), query.get("text", "").strip()
    exact_matches = {
        "name": text in names.jobs,
        "queue": text in names.queues,
        "group": text and await admin.ids(group=text, limit=1),
    }
    return {
        "filters": {key: query[key] for key in FILTERS if key in query},
        "pinned": _with_absolute_times(filters, now),
        "cursor": query.get("cursor"),
        "jobs": page.jobs,
        "next": page.next,
        "scanned": page.scanned,
        "names": names,
        "exact_matches": {key: text for key, exists in exact_matches.items() if exists},
    }


def _with_absolute_times(filters: JobFilter, now: datetime) -> dict[str, str]:
    """The same filters with absolute times, which mean the same whenever they are opened."""
    if "since" in filters and FINISHED.issuperset(Selection(filters).states):
        filters = {"until": now, **filters}
    return as_query(filters)


async def job(admin: Admin, request: Request) -> Content:
    job_id = request.path_params["id"]
    found = await admin.get(job_id)
    query = read_query(request, "from_step", "limit")
    start, limit = whole_number(query, "from_step", 10**9), page_size(query)
    return {
        "job": found,
        "waiting_for": await admin.waiting_for(job_id),
        "steps": await admin.steps(job_id, start=start, limit=limit, characters=_STEP_CHARACTERS),
        "limit": query.get("limit"),
    }


async def failures(admin: Admin, request: Request) -> Content:
    async def count() -> Content:
        return {"failures": await admin.failures()}

    return await counted(admin, "failures", count)


async def triggers(admin: Admin, request: Request) -> Content:
    query = read_query(request, "job", "state", "text", "cursor", "limit")
    state, text = one_of(query, "state", _TRIGGER_STATES), query.get("text", "").strip().casefold()
    limit = page_size(query)
    reach = max(limit, TRIGGERS_REACH) if state or text else limit
    job_name, _, name = query.get("cursor", "").partition("/")
    found = await admin.triggers.list(query.get("job"), limit=reach + 1, after=(job_name, name))

    def matches(trigger: TriggerRecord) -> bool:
        is_in_state = trigger.overdue if state == "overdue" else trigger.state == state
        words = f"{trigger.job_name} {trigger.name} {trigger.schedule}".casefold()
        return (is_in_state or not state) and text in words

    shown = list(filter(matches, found[:reach]))[:limit]
    last = shown[-1] if len(shown) == limit else found[reach - 1] if len(found) > reach else None
    has_more = last is not None and last is not found[-1]
    return {
        "filters": {key: query[key] for key in ("job", "state", "text") if key in query},
        "states": _TRIGGER_STATES,
        "cursor": query.get("cursor"),
        "triggers": [describe_trigger(each, _UPCOMING) for each in shown],
        "next": f"{last.job_name}/{last.name}" if last and has_more else None,
        "scanned": reach if has_more and len(shown) < limit else 0,
    }


async def batches(admin: Admin, request: Request) -> Content:
    query = read_query(request, "name", "state", "cursor", "limit")
    state, limit = one_of(query, "state", _BATCH_STATES), page_size(query)

    async def count() -> Content:
        reach = max(limit, BATCHES_REACH)
        found, following = await admin.batches.search(
            limit, query.get("cursor"), reach=reach, state=state, name=query.get("name")
        )
        scanned = reach if following and len(found) < limit else 0
        return {"batches": found, "next": following, "scanned": scanned}

    return await counted(admin, ("batches", *query.items()), count) | {
        "filters": {key: query[key] for key in ("name", "state") if key in query},
        "states": _BATCH_STATES,
        "names": await admin.names(),
        "cursor": query.get("cursor"),
    }


async def batch(admin: Admin, request: Request) -> Content:
    batch_id = request.path_params["id"]

    async def count() -> Content:
        return {
            "batch": await admin.batches.get(batch_id),
            "graph": await admin.batches.outline(batch_id),
        }

    return await counted(admin, ("batch", batch_id), count)


async def search(admin: Admin, text: str) -> tuple[str, dict[str, str]]:
    """Return where a search leads: to the job or batch with that id, or else to a scan."""
    with suppress(JobNotFoundError):
        found = canonical_id(text)
        with suppress(BatchNotFoundError):
            return f"/batches/{(await admin.batches.get(found, cap=0)).id}", {}
        return f"/jobs/{(await admin.get(found)).id}", {}
    return "/jobs", {"text": text}
