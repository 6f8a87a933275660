"""Counting the starts of jobs against their rates. `limits` reads the counts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from time import monotonic

from handloom._util.micros import micros
from handloom.declarations.policy import JobPolicy, Rate
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common, reminders
from handloom.stores.operations.sharing import Allowance
from handloom.stores.records import ClaimedJob, CountedStart, ServedJob

sql = Queries("starts")

USUAL_WAIT = 0.25
"""Seconds within which a job that is claimed ahead has a slot, or else is usually handed back."""
LEAST_WAIT = 0.005
"""Seconds within which a job that is claimed for a free slot usually starts."""
_RATE_STEPS = 100
"""Starts are counted in this many steps to a period, so a rate may fall 1% short."""


def may_wait(policy: JobPolicy) -> bool:
    """Whether such a job may be claimed ahead, and so be counted before it starts.

    With a period under a second, its count could run out while it waits.
    """
    rates = filter(None, (policy.rate, policy.group_rate))
    return all(rate.period >= 1 and most_ahead(rate) for rate in rates)


def most_ahead(rate: Rate) -> int:
    """What a rate grants in a minute. A worker that dies wastes the starts it had claimed ahead."""
    return int(rate.count * 60 / rate.period)


def record(
    served: Mapping[str, ServedJob],
    jobs: Sequence[ClaimedJob],
    left: Mapping[Allowance, int],
    wait: float,
) -> Operation[None]:
    """Count these jobs against their rates, of which so much was `left` before them.

    A job that starts later than it was counted for must be counted again. So while half of a rate
    stays unused, it is counted as if it started after the `wait` that is expected.
    """
    for stored_name in {job.name for job in jobs}:
        name, _, policy = known = served[stored_name]
        if policy.rate:
            yield sql.forget(name=name, period=micros(policy.rate.period))
        if not (policy.rate or policy.group_rate):
            continue
        started = [job for job in jobs if job.name == stored_name]
        roomy = _groups_with_room(known, started, left) if wait > LEAST_WAIT else set()
        by_wait = defaultdict(list)
        for job in started:
            by_wait[wait if (job.group_key or "") in roomy else min(wait, LEAST_WAIT)].append(job)
        for seconds, alike in by_wait.items():
            counted = yield from _count(known, alike, seconds)
            for job in alike:
                job.counted_start = counted


def recount(served: Mapping[str, ServedJob], jobs: Sequence[ClaimedJob]) -> Operation[None]:
    """Count these jobs against their rates from now, and no longer from their claims."""
    yield from _uncount(served, jobs)
    for name in {job.name for job in jobs}:
        yield from _count(served[name], [job for job in jobs if job.name == name])


def give_back(served: Mapping[str, ServedJob], jobs: Sequence[ClaimedJob]) -> Operation[None]:
    """Leave to others the starts that were counted for these jobs, which never began."""
    counted = [job for job in jobs if job.counted_start and job.name in served]
    yield from _uncount(served, counted)
    yield from reminders.about_jobs([j.id for j in counted if served[j.name].policy.group_rate])


def _uncount(served: Mapping[str, ServedJob], jobs: Sequence[ClaimedJob]) -> Operation[None]:
    by_claim = defaultdict(list)
    for job in jobs:
        if job.counted_start:
            by_claim[served[job.name].name, job.counted_start].append(job)
    for (name, (_, expires_at, group_expires_at)), claimed in by_claim.items():
        if expires_at:
            yield sql.uncount(name=name, expires_at=expires_at, starts=len(claimed))
        groups = _by_group(claimed) if group_expires_at else []
        for starts in {count for _, count in groups}:
            alike = [group for group, count in groups if count == starts]
            yield sql.uncount_groups(
                name=name, expires_at=group_expires_at, groups=alike, starts=starts
            )


def _by_group(jobs: Sequence[ClaimedJob]) -> list[tuple[str, int]]:
    return sorted(Counter([job.group_key or "" for job in jobs]).items())


def _groups_with_room(
    served: ServedJob, started: Sequence[ClaimedJob], left: Mapping[Allowance, int]
) -> set[str]:
    """Those that still have half of each rate once these jobs have started."""
    name, _, policy = served
    if policy.rate and left[Allowance("rate", name)] - len(started) < policy.rate.count / 2:
        return set()
    rate = policy.group_rate
    return {
        group
        for group, count in _by_group(started)
        if not rate or left[Allowance("group_rate", name, group)] - count >= rate.count / 2
    }


def _count(
    served: ServedJob, jobs: Sequence[ClaimedJob], wait: float = 0
) -> Operation[CountedStart]:
    name, _, policy = served
    at, now = monotonic(), (yield from common.now()) + micros(wait)
    if expires_at := _counts_until(now, policy.rate):
        yield sql.count(name=name, expires_at=expires_at, starts=len(jobs))
    if group_expires_at := _counts_until(now, policy.group_rate):
        groups = _by_group(jobs)
        yield sql.count_groups(name=name, expires_at=group_expires_at, groups=groups)
    counts = (expires_at, policy.rate), (group_expires_at, policy.group_rate)
    rounding = min((until - now) / 1e6 - rate.period for until, rate in counts if until and rate)
    return CountedStart(at + wait + rounding, expires_at, group_expires_at)


def _counts_until(now: int, rate: Rate | None) -> int | None:
    if rate is None:
        return None
    period = micros(rate.period)
    step = max(period // _RATE_STEPS, 1)
    # Rounding up to a step bounds the rows that a rate needs, and never lets it be exceeded.
    return (now + period + step - 1) // step * step
