"""Concurrency, rate and exclusivity, held across all workers by counting under a lock."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from handloom._util.micros import micros
from handloom.declarations.policy import Queue
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import starts
from handloom.stores.operations.sharing import OWN_SHARE, Allowance, Strand
from handloom.stores.records import ServedJob

sql = Queries("limits")

_CONTENDED_WAIT = 0.01
"""Seconds to wait when another worker is claiming under a limit: about as long as that takes."""
_OF_RUNNING_JOBS = ("concurrency", "instance", "mutex")
_OF_GROUPS = ("group_concurrency", "group_rate")


class Limits:
    """The limits of the jobs that one worker serves, by stored name (aliases too)."""

    def __init__(self, served: Mapping[str, ServedJob], queues: Iterable[Queue]) -> None:
        self._served = served
        self._queues = {queue.name: queue.concurrency for queue in queues if queue.concurrency}
        self._most_ahead = {
            (kind, job.name): starts.most_ahead(rate)
            for job in served.values()
            for kind, rate in (("rate", job.policy.rate), ("group_rate", job.policy.group_rate))
            if rate and starts.most_ahead(rate) < rate.count
        }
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

    def for_one_claim(self, left: dict[Allowance, int], free: int) -> dict[Allowance, int]:
        """Of a rate with a long period, enough for the `free` slots or what may be taken ahead."""
        if not self._most_ahead:
            return left
        return {
            key: min(size, max(free, 1, self._most_ahead.get((key.kind, key.owner), size)))
            for key, size in left.items()
        }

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
        used = dict((yield sql.running_by_group(groups=list(groups), names=job.stored_names)))
        if "" in groups:
            used |= dict((yield sql.running_without_group(names=job.stored_names)))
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


def _lock(key: Allowance) -> str:
    return f"queue {key.owner}" if key.kind == "queue" else f"job {key.owner}"
