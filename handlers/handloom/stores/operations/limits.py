"""Concurrency, rate and exclusivity, held across all workers by counting under a lock."""

from collections import Counter
from collections.abc import Mapping, Sequence
from time import monotonic

from handloom._util.micros import micros
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common
from handloom.stores.operations.sharing import Allowance, Strand
from handloom.stores.records import ClaimedJob, CountedStart, ServedJob

sql = Queries("limits")

_CONTENDED_WAIT = 0.01
"""Seconds to wait when another worker is claiming under a limit: about as long as that takes."""
_RATE_STEPS = 100
"""Starts are counted in this many steps to a period, so a rate may fall 1% short."""
_FREE_SLOTS = Allowance("slots")


class Limits:
    """The limits of the jobs that one worker serves, by stored name (aliases too)."""

    def __init__(self, served: Mapping[str, ServedJob]) -> None:
        self._served = served
        queues = [job.policy.queue for job in served.values()]
        self._queues = {queue.name: queue.concurrency for queue in queues if queue.concurrency}

    def of(
        self, name: str, queue: str, instance: str | None = None, mutex: str | None = None
    ) -> tuple[Allowance, ...]:
        """The allowances that such a job draws on."""
        keys = self._of_job(name, instance, mutex)
        if self._served[name].policy.rate:
            keys.append(Allowance("rate", self._served[name].name))
        if queue in self._queues:
            keys.append(Allowance("queue", queue))
        # A limited job needs a free slot, or it would use up an allowance while it does not run.
        return (*keys, _FREE_SLOTS) if keys else ()

    def allowances(
        self, strands: Sequence[Strand], slots: int
    ) -> Operation[tuple[dict[Allowance, int], list[float]]]:
        """What is left of each allowance, and the seconds until some of those used up grow."""
        keys = {key for strand in strands for key in strand.limits} - {_FREE_SLOTS}
        if not keys:
            return {}, []
        contended = {key for (key,) in (yield sql.contended(keys=sorted(set(map(_lock, keys)))))}
        used: Counter[Allowance] = Counter()
        waits = [_CONTENDED_WAIT] if contended else []

        if jobs := {key.owner for key in keys if key.kind not in ("queue", "rate")}:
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
        left = {key: 0 if _lock(key) in contended else self._size(key) - used[key] for key in keys}
        return left | {_FREE_SLOTS: slots}, waits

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

    def record_starts(self, jobs: Sequence[ClaimedJob]) -> Operation[None]:
        for stored_name, starts in Counter([job.name for job in jobs]).items():
            name, _, policy = self._served[stored_name]
            if policy.rate:
                yield sql.forget_starts(name=name, period=micros(policy.rate.period))
                counted = yield from _count_starts(name, policy.rate.period, starts)
                for job in jobs:
                    if job.name == stored_name:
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
        sizes = {"concurrency": policy.concurrency, "rate": policy.rate and policy.rate.count}
        return sizes.get(key.kind) or 1


def recount_start(served: ServedJob, job: ClaimedJob) -> Operation[None]:
    if served.policy.rate and job.counted_start:
        yield sql.uncount_start(name=served.name, expires_at=job.counted_start.expires_at)
        yield from _count_starts(served.name, served.policy.rate.period, 1)


def _count_starts(name: str, seconds: float, starts: int) -> Operation[CountedStart]:
    at, period = monotonic(), micros(seconds)
    step = max(period // _RATE_STEPS, 1)
    # Rounding up to a step bounds the rows that a rate needs, and never lets it be exceeded.
    expires_at = ((yield from common.now()) + period + step - 1) // step * step
    yield sql.record_starts(name=name, expires_at=expires_at, starts=starts)
    return CountedStart(at, expires_at)


def _lock(key: Allowance) -> str:
    return f"queue {key.owner}" if key.kind == "queue" else f"job {key.owner}"
