"""What the dashboard can change. Each answers with a `message` for a person to read."""

from collections.abc import Collection

from starlette.exceptions import HTTPException
from starlette.requests import Request

from handloom._util.text import plural
from handloom.admin import Admin
from handloom.admin.changes import CHANGES, chunks
from handloom.dashboard.query import FILTERS, job_filter, read_query, required
from handloom.dashboard.views import Content
from handloom.errors import ConfigError


async def change_job(admin: Admin, request: Request) -> Content:
    change, job_id = CHANGES[_action(request, CHANGES)], request.path_params["id"]
    if not await getattr(admin, change.method)(job_id):
        raise HTTPException(409, change.explain(await admin.get(job_id)))
    return {"message": f"1 job {change.done}.", "changed": 1}


async def change_jobs(admin: Admin, request: Request) -> Content:
    change = CHANGES[_action(request, CHANGES)]
    filters = job_filter(read_query(request, *FILTERS), await admin.now())
    if not filters:
        raise ConfigError("give at least one filter, such as state or name")
    changed = 0
    for chunk in chunks(await admin.ids(oldest_first=True, **change.narrow(filters))):
        changed += len(await getattr(admin, change.method)(chunk))
    return {"message": f"{plural(changed, 'job')} {change.done}.", "changed": changed}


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
        return {"message": f"Fired {job} {name}.", "job_id": await admin.triggers.run(job, name)}
    await getattr(admin.triggers, action)(job, name)
    return {"message": f"{action.capitalize()}d {job} {name}."}


async def cancel_batch(admin: Admin, request: Request) -> Content:
    changed = await admin.batches.cancel(request.path_params["id"])
    return {"message": f"{plural(changed, 'job')} cancelled.", "changed": changed}


def _action(request: Request, known: Collection[str]) -> str:
    action: str = request.path_params["action"]
    if action not in known:
        raise HTTPException(404, f"there is no action {action!r}; there are {', '.join(known)}")
    return action
