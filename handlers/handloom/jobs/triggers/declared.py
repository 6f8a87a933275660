"""Keep the triggers of `@job(cron=)` in line with the code, while versions of it overlap.

Code carries no version, so history stands in for one. A declaration that the store has not seen is
new, and wins at once. One that was replaced lately comes from an old worker, and is ignored, unless
nobody has brought the current one for a while: then the deploy was rolled back.
"""

import logging
from collections.abc import Sequence

import msgspec

from handloom._util.micros import micros
from handloom.dispatch.bindings import JobBinding
from handloom.jobs.triggers.definitions import define, note_marks, put
from handloom.schedules.schedule import Schedule, ScheduleError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, declared_schedules, triggers
from handloom.stores.operations.declared_schedules import Declared

log = logging.getLogger("handloom")

NAME = "@cron"
REPEAT_AFTER = micros(60)
"""How often a running worker repeats its declarations."""
_ROLLED_BACK_AFTER = 10 * REPEAT_AFTER
_FORGOTTEN_AFTER = micros(7 * 86_400)  # No deploy takes a week.


def reconcile(bindings: Sequence[JobBinding], starting: bool) -> Operation[list[JobBinding]]:
    """Declare these jobs' schedules. Return the jobs for which that has to be repeated."""
    stored = yield from declared_schedules.take_declarations(
        [n for job in bindings for n in job.names]
    )
    if starting:
        yield from note_marks(bindings)
    now = yield from common.now()
    changed, watched = [], []
    for job in bindings:
        mine = _declaration(job)
        # An alias is declared too, or a worker from before the rename would add its trigger again.
        rows = [_declare(stored.get(name) or Declared(name, mine), mine, now) for name in job.names]
        changed += [row for row in rows if row != stored.get(row.job)]
        before = stored.get(job.name)
        if rows[0].declared != mine:
            if starting:
                log.warning(
                    "%s keeps the schedule of a newer deploy; this worker's takes over only once "
                    "none has run the newer for ten minutes",
                    job.name,
                )
        elif job.policy.schedule is None:
            if any(stored[name].declared != mine for name in job.names if name in stored):
                yield from triggers.remove(job.names, NAME)
        elif starting or before is None or before.declared != mine:
            yield from _put(job, job.policy.schedule)
        if job.policy.schedule is not None or any(row.replaced != "{}" for row in rows):
            watched.append(job)
    if changed:
        yield from declared_schedules.declare(changed)
    return watched


def _put(job: JobBinding, schedule: Schedule) -> Operation[None]:
    try:
        yield from put(job.names, define(job, NAME, schedule))
    except ScheduleError as error:
        log.error("%s will not fire on its declared schedule: %s", job.name, error)


def _declaration(job: JobBinding) -> str:
    policy = job.policy
    schedule = [policy.schedule.spec(), policy.misfire, policy.overlap] if policy.schedule else None
    return msgspec.json.encode([job.name, schedule]).decode()


def _declare(row: Declared, mine: str, now: int) -> Declared:
    """Return where a job's declaration stands once this worker has brought its own."""
    seen = msgspec.json.decode(row.replaced, type=dict[str, int])
    replaced = {each: at for each, at in seen.items() if now - at < _FORGOTTEN_AFTER}
    current, contested_at = row.declared, None
    if mine != current:
        since = now if row.contested_at is None else row.contested_at
        if mine in replaced and now - since < _ROLLED_BACK_AFTER:
            replaced[mine], contested_at = now, since
        else:
            replaced.pop(mine, None)
            replaced[current], current = now, mine
    return Declared(row.job, current, msgspec.json.encode(replaced).decode(), contested_at)
