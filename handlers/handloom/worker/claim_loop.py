"""Carries jobs from the store to a worker's slots and their outcomes back, in batches.

It has a thread of its own, so a handler that blocks the event loop delays no other job's
settling and no trigger.
"""

import logging
import math
from collections import deque
from contextlib import AbstractContextManager, nullcontext, suppress
from time import monotonic
from typing import TypeVar

from handloom.stores.errors import StoreError, StoreUnavailableError
from handloom.stores.pieces import Chore
from handloom.stores.records import ClaimedJob, Retention, Settlement
from handloom.worker import crowd
from handloom.worker.outbox import Outbox, first_batch
from handloom.worker.prefetch import HORIZON, Prefetch
from handloom.worker.quarantine import SUSPECT_AFTER, Quarantine
from handloom.worker.run import WorkerRun
from handloom.worker.switching import prompt_switching
from handloom.worker.wakeups import Wakeups

T = TypeVar("T")

log = logging.getLogger("handloom.worker")

DRAIN_POLL = 0.05
"""How often a drain that has nothing to do asks whether other workers have finished."""

OUTAGE_POLL = 0.25


class ClaimLoop:
    def __init__(self, run: WorkerRun) -> None:
        self._run = run
        self._session, self._slots, self._settings = run.session, run.slots, run.settings
        self._chores = run.session.chores
        self._prefetch = Prefetch(self._slots.size)
        self._wakeups = Wakeups()
        self._quarantine = Quarantine(self._session, self._slots.size, self._settings.lease)
        self._held = 0
        """Claimed jobs whose outcome has not been collected from the slots."""
        self._outbox = Outbox()
        self._firing = Chore("fire triggers")
        self._stepped_at = monotonic()
        self._loop_is_live = True
        self._store_is_down = False
        self._claim_at = self._tick_at = self._maintain_at = self._claimed_at = 0.0

    @property
    def progressed_at(self) -> float:
        """When, on the monotonic clock, the loop last went round or was told to wait for a lock.

        That is at least once a second, unless it hangs or the store is away. Safe on any thread.
        """
        return max(self._stepped_at, self._session.busy_at)

    def count_unsettled(self) -> int:
        """Count the jobs that it holds or has an outcome for. Safe on any thread, and never low."""
        return self._held + len(self._outbox)

    def unsettled_ends(self) -> list[Settlement]:
        """Return the outcomes that the store may not have. Safe on any thread."""
        return [*self._slots.ended(), *self._outbox.unconfirmed()]

    def run_only(self, jobs: list[ClaimedJob]) -> None:
        """Start jobs that the worker holds already, and claim no others. Call it before `run`."""
        self._held += len(jobs)
        self._run.stop(math.inf)
        self._slots.loop.call_soon_threadsafe(self._slots.start_all, jobs)

    def notify(self) -> float:
        """Learn, on any thread, that work may be due. Return the seconds until that is heeded."""
        if not self._wakeups.heard:
            self._wakeups.heard = True
            self._run.notifier.notify()
        return self._wakeups.ignore_until - monotonic()

    def run(self) -> None:
        """Serve until the run is over and every job that it held is settled."""
        run = self._run
        run.ticker.reconcile()  # outside the retries, so that a wrong URL is an error
        while not self._slots.loop.is_closed():
            try:
                with self._switching():
                    pause = self._step()
                self._stepped_at = monotonic()
                if self._store_is_down and not run.stopping:  # which may not have asked it
                    self._store_is_down = False
                    log.warning("The store is back")
            except StoreUnavailableError as error:
                if not self._store_is_down:
                    self._store_is_down = True
                    log.warning("The store is unavailable, and will be tried again: %s", error)
                pause = OUTAGE_POLL
            except BaseException:
                self._abort()
                raise
            if run.stopping and not self._held and (not self._outbox or run.overdue):
                return
            with self._switching():
                run.notifier.wait(pause)

    def _switching(self) -> AbstractContextManager[None]:
        is_in_a_hurry = self._slots.waiting and not self._prefetch.until_turn()
        return prompt_switching() if is_in_a_hurry else nullcontext()

    def _abort(self) -> None:
        """Stop the running jobs, and settle what has ended so that leaving does not repeat it."""
        self._slots.waiting.clear()
        self._run.stop()
        while self._slots.running and not self._slots.loop.is_closed():
            self._run.notifier.wait(OUTAGE_POLL)
        self._collect()
        self._outbox.await_beside()
        with suppress(StoreError):
            while self._outbox.succeeded or self._outbox.settlements:
                self._exchange(0, 0)

    def _step(self) -> float:
        """Do what is due, and return the seconds until something else will be."""
        run, waiting = self._run, self._slots.waiting
        self._collect()
        if monotonic() >= self._outbox.retry_at:
            self._send_deferred()
        if run.stopping:
            self._hand_back([*_take_all(waiting), *self._quarantine.empty()])
            self._exchange(0, 0)
            return 0 if self._outbox.settlements else OUTAGE_POLL
        if waiting and monotonic() - self._claimed_at > self._prefetch.stranded_after:
            self._hand_back(_take_all(waiting))
            self._prefetch.reset()
            self._loop_is_live = False  # or a blocked loop would have them claimed straight back
            self._slots.loop.call_soon_threadsafe(self._note_loop_is_live)
        self._do_chores()
        if len(waiting) <= self._slots.low_water or monotonic() - self._claimed_at > HORIZON:
            self._exchange(*self._room())
        if suspects := self._quarantine.advance(self._held):
            self._deliver(suspects)
        if self._chores.needs_sweep and self._chores.sweep():
            self._claim_at = 0.0
        if run.draining and not self._held:
            if self._is_drained():
                run.stop()
            self._claim_at = min(self._claim_at, monotonic() + DRAIN_POLL)
        wake_at = min(self._tick_at, self._maintain_at, self._outbox.retry_at)
        if rest := self._prefetch.until_turn():
            wake_at = min(wake_at, monotonic() + rest)
        elif any(self._room()) and len(waiting) <= self._slots.low_water:
            wake_at = min(wake_at, self._next_claim_at())
        return min(wake_at - monotonic(), HORIZON if self._held else self._settings.poll)

    def _do_chores(self) -> None:
        settings = self._settings
        if monotonic() >= self._maintain_at:
            retention = Retention(settings.keep_succeeded, settings.keep_others)
            unfinished = self._chores.maintain(retention)
            pause = min(settings.poll, HORIZON) if unfinished else self._time_to_next_chores()
            self._maintain_at = monotonic() + pause
        if monotonic() >= self._tick_at:
            self._fire_triggers()

    def _time_to_next_chores(self) -> float:
        pause = crowd.time_to_next_turn(min(self._settings.poll, 1), self._chores.peers)
        return min(pause, self._chores.next_timeout_in)

    def _fire_triggers(self) -> bool:
        """Fire one transaction's worth, and return whether more are due."""

        def fire(size: int) -> bool:
            pause = self._run.ticker.fire_some(self._session.run_chore, size, self._chores.peers)
            self._tick_at = monotonic() + (pause or 0)
            return pause is None

        self._tick_at = monotonic() + OUTAGE_POLL
        return self._firing.do(fire)

    def _collect(self) -> None:
        slots = self._slots
        succeeded, settlements = _take_all(slots.succeeded), _take_all(slots.settlements)
        self._outbox.succeeded += succeeded
        self._outbox.settlements += settlements
        self._held -= (count := len(succeeded) + len(settlements))
        self._prefetch.note_finished(count, slots.busy_time, self._chores.peers)
        slots.low_water = self._prefetch.low_water

    def _hand_back(self, jobs: list[ClaimedJob]) -> None:
        self._outbox.settlements += [Settlement(job, "released") for job in jobs]
        self._held -= len(jobs)

    def _room(self) -> tuple[int, int]:
        """Return how many jobs to claim for free slots, and how many ahead of those."""
        is_able = self._loop_is_live and self._run.lease_is_safe and not self._quarantine.active
        if not is_able or self._prefetch.until_turn():
            return 0, 0
        free = self._slots.size - self._held
        if free < 0 and not self._prefetch.is_moving:
            return 0, 0  # Or a trickle of new jobs would keep those that wait from going back.
        return max(free, 0), max(self._prefetch.target + min(free, 0), 0)

    def _next_claim_at(self) -> float:
        return min(self._claim_at, self._wakeups.claim_at)

    def _exchange(self, slots: int, ahead: int) -> None:
        claim_is_due = slots + ahead and monotonic() >= self._next_claim_at()
        outbox = self._outbox
        outbox.await_beside()
        settlements = first_batch(outbox.settlements)
        if not (outbox.succeeded or settlements or claim_is_due):
            return
        # First, so that an announcement which comes during the exchange is not lost.
        self._wakeups.note_claiming()
        self._claim_at = (began := monotonic()) + self._settings.poll
        if slots + ahead and (recording := self._session.succeed_beside(outbox.succeeded)):
            outbox.note_sent_beside(recording)
        try:
            reply = self._session.exchange_sync(outbox.succeeded, settlements, slots, ahead)
        except StoreUnavailableError:
            self._claim_at = 0.0
            raise
        outbox.confirm(settlements, reply.deferred)
        if len(reply.jobs) <= slots:
            # Unless jobs are so quick that they are claimed ahead, the new ones wait for this.
            # Then one that crashes has no finished job run again.
            outbox.await_beside()
        if outbox.settlements:
            self._run.notifier.notify()
        self._held += len(reply.jobs)
        self._wakeups.note_claimed(len(reply.jobs), self._chores.workers)
        if reply.jobs:
            jobs = reply.jobs
            self._prefetch.note_claimed(
                jobs, slots + ahead, monotonic() - began, self._chores.peers
            )
            self._slots.low_water = self._prefetch.low_water
            if any([job.losses for job in jobs]):  # noqa: C419 - faster than a generator
                self._prefetch.reset()  # a worker may be about to die, so hold few
                self._set_aside([job for job in jobs if job.losses >= SUSPECT_AFTER])
                jobs = [job for job in jobs if job.losses < SUSPECT_AFTER]
                self._run.notifier.notify()
            self._deliver(jobs)
        if len(reply.jobs) < slots:
            self._prefetch.reset()
        if len(reply.jobs) == slots + ahead or reply.retry_in == 0:
            self._claim_at = 0.0
        elif reply.retry_in is not None:
            self._claim_at = min(self._claim_at, monotonic() + reply.retry_in)
        _log_lost(reply.lost)

    def _set_aside(self, suspects: list[ClaimedJob]) -> None:
        if suspects and self._run.host:
            # They stay under this worker's lease until another process has taken them over.
            self._run.host.isolate(suspects)
            self._held -= len(suspects)
        elif suspects:
            self._hand_back(self._quarantine.admit(suspects))

    def _send_deferred(self) -> None:
        settlements = first_batch(self._outbox.deferred)
        reply = self._session.exchange([], settlements, 0).result()
        self._outbox.confirm_retry(settlements, reply.deferred)
        _log_lost(reply.lost)

    def _deliver(self, jobs: list[ClaimedJob]) -> None:
        if self._run.stopping:  # since the claim was sent
            self._hand_back(jobs)
            return
        self._claimed_at = monotonic()
        self._slots.waiting.extend(jobs)
        self._slots.loop.call_soon_threadsafe(self._slots.fill)

    def _note_loop_is_live(self) -> None:
        self._loop_is_live = True
        self._run.notifier.notify()

    def _is_drained(self) -> bool:
        if self._fire_triggers() or self._chores.sweep() or self._outbox:
            self._claim_at = 0.0
            return False
        if not self._session.has_work().result():
            return True
        if self._run.storage.clock is None:
            return False
        # Under a manual clock, what a rate holds back now stays held back however long we wait.
        self._claim_at = 0.0
        self._exchange(*(room := self._room()))
        return any(room) and not self._held and self._claim_at > 0


def _log_lost(ids: list[str]) -> None:
    for job_id in ids:
        log.warning("The outcome of job %s was dropped: its lease had been lost", job_id)


def _take_all(items: deque[T]) -> list[T]:
    """Empty a deque that another thread also uses."""
    taken: list[T] = []
    with suppress(IndexError):
        while True:
            taken.append(items.popleft())
    return taken
