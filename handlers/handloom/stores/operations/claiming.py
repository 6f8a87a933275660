"""Choosing the jobs that a worker runs next, and taking them.

A claim surveys the lanes that have work, splits ranked lanes into strands, shares its places among
them and takes each share. No step reads a job that it cannot take, so its cost does not depend on
how many finished, future, paused or unknown jobs the table holds.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from math import ceil, inf
from operator import attrgetter
from time import monotonic

from handloom.declarations.names import is_marked
from handloom.declarations.policy import Queue
from handloom.stores.engine.database import Database
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common, job_data, published_limits, starts
from handloom.stores.operations.common import Lane
from handloom.stores.operations.cursors import Cursors
from handloom.stores.operations.limits import Limits
from handloom.stores.operations.parking import Parking
from handloom.stores.operations.sharing import (
    OWN_SHARE,
    Allowance,
    Strand,
    StrandId,
    Turns,
    share,
)
from handloom.stores.operations.strands import StrandFinder
from handloom.stores.operations.taking import take
from handloom.stores.records import ClaimedJob, ServedJob

sql = Queries("claiming")

_ROUNDS = 4
"""The most times that one claim surveys and takes. A further round fills places left empty."""
_PROMOTED_AT_ONCE = 2000
"""Due jobs made pending per lane and round: more than a claim takes, yet a short transaction."""
_RECHECK_EVERY = 10
"""Seconds between looks at some of the parked strands, for room that nobody left a reminder of."""
_BLOCKED_WAIT = 0.1
"""Seconds until another look at work that is held back, since nobody announces its release."""


class Claimer:
    """Claims for one worker."""

    def __init__(
        self,
        worker: str,
        served: Mapping[str, ServedJob],
        queues: Sequence[str] | None,
        declared: Mapping[str, Queue],
        database: Database,
    ) -> None:
        self._in_one_statement = database.claims_in_one_statement
        self._has_manual_clock = database.dialect.clock is not None
        self._worker = worker
        self._served = served
        self._queues = queues
        self._priorities = {name: queue.priority for name, queue in declared.items()}
        self._limits = Limits(served, declared.values())
        self._rechecked_at = -float("inf")
        self.may_have_expired = False
        """Whether the last claim could not take a job, which may be because it has expired."""
        self._turns = Turns()
        self._cursors = Cursors()
        self._parking = Parking(served, partial(self._cursors.survey, advance=False))
        self._strands = StrandFinder(
            served, self._priorities, self._limits, self._parking, self._turns
        )

    def serves(self, lane: Lane) -> bool:
        job = self._served.get(lane.name)
        return (
            job is not None
            and (not self._queues or lane.queue in self._queues)
            and job.contract not in common.refused_by(lane.lane)
        )

    def lanes(self, *, advance: bool = True) -> Operation[list[Lane]]:
        """The pending and scheduled lanes that this worker serves. See `Cursors.survey`."""
        return list(filter(self.serves, (yield from self._cursors.survey(advance=advance))))

    def has_work_in(self, lanes: list[Lane]) -> bool:
        """Whether any has pending jobs for this worker, other than those parked in a line."""
        return any(
            lane.state == "pending"
            and not lane.paused
            and not (lane.lane == common.IN_LINE and self._parking.is_parked(lane))
            for lane in filter(self.serves, lanes)
        )

    def note_ends(self, jobs: Sequence[ClaimedJob]) -> Operation[None]:
        return self._parking.note_ends(jobs)

    def is_indifferent_to(self, jobs: Sequence[ClaimedJob]) -> bool:
        """Whether a claim finds the same jobs before and after these have succeeded."""
        return not [
            job for job in jobs if job.linked or job.trigger_name or job.losses
        ] and not any(
            self._limits.counts_running(name, queue)
            for name, queue in {(job.name, job.queue) for job in jobs}
        )

    def has_due_reminders(self) -> Operation[bool]:
        return (yield from self._parking.next_wait()) == 0

    def tend(self) -> Operation[bool]:
        """Do what claims need, also while there are none. Return whether more jobs are due.

        That makes due jobs pending. Now and then it publishes limits, and rechecks parked jobs.
        """
        yield from self._cursors.count_dead_rows()
        pending, waits = yield from self._promote(advance=True)
        if monotonic() > self._rechecked_at + _RECHECK_EVERY:
            self._rechecked_at = monotonic()
            yield from published_limits.publish(self._served)
            yield from self._parking.forget_needless_reminders()
            for lane in filter(self._parking.is_parked, pending):
                yield from self._strands.recheck(lane)
        return 0 in waits.values()

    def _promote(self, *, advance: bool) -> Operation[tuple[list[Lane], dict[Lane, float]]]:
        """Make due jobs pending. Return the pending lanes, and when to look at each other again."""
        lanes = yield from self.lanes(advance=advance)
        due = [lane for lane in lanes if lane.state == "scheduled" and lane.age >= 0]
        for lane in due:
            yield sql.promote(**lane._asdict(), limit=_PROMOTED_AT_ONCE)
        if due:
            lanes = yield from self.lanes(advance=False)
        # A job that is still the first of its lane is locked, and may stay so for long.
        locked = {lane.first_id for lane in due}
        waits = {
            lane: _BLOCKED_WAIT if lane.first_id in locked else max(-lane.age / 1e6, 0)
            for lane in lanes
            if lane.state == "scheduled"
        }
        return [lane for lane in lanes if lane.state == "pending"], waits

    def claim(
        self, token: int, slots: int, ahead: int, peers: int
    ) -> Operation[tuple[list[ClaimedJob], float | None]]:
        """Return the jobs taken, and the seconds until another claim may find more."""
        jobs: list[ClaimedJob] = []
        held_back: set[StrandId] = set()
        reminder_waits: list[float] = []
        further = False
        self._turns.alternate()
        for turn in range(_ROUNDS):
            places, free = slots + ahead - len(jobs), max(slots - len(jobs), 0)
            pending, scheduled = yield from self._promote(advance=turn == 0)
            if turn == 0 and self._parking.names:
                came_back, reminder_waits = yield from self._parking.bring_back(places)
                if came_back:
                    pending, scheduled = yield from self._promote(advance=False)
            unpaused = [lane for lane in pending if not lane.paused]
            lanes = [lane for lane in unpaused if not self._parking.is_parked(lane)]
            waits = [wait for lane, wait in scheduled.items() if not lane.paused]
            waits += [_BLOCKED_WAIT, *reminder_waits] if len(lanes) < len(unpaused) else []
            wanted = free + len(held_back)
            found, crowded = yield from self._strands.find(
                lanes, wanted, places - free, further=further
            )
            strands = [strand for strand in found if strand.id not in held_back]
            allowances, refills = yield from self._limits.allowances(strands)
            lineup = yield from self._parking.line_up(strands, self._limits.locked)
            usable = self._limits.for_one_claim(allowances, free)
            places, ours = self._room(lineup.startable, usable, places, free, peers)
            quotas = share(lineup.startable, places, usable | {OWN_SHARE: ours}, self._turns)
            taken = yield from self._take(token, quotas, held_back)
            if allowances:
                yield from self._count_starts(taken, allowances, ahead=len(taken) > free)
            jobs += taken
            # To look past a few running lines costs less than to park them and bring them back.
            looks_past = bool(crowded and lineup.behind_running and not further)
            if looks_past:
                lineup.behind_running.clear()
            parked = False
            if crowded or lineup.behind_waiting:
                # While another worker has a job's lock, its allowances only look used up.
                locked = {p for p in crowded if self._served[p[0]].name in self._limits.locked}
                parked = yield from self._parking.park(lineup, allowances, taken, locked, free)
            if len(taken) == places:
                waits = [0 if places else _BLOCKED_WAIT]
                break
            if (parked or looks_past) and len(jobs) < slots:
                further = True
                continue
            # Places that a strand could not fill are worth another round if another may want them.
            if len(taken) == sum(quotas.values()) or _are_all_empty(found, quotas, taken):
                waits += (
                    [_BLOCKED_WAIT, *refills, *reminder_waits] if allowances or held_back else []
                )
                break
        else:
            waits = [0 if jobs or parked else _BLOCKED_WAIT]
        self.may_have_expired = any(is_marked(name) for name, *_ in held_back)
        if jobs and jobs[-1].configured:
            yield from job_data.attach(jobs, self._served)
        jobs.sort(key=attrgetter("run_at", "id"))
        if len({(job.queue, job.priority) for job in jobs}) > 1:
            jobs.sort(key=lambda job: (-self._priorities.get(job.queue, 0), -job.priority))
        return jobs, min(waits, default=None)

    def _room(
        self,
        strands: list[Strand],
        allowances: dict[Allowance, int],
        places: int,
        free: int,
        peers: int,
    ) -> tuple[int, int]:
        """Return how many of the places to fill, and how many of those with jobs that have limits.

        Such a job uses up its allowance while it waits for a slot, so peers are left their part.
        """
        names = {strand.name for strand in strands if strand.limits}
        prompt = {name for name in names if not starts.may_wait(self._served[name].policy)}
        if places == free or not (prompt or (names and peers > 1)):
            return places, places
        trial = share(strands, places, allowances | {OWN_SHARE: places}, self._turns.copy())
        if any(strand.name in prompt for strand in trial):
            return free, free  # Or quick jobs could keep every slot from coming free for it.
        limited = sum([size for strand, size in trial.items() if strand.limits])
        return places, max(free, ceil(limited / peers))

    def _count_starts(
        self, jobs: list[ClaimedJob], allowances: dict[Allowance, int], *, ahead: bool
    ) -> Operation[None]:
        # A manual clock does not move while a job is on its way to a slot, so no start is late.
        wait = 0 if self._has_manual_clock else starts.USUAL_WAIT if ahead else starts.LEAST_WAIT
        yield from starts.record(self._served, jobs, allowances, wait)
        if self._has_manual_clock:
            for job in jobs:
                job.counted_start = job.counted_start and job.counted_start._replace(at=inf)

    def _take(
        self, token: int, quotas: dict[Strand, int], held_back: set[StrandId]
    ) -> Operation[list[ClaimedJob]]:
        """Take the shares, and note the strands that gave nothing."""
        jobs = yield from take(quotas, self._worker, token, in_one_statement=self._in_one_statement)
        gave = {(job.name, job.queue) for job in jobs}
        held_back.update(each.id for each in quotas if (each.name, each.queue) not in gave)
        return jobs


def _are_all_empty(
    strands: list[Strand], quotas: dict[Strand, int], taken: list[ClaimedJob]
) -> bool:
    """Whether no strand filled its share, where that is simple to tell."""
    if any(strand.lane for strand in strands):
        return bool(taken) and len(strands) == 1
    counts = Counter([(job.name, job.queue) for job in taken])
    return all(counts[each.name, each.queue] < quotas.get(each, 0) for each in strands)
