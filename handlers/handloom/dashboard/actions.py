"""What the dashboard can change. Each answers with a `message` for a person to read."""

import hashlib
from collections.abc import Collection

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from handloom._util.text import plural
from handloom.admin import Admin
from handloom.admin.actions import CHANGES, CHUNK, STOPPING, chunks, combined, in_words
from handloom.dashboard.query import FILTERS, as_query, job_filter, read_query, required
from handloom.dashboard.rendering import link
from handloom.dashboard.views import Content
from handloom.dashboard.wording import describe_jobs
from handloom.errors import ConfigError
from handloom.stores.operations.inspecting.filters import JobFilter

MOST_SELECTED = 100_000
"""The most jobs under one confirmation. The browser holds their ids, some 3.5 MB."""

_LARGEST_BODY = 100 * CHUNK


async def change_job(admin: Admin, request: Request) -> Content:
    action, job_id = _action(request, CHANGES), request.path_params["id"]
    report = await admin.change(action, [job_id], key=_key(request))
    if not report.changed:
        raise HTTPException(409, CHANGES[action].explain(await admin.get(job_id)))
    return _reply(len(report.changed), report.outcomes)


async def select_jobs(admin: Admin, request: Request) -> Content:
    """Count what a bulk change would apply to. Posting the ids back then changes no other job."""
    action = _action(request, CHANGES)
    filters = await _filters(admin, request, action)
    ids = await admin.ids(limit=MOST_SELECTED, oldest_first=True, **filters)
    count = len(ids)
    if count == MOST_SELECTED:
        count = sum((await admin.counts(**filters)).values())
    part = f"the oldest {len(ids):,} of " if count > len(ids) else ""
    jobs = describe_jobs(count, filters)
    question = f"{action.capitalize()} {part}{jobs}? {CHANGES[action].warning}".strip()
    return {
        "message": question if ids else f"There are {jobs}.",
        "post": link(request, f"/api/jobs/{action}", **as_query(filters)),
        "chunks": chunks(ids),
    }


async def change_jobs(admin: Admin, request: Request) -> Content:
    action = _action(request, CHANGES)
    filters = await _filters(admin, request, action)
    if (counted := await _posted_ids(request)) is not None:
        report = await admin.change(action, counted, key=_key(request, *counted), **filters)
    else:
        parts = chunks(await admin.ids(oldest_first=True, **filters))
        reports = [await admin.change(action, each, key=None, **filters) for each in parts]
        report = combined(action, reports)
    return _reply(len(report.changed), report.outcomes)


async def change_queue(admin: Admin, request: Request) -> Content:
    action = _action(request, ("pause", "resume"))
    name = required(read_query(request, "name"), "name")
    await getattr(admin.queues, action)(name)
    return {"message": f"{action.capitalize()}d the queue {name}."}


async def change_trigger(admin: Admin, request: Request) -> Content:
    action = _action(request, ("pause", "resume", "run"))
    query = read_query(request, "job", "name")
    job, name = required(query, "job"), required(query, "name")
    if action == "run":
        job_id = await admin.triggers.run(job, name, key=_key(request))
        return {"message": f"Fired {job} {name}.", "job_id": job_id}
    await getattr(admin.triggers, action)(job, name)
    return {"message": f"{action.capitalize()}d {job} {name}."}


async def count_batch(admin: Admin, request: Request) -> Content:
    batch = await admin.batches.get(request.path_params["id"])
    jobs = plural(sum(batch.counts[state] for state in CHANGES["cancel"].states), "unfinished job")
    return {"message": f"Cancel the batch {batch.id}, with its {jobs} and any that they add?"}


async def cancel_batch(admin: Admin, request: Request) -> Content:
    batch_id = request.path_params["id"]
    changed = await admin.batches.cancel(batch_id)
    running = (await admin.counts(batch=batch_id, state="running"))["running"]
    stopping = min(running, changed)
    return _reply(changed, {"cancelled": changed - stopping, STOPPING: stopping})


def _reply(changed: int, outcomes: dict[str, int]) -> Content:
    return {"message": in_words(outcomes), "changed": changed, "outcomes": outcomes}


def _action(request: Request, known: Collection[str]) -> str:
    action: str = request.path_params["action"]
    if action not in known:
        raise HTTPException(404, f"there is no action {action!r}; there are {', '.join(known)}")
    return action


async def _filters(admin: Admin, request: Request, action: str) -> JobFilter:
    filters = job_filter(read_query(request, *FILTERS, keep_empty=True), await admin.now())
    if not filters:
        raise ConfigError("give at least one filter, such as state or name")
    return CHANGES[action].narrow(filters)


async def _posted_ids(request: Request) -> list[str] | None:
    body = b""
    async for part in request.stream():
        if len(body := body + part) > _LARGEST_BODY:
            raise HTTPException(413, f"post at most {CHUNK} ids at a time")
    try:
        return msgspec.json.decode(body, type=list[str]) if body else None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ConfigError(f"the body should be a JSON list of job ids: {error}") from None


def _key(request: Request, *ids: str) -> str | None:
    """What tells a repeat of this request from another, even if a client reuses its key."""
    if (key := request.headers.get("Idempotency-Key")) is None:
        return None
    return hashlib.sha256(
        ascii((key, request.url.path, request.url.query, ids)).encode()
    ).hexdigest()
