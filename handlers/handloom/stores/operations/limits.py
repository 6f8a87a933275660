"""Concurrency, rate and exclusivity, held across all workers by counting under a lock."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from time import monotonic

from handloom._util.micros import micros
from handloom.declarations.policy import Queue, Rate
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common
from handloom.stores.operations.sharing import OWN_SHARE, Allowance, Strand
from handloom.stores.records import ClaimedJob, CountedStart, ServedJob

sql = Queries("limits")

_CONTENDED_WAIT = 0.01
"""Seconds to wait when another worker is claiming under a limit: about as long as that takes."""
_RATE_STEPS = 100
"""Starts are counted in this many steps to a period, so a rate may fall 1% short."""
_SHORT_PERIOD = 1
"""Seconds. Jobs with a rate of a shorter period are not claimed ahead."""
_LONGEST_WAIT = 0.25
"""Seconds within which a job that is claimed ahead usually has a slot."""
_OF_RUNNING_JOBS = ("concurrency", "instance", "mutex")
_OF_GROUPS = ("group_concurrency", "group_rate")


class Limits:
    """The limits of the jobs that one worker serves, by stored name (aliases too)."""

    def __init__(self, served: Mapping[str, ServedJob], queues: Iterable[Queue]) -> None:
        self._served = served
        self._queues = {queue.name: queue.concurrency for queue in queues if queue.concurrency}
        self.locked: set[str] = set()
        """The jobs whose lock the last call of `allowances` got."""

    def of(
        self,
        name: str,
        queue: str,
        instance: str | None = None,
        mutex: str | None = None,
        group: str = "",
    ) -> tuple[Allowance, ...]:
        """The allowances that such a job draws on."""
        keys = self._of_job(name, instance, mutex)
        owner, _, policy = self._served[name]
        if policy.rate:
            keys.append(Allowance("rate", owner))
        if policy.group_concurrency:
            keys.append(Allowance("group_concurrency", owner, group))
        if policy.group_rate:
            keys.append(Allowance("group_rate", owner, group))
        if queue in self._queues:
            keys.append(Allowance("queue", queue))
        return (*keys, OWN_SHARE) if keys else ()

    def counts_running(self, name: str, queue: str) -> bool:
        """Whether such a job keeps others from starting for as long as it runs."""
        return any(key.kind not in ("rate", "group_rate", "share") for key in self.of(name, queue))

    def must_start_at_once(self, stored_name: str) -> bool:
        """Whether a start could stop counting against a rate while its job waits for a slot."""
        policy = self._served[stored_name].policy
        return any(
            rate and rate.period < _SHORT_PERIOD for rate in (policy.rate, policy.group_rate)
        )

    def allowances(
        self, strands: Sequence[Strand]
    ) -> Operation[tuple[dict[Allowance, int], list[float]]]:
        """What is left of each allowance, and the seconds until some of those used up grow."""
        keys = {key for strand in strands for key in strand.limits} - {OWN_SHARE}
        if not keys:
            return {}, []
        contended = {key for (key,) in (yield sql.contended(keys=sorted(set(map(_lock, keys)))))}
        free = [key for key in keys if _lock(key) not in contended] if contended else keys
        self.locked = {key.owner for key in free if key.kind != "queue"}
        left, waits = yield from self.left_of(free)
        waits += [_CONTENDED_WAIT] if contended else []
        return dict.fromkeys(keys, 0) | left, waits

    def left_of(
        self, keys: Collection[Allowance]
    ) -> Operation[tuple[dict[Allowance, int], list[float]]]:
        """The same with no lock, so it may have changed by the time that it is known."""
        used: Counter[Allowance] = Counter()
        waits: list[float] = []
        if jobs := {key.owner for key in keys if key.kind in _OF_RUNNING_JOBS}:
            names = [name for name, job in self._served.items() if job.name in jobs]
            for name, instance, mutex, count in (yield sql.running_by_name(names=names)):
                used.update(dict.fromkeys(self._of_job(name, instance, mutex), count))
        if queues := [key.owner for key in keys if key.kind == "queue"]:
            for queue, count in (yield sql.running_by_queue(queues=queues)):
                used[Allowance("queue", queue)] = count
        if rated := [key.owner for key in keys if key.kind == "rate"]:
            rates = [(name, rate) for name in rated if (rate := self._served[name].policy.rate)]
            periods = [(name, micros(rate.period)) for name, rate in rates]
            for name, count, wait in (yield sql.recent_starts(periods=periods)):
                used[Allowance("rate", name)] = count
                waits.append(wait / 1e6)
        left = {}
        groups = defaultdict(set)
        for key in keys:
            if key.kind in _OF_GROUPS:
                groups[key.owner].add(key.part)
            elif key != OWN_SHARE:
                left[key] = self._size(key) - used.get(key, 0)
        for name, each in groups.items():
            left |= yield from group_allowances(self._served[name], each)
        return left, waits

    def locks(self, name: str, instance: str | None, mutex: str | None) -> tuple[Allowance, ...]:
        """The instance and the mutex that such a job must have to itself."""
        return tuple(
            key for key in self._of_job(name, instance, mutex) if key.kind != "concurrency"
        )

    def taken(self, stored_name: str) -> Operation[set[Allowance]]:
        """Those of a job's instances and mutexes that running jobs have."""
        job = self._served[stored_name]
        rows = yield sql.running_by_name.alone(names=job.stored_names)
        return {
            key for name, instance, mutex, _ in rows for key in self.locks(name, instance, mutex)
        }

    def record_starts(
        self, jobs: Sequence[ClaimedJob], left: Mapping[Allowance, int], *, ahead: bool
    ) -> Operation[None]:
        """Count these jobs against their rates, of which so much was `left` before them.

        One that is claimed `ahead` starts late, and would have to be counted again. So while half
        of a rate stays unused, it is instead counted as if it started after its longest wait.
        """
        for stored_name in {job.name for job in jobs}:
            name, _, policy = served = self._served[stored_name]
            if policy.rate:
                yield sql.forget_starts(name=name, period=micros(policy.rate.period))
            if not (policy.rate or policy.group_rate):
                continue
            started = [job for job in jobs if job.name == stored_name]
            roomy = _groups_with_room(served, started, left) if ahead else set()
            by_wait = defaultdict(list)
            for job in started:
                by_wait[_LONGEST_WAIT if (job.group_key or "") in roomy else 0].append(job)
            for wait, alike in by_wait.items():
                counted = yield from _count_starts(served, alike, wait)
                for job in alike:
                    job.counted_start = counted

    def _of_job(self, stored_name: str, instance: str | None, mutex: str | None) -> list[Allowance]:
        name, _, policy = self._served[stored_name]
        keys: list[Allowance] = []
        if policy.concurrency:
            keys.append(Allowance("concurrency", name))
        if policy.exclusive:
            keys.append(Allowance("instance", name, instance or ""))
        if mutex is not None:
            keys.append(Allowance("mutex", name, mutex))
        return keys

    def _size(self, key: Allowance) -> int:
        if key.kind == "queue":
            return self._queues[key.owner]
        policy = self._served[key.owner].policy
        if key.kind == "rate" and policy.rate:
            return policy.rate.count
        return (key.kind == "concurrency" and policy.concurrency) or 1


