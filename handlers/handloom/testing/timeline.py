"""The moments at which a clock that is being moved has to stop."""

from collections.abc import Sequence

from handloom._util.micros import micros
from handloom.declarations.names import unmarked
from handloom.dispatch.bindings import JobBinding
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, expiry, inboxes, limits, reminders, triggers


def next_wait(jobs: Sequence[JobBinding]) -> Operation[int | None]:
    """Return the microseconds until something is due, expires or times out, or a rate refills."""
    now, ticks = yield from triggers.outlook()
    lanes = yield from common.survey("scheduled", "pending")
    waits = [at - now for at in ticks.values()] + [-lane.age for lane in lanes]
    waits += [wait for (wait,) in (yield inboxes.sql.next_due())]
    queued = {unmarked(lane.name) for lane in lanes}
    rates = {job.name: job.policy.rate for job in jobs if job.name in queued}
    if periods := [(name, micros(rate.period)) for name, rate in rates.items() if rate]:
        waits += [wait for _, _, wait in (yield limits.sql.recent_starts(periods=periods))]
    [(_, deadline)] = yield expiry.sql.earliest(since=now + 1)
    waits += [deadline - now] if deadline else []
    if grouped := [job.name for job in jobs if job.policy.group_rate and job.name in queued]:
        _, due_at = yield from reminders.earliest(grouped, now + 1)
        waits += [at - now for at in due_at.values()]
    return min((wait for wait in waits if wait > 0), default=None)
