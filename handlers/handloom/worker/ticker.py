"""The part of a worker that turns due triggers into jobs. Every worker does: none leads."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

from handloom._util.micros import micros
from handloom._util.text import inert
from handloom.dispatch.bindings import JobBinding
from handloom.jobs.triggers import declared
from handloom.jobs.triggers.definitions import marks_for
from handloom.jobs.triggers.firing import fire
from handloom.jobs.triggers.recovery import ClockRecovery
from handloom.jobs.wiring import Wiring
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, inserting, triggers
from handloom.stores.operations.triggers import StoredTrigger
from handloom.stores.records import NewJob
from handloom.worker import crowd

log = logging.getLogger("handloom")

Run: TypeAlias = Callable[[Callable[[], Operation[Any]]], Any]

_POLL = 1.0  # Seconds. Only a trigger added elsewhere, with its first tick sooner, can be late.
_CONTENDED = 0.02  # Seconds to leave another worker for the triggers that it has locked.
_BATCH = 500  # Triggers, and roughly jobs, to a transaction: it holds up claims while it lasts.
_RETRY_BROKEN = micros(10)  # Another worker may be able to read what this one cannot.


class Ticker:
    """Fires the triggers of the given jobs, and leaves all others alone. Its methods block."""

    def __init__(self, wiring: Wiring, bindings: Iterable[JobBinding]) -> None:
        self._wiring = wiring
        self._store = wiring.storage.store
        self._declaring = list(bindings)
        self._bindings = {name: job for job in self._declaring for name in job.names}
        self._watched_since = self._declared_at = self._horizon = 0
        self._due: list[str] = []
        """The jobs with ticks up to the horizon that have yet to be fired, in their turn."""
        self._recovery = ClockRecovery(self._store, self._bindings)

    def reconcile(self) -> None:
        """Store the schedules that the jobs declare. Call it once, before anything fires."""
        self._declaring = self._store.run_sync(declared.reconcile, self._declaring, True)
        self._watched_since = self._declared_at = self._store.read_sync(common.now)

    def fire_some(self, run: Run, size: int, peers: int) -> float | None:
        """Make jobs of due ticks, in one transaction that `run` runs.

        Return the seconds until it should be called again, or None if more is due already.
        """
        if not self._due:
            now, due_at = self._outlook()
            self._watched_since = min(self._watched_since, now)
            if self._recovery.step(now):
                now, due_at = self._outlook()
            if self._declaring and abs(now - self._declared_at) >= declared.REPEAT_AFTER:
                self._declared_at = now  # First, so that a failure keeps nothing from firing.
                self._declaring = run(partial(declared.reconcile, self._declaring, False))
                now, due_at = self._outlook()
            self._due, self._horizon = [job for job, at in due_at.items() if at <= now], now
        if self._due:
            # The turn moves on first, so that a failure is not met at once again.
            due, self._due = self._due, [*self._due[1:], self._due[0]]
            jobs, self._due = run(partial(self._fire_batch, due, self._horizon, min(size, _BATCH)))
            if observer := self._wiring.current_observer():
                observer.fired(jobs)
            if self._due:
                return None
            now, due_at = self._outlook()
        poll = crowd.time_to_next_turn(_POLL, peers)
        first = min(due_at.values(), default=now + micros(poll))
        return _CONTENDED if first <= self._horizon else min(poll, max(0, first - now) / micros(1))

    def _outlook(self) -> tuple[int, dict[str, int]]:
        now, due_at = self._store.read_sync(triggers.outlook)
        return now, {job: at for job, at in due_at.items() if job in self._bindings}

    def _fire_batch(
        self, names: list[str], horizon: int, size: int
    ) -> Operation[tuple[list[NewJob], list[str]]]:
        """Fire one transaction's worth. Return it, and in their new turn the names with more."""
        now = yield from common.now()
        waiting = list(names)
        fired: list[StoredTrigger] = []
        jobs: list[NewJob] = []
        while waiting and max(len(fired), len(jobs)) < size:
            name = waiting.pop(0)
            taken = yield from triggers.take_due(name, horizon, size)
            for trigger, unfinished_job in taken:
                jobs += self._fire(trigger, unfinished_job, max(now, horizon))
                fired.append(trigger)
                if max(len(fired), len(jobs)) >= size:
                    waiting.append(name)
                    break
        if jobs:
            yield from inserting.insert(jobs)
        if fired:
            yield from triggers.advance(fired)
        return jobs, waiting

    def _fire(self, trigger: StoredTrigger, unfinished_job: str | None, now: int) -> list[NewJob]:
        binding = self._bindings[trigger.job]
        trigger.queue, trigger.max_attempts = binding.policy.queue.name, binding.policy.max_attempts
        if trigger.payload is None and trigger.context is None:
            trigger.contract = binding.contract  # Nothing was written under the stored one.
        try:
            return fire(trigger, marks_for(binding), unfinished_job, now, self._watched_since)
        except Exception as error:  # One broken trigger must hold up no other.
            problem = inert(f"{type(error).__name__}: {error}")
            if problem != trigger.error:
                log.error(
                    "The trigger %r of %s cannot fire: %s", trigger.name, trigger.job, problem
                )
            trigger.error, trigger.due_at = problem, now + _RETRY_BROKEN
            return []