def group_allowances(job: ServedJob, groups: Collection[str]) -> Operation[dict[Allowance, int]]:
    """What these groups have left of the job's limits for each group."""
    policy = job.policy
    left: dict[Allowance, int] = {}
    if size := policy.group_concurrency:
        named = {"groups": list(groups), "ungrouped": "" in groups}
        used = dict((yield sql.running_by_group(**named, names=job.stored_names)))
        left |= {Allowance("group_concurrency", job.name, g): size - used.get(g, 0) for g in groups}
    if rate := policy.group_rate:
        recent = {"groups": list(groups), "period": micros(rate.period)}
        used = dict((yield sql.recent_group_starts(**recent, name=job.name)))
        left |= {Allowance("group_rate", job.name, g): rate.count - used.get(g, 0) for g in groups}
    return left


def lock_jobs(names: Collection[str]) -> Operation[set[str]]:
    """Take the lock on these jobs' limits where nobody else has it, and return those names."""
    locks = {_lock(Allowance("concurrency", name)): name for name in names}
    return set(names) - {locks[key] for (key,) in (yield sql.contended(keys=sorted(locks)))}


def recount_starts(served: Mapping[str, ServedJob], jobs: Sequence[ClaimedJob]) -> Operation[None]:
    """Count these jobs against their rates from now, and no longer from their claims."""
    by_claim = defaultdict(list)
    for job in jobs:
        if job.counted_start:
            by_claim[job.name, job.counted_start].append(job)
    for (stored_name, (_, expires_at, group_expires_at)), late in by_claim.items():
        name = served[stored_name].name
        if expires_at:
            yield sql.uncount_starts(name=name, expires_at=expires_at, starts=len(late))
        groups = _by_group(late) if group_expires_at else []
        for starts in {count for _, count in groups}:
            alike = [group for group, count in groups if count == starts]
            yield sql.uncount_group_starts(
                name=name, expires_at=group_expires_at, groups=alike, starts=starts
            )
        yield from _count_starts(served[stored_name], late)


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


def _count_starts(
    served: ServedJob, jobs: Sequence[ClaimedJob], wait: float = 0
) -> Operation[CountedStart]:
    name, _, policy = served
    at, now = monotonic() + wait, (yield from common.now()) + micros(wait)
    if expires_at := _counts_until(now, policy.rate):
        yield sql.record_starts(name=name, expires_at=expires_at, starts=len(jobs))
    if group_expires_at := _counts_until(now, policy.group_rate):
        groups = _by_group(jobs)
        yield sql.record_group_starts(name=name, expires_at=group_expires_at, groups=groups)
    return CountedStart(at, expires_at, group_expires_at)


def _counts_until(now: int, rate: Rate | None) -> int | None:
    if rate is None:
        return None
    period = micros(rate.period)
    step = max(period // _RATE_STEPS, 1)
    # Rounding up to a step bounds the rows that a rate needs, and never lets it be exceeded.
    return (now + period + step - 1) // step * step


def _lock(key: Allowance) -> str:
    return f"queue {key.owner}" if key.kind == "queue" else f"job {key.owner}"
