"""Concurrency, rate and exclusivity, held across all workers by counting under a lock."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from handloom._util.micros import micros
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations.sharing import Strand
from handloom.stores.records import ClaimedJob, ServedJob

sql = Queries("limits")

_CONTENDED_WAIT = 0.01
"""Seconds: about as long as the other worker's claim takes."""
_RATE_STEPS = 100
"""Starts are counted in this many steps to a period, so a rate may fall 1% short."""
_FREE_SLOTS = ("slots", "")


class Limits:
    """The limits of the jobs that one worker serves, by stored name (aliases too)."""

    def __init__(self, served: Mapping[str, ServedJob]) -> None:
        self._served = served
        queues = [job.policy.queue for job in served.values()]
        self._queues = {queue.name: queue.concurrency for queue in queues if queue.concurrency}

    def of(
        self, name: str, queue: str, instance: str | None = None, mutex: str | None = None
    ) -> tuple[Hashable, ...]:
        """The allowances that such a job draws on, each as (kind, whose, ...)."""
        keys = self._of_job(name, instance, mutex)
        if self._served[name].policy.rate:
            keys.append(("rate", self._served[name].name))
        if queue in self._queues:
            keys.append(("queue", queue))
        # Claimed ahead of a free slot, it would use up an allowance while it does not run.
        return (*keys, _FREE_SLOTS) if keys else ()

    def allowances(
        self, strands: Sequence[Strand], slots: int
    ) -> Operation[tuple[dict[Hashable, int], list[float]]]:
        """What is left of each allowance, and the seconds until some of those used up grow."""
        keys: set[Any] = {key for strand in strands for key in strand.limits} - {_FREE_SLOTS}
        if not keys:
            return {}, []
        contended = {key for (key,) in (yield sql.contended(keys=sorted(set(map(_lock, keys)))))}
        used: Counter[Hashable] = Counter()
        waits = [_CONTENDED_WAIT] if contended else []

        if jobs := {key[1] for key in keys if key[0] not in ("queue", "rate")}:
            names = [name for name, job in self._served.items() if job.name in jobs]
            for name, instance, mutex, count in (yield sql.running_by_name(names=names)):
                used.update(dict.fromkeys(self._of_job(name, instance, mutex), count))
        if queues := [key[1] for key in keys if key[0] == "queue"]:
            for queue, count in (yield sql.running_by_queue(queues=queues)):
                used["queue", queue] = count
        if rated := [key[1] for key in keys if key[0] == "rate"]:
            for name, count, wait in (yield sql.recent_starts(names=rated)):
                used["rate", name] = count
                waits.append(wait / 1e6)
        left = {key: 0 if _lock(key) in contended else self._size(key) - used[key] for key in keys}
        return left | {_FREE_SLOTS: slots}, waits

    def occupied(self, stored_name: str) -> Operation[int]:
        """How many of a job's instances and mutexes are taken."""
        job = self._served[stored_name]
        names = [job.name, *job.policy.aliases]
        [(count,)] = yield sql.occupied.alone(names=names, exclusive=job.policy.exclusive)
        return int(count)

    def record_starts(self, jobs: Sequence[ClaimedJob]) -> Operation[None]:
        for stored_name, starts in Counter([job.name for job in jobs]).items():
            name, _, policy = self._served[stored_name]
            if policy.rate:
                period = micros(policy.rate.period)
                step = max(period // _RATE_STEPS, 1)
                yield sql.forget_starts(name=name)
                yield sql.record_starts(name=name, period=period, step=step, starts=starts)

    def _of_job(self, stored_name: str, instance: str | None, mutex: str | None) -> list[Hashable]:
        name, _, policy = self._served[stored_name]
        keys: list[Hashable] = []
        if policy.concurrency:
            keys.append(("concurrency", name))
        if policy.exclusive:
            keys.append(("instance", name, instance or ""))
        if mutex is not None:
            keys.append(("mutex", name, mutex))
        return keys

    def _size(self, key: tuple[str, ...]) -> int:
        kind, whose, *_ = key
        if kind == "queue":
            return self._queues[whose]
        policy = self._served[whose].policy
        sizes = {"concurrency": policy.concurrency, "rate": policy.rate and policy.rate.count}
        return sizes.get(kind) or 1


def _lock(key: tuple[str, ...]) -> str:
    return f"queue {key[1]}" if key[0] == "queue" else f"job {key[1]}"
