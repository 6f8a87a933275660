"""Failed jobs, grouped by what went wrong."""

from collections import Counter

from handloom._util.micros import to_datetime
from handloom.declarations.names import stored_forms, unmarked
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common
from handloom.stores.operations.inspecting import indexes
from handloom.stores.operations.inspecting.filters import Selection
from handloom.stores.operations.inspecting.indexes import UNLIMITED, completed, sql
from handloom.stores.operations.inspecting.records import FailureGroup

_MESSAGES_SAMPLED = 20


def groups(*, cap: int | None = None) -> Operation[list[FailureGroup]]:
    """Group the failed jobs by name and type of error, the latest failure first."""
    kinds: set[tuple[str, str]] = set()
    for name in {lane.name for lane in (yield from common.survey("failed"))}:
        kinds |= {(unmarked(name), kind) for [kind] in (yield sql.error_types(name=name))}
    limit = indexes.share(cap, len(kinds)) if cap else UNLIMITED
    found = []
    for name, error_type in kinds:
        if group := (yield from _group(name, error_type, limit)):
            found.append(group)
    return sorted(found, key=lambda group: (group.last_failed_at, group.name), reverse=True)


def _group(name: str, error_type: str, limit: int) -> Operation[FailureGroup | None]:
    index = indexes.of_errors(Selection({"error_type": error_type}), stored_forms(name))
    count = yield from index.count(limit)
    keys = yield from index.keys(_MESSAGES_SAMPLED, None, oldest_first=False)
    query = completed(sql.jobs, columns="moment, id, error", where="true")
    latest = sorted((yield query(ids=[key.id for key in keys])), reverse=True)
    if not latest:
        return None  # They were all retried or deleted a moment ago.
    errors = Counter(error for _, _, error in latest if error)
    messages = [text for text, _ in errors.most_common()]
    moment, job_id, _ = latest[0]
    return FailureGroup(
        name, error_type, count, count == limit, messages, to_datetime(moment), job_id
    )
