"""Choosing the jobs that a worker runs next, and taking them.

A claim surveys the lanes that have work, splits ranked lanes into strands, shares its places among
them and takes each share. No step reads a job that it cannot take, so its cost does not depend on
how many finished, future, paused or unknown jobs the table holds.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from io import BytesIO
from itertools import starmap
from operator import attrgetter
from time import monotonic

import msgspec

from handloom.declarations.names import is_marked, unmarked
from handloom.declarations.policy import Queue
from handloom.stores.engine.database import Database
from handloom.stores.engine.dialects import SEPARATOR
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common, job_data, published_limits, reminders
from handloom.stores.operations.common import Lane
from handloom.stores.operations.cursors import Cursors
from handloom.stores.operations.limits import Limits
from handloom.stores.operations.parking import Parking
from handloom.stores.operations.reminders import Reminder
from handloom.stores.operations.sharing import (
    OWN_SHARE,
    Allowance,
    Strand,
    StrandId,
    Turns,
    group_and_instance,
    own_share,
    share,
)
from handloom.stores.records import ClaimedJob, ServedJob

sql = Queries("claiming")

_ROUNDS = 4
"""The most times that one claim surveys and takes. A further round fills places left empty."""
_PROMOTED_AT_ONCE = 2000
"""Due jobs made pending per lane and round: more than a claim takes, yet a short transaction."""
_SHALLOW = 4
"""A strand's jobs are counted this far, so that many small strands are served in one round."""
_SEARCHED_AT_ONCE = 200
"""Further strands that a claim looks at when the first ones wait for running jobs."""
_FEW = 16
"""So many strands are always read of a job that can be parked, so that fewer never need to be."""
_RECHECK_EVERY = 10
"""Seconds between looks at some of the parked strands, for room that nobody left a reminder of."""
_BLOCKED_WAIT = 0.1
"""Seconds until another look at work that is held back, since nobody announces its release."""
_TOP_PRIORITY, _TOP_KEY = 2**63 - 1, "\U0010ffff"

# Not strict, because SQLite has no booleans.
_decode_jobs = msgspec.json.Decoder(list[ClaimedJob], strict=False).decode


class _Found(msgspec.Struct, array_like=True, gc=False):
    """A strand, as the query `strands` gives it."""

    priority: int
    key: str
    instance: str | None
    mutex: str | None
    front: tuple[int, int] | None
    """When its oldest job fell due, and how many jobs it has, if a depth to count to was given."""


_decode_strands = msgspec.json.Decoder(list[_Found]).decode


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
        self._searched: dict[tuple[str, str, str], tuple[int, str]] = {}
        """How far down each lane the search for strands that can start has come."""
        self._wide: set[tuple[str, str, str]] = set()
        """The lanes that lately had more strands than a claim of many jobs could serve."""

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
        """Make due jobs pending, also while nothing is claimed. Return whether more are due."""
        yield from self._cursors.count_dead_rows()
        pending, waits = yield from self._promote(advance=True)
        if monotonic() > self._rechecked_at + _RECHECK_EVERY:
            self._rechecked_at = monotonic()
            yield from published_limits.publish(self._served)
            yield from self._parking.forget_needless_reminders()
            for lane in filter(self._parking.is_parked, pending):
                yield from self._recheck(lane)
        return 0 in waits.values()

    def _recheck(self, lane: Lane) -> Operation[None]:
        """Older code leaves no reminder when it cancels a job that others are parked behind."""
        start = self._searched.pop(lane[1:4], (_TOP_PRIORITY, _TOP_KEY))
        found = yield from _strands_below(lane, *start, _SEARCHED_AT_ONCE, depth=0)
        if len(found) == _SEARCHED_AT_ONCE:
            self._searched[lane[1:4]] = found[-1].priority, found[-1].key
        name = unmarked(lane.name)
        yield from reminders.add({Reminder(name, *group_and_instance(e.key)) for e in found})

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
        self, token: int, slots: int, ahead: int, workers: int
    ) -> Operation[tuple[list[ClaimedJob], float | None]]:
        """Return the jobs taken, and the seconds until another claim may find more."""
        jobs: list[ClaimedJob] = []
        held_back: set[StrandId] = set()
        reminder_waits: list[float] = []
        further = 0
        self._turns.alternate()
        for turn in range(_ROUNDS):
            pending, scheduled = yield from self._promote(advance=turn == 0)
            if turn == 0 and self._parking.names:
                came_back, reminder_waits = yield from self._parking.bring_back(slots + ahead)
                if came_back:
                    pending, scheduled = yield from self._promote(advance=False)
            unpaused = [lane for lane in pending if not lane.paused]
            lanes = [lane for lane in unpaused if not self._parking.is_parked(lane)]
            waits = [wait for lane, wait in scheduled.items() if not lane.paused]
            waits += [_BLOCKED_WAIT, *reminder_waits] if len(lanes) < len(unpaused) else []
            free = max(slots - len(jobs), 0)
            at_once = any(self._limits.must_start_at_once(lane.name) for lane in lanes)
            places = free if at_once else slots + ahead - len(jobs)
            if not places:
                waits = [_BLOCKED_WAIT]
                break
            found, crowded = yield from self._strands(lanes, places + len(held_back), further)
            strands = [strand for strand in found if strand.id not in held_back]
            allowances, refills = yield from self._limits.allowances(strands)
            lineup = yield from self._parking.line_up(strands, self._limits.locked)
            ours = own_share(lineup.startable, places, allowances, workers) if places > free else 0
            left = allowances | {OWN_SHARE: max(free, ours)}
            quotas = share(lineup.startable, places, left, self._turns)
            taken = yield from self._take(token, quotas, held_back)
            if allowances:
                # A manual clock does not move while a job waits for a slot.
                may_wait = len(taken) > free and not self._has_manual_clock
                yield from self._limits.record_starts(taken, allowances, ahead=may_wait)
            jobs += taken
            parked = False
            if crowded or lineup.behind_waiting:
                # While another worker has a job's lock, its allowances only look used up.
                locked = {place for place in crowded if self._holds_lock(place[0])}
                parked = yield from self._parking.park(lineup, allowances, taken, locked, free)
            if len(taken) == places:
                waits = [0]
                break
            if parked and len(jobs) < slots:
                further = _SEARCHED_AT_ONCE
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

    def _holds_lock(self, stored_name: str) -> bool:
        return self._served[stored_name].name in self._limits.locked

    def _strands(
        self, lanes: list[Lane], places: int, further: int
    ) -> Operation[tuple[list[Strand], set[tuple[str, str, str]]]]:
        """Also return the lanes where parking may bring more to light."""
        strands: list[Strand] = []
        crowded: set[tuple[str, str, str]] = set()
        for each in lanes:
            name, queue, lane = each.name, each.queue, each.lane
            rank = self._priorities.get(queue, 0)
            if not lane:
                limits = self._limits.of(name, queue)
                strands.append(
                    Strand(name, queue, lane, 0, "", rank, each.oldest, None, limits, each.first_id)
                )
                continue
            may_park = self._parking.may_park(name)
            page = max(places + further, _FEW) if may_park else places
            walked = yield from self._walk(each, page)
            if may_park and len(walked) >= page:
                crowded.add((name, queue, lane))
            for found in walked:
                oldest, count = found.front or (each.oldest, 1)
                depth = count if count < _SHALLOW else None
                group = found.key.partition(SEPARATOR)[0]
                limits = self._limits.of(name, queue, found.instance, found.mutex, group)
                strands.append(
                    Strand(
                        name, queue, lane, found.priority, found.key, rank, oldest, depth, limits
                    )
                )
        return strands, crowded

    def _walk(self, lane: Lane, wanted: int) -> Operation[list[_Found]]:
        """A ranked lane's first strands and, if it has more, those whose turn is next."""
        policy = self._served[lane.name].policy
        # There is no use in counting more of a strand's jobs than may run at once.
        at_once = 1 if policy.exclusive else policy.group_concurrency or _SHALLOW
        # In a line, the order says which job is next, so nothing need be known of the others.
        depth = 0 if self._parking.keeps_order(lane.name) else min(at_once, _SHALLOW)
        below = partial(_strands_below, lane, depth=depth)

        def startable() -> int:
            locks = [self._limits.locks(lane.name, each.instance, each.mutex) for each in found]
            return locks.count(()) + len(
                {each for each in locks if each and taken.isdisjoint(each)}
            )

        def needs_search() -> bool:
            if self._parking.keeps_order(lane.name):
                return False  # In a line, parking does what the search does.
            return policy.exclusive or any(each.mutex for each in found)

        place = lane.name, lane.queue, lane.lane
        if place in self._wide:
            # If the next turns at the top priority are enough, the first strands need not be read.
            found = yield from below(_TOP_PRIORITY, _TOP_KEY, 1)
            if found and not needs_search():
                top = found[0].priority
                found = yield from below(top, self._turns.resume_below(top) or _TOP_KEY, wanted)
                if len(found) == wanted and found[-1].priority == top and not needs_search():
                    return found
        found = yield from below(_TOP_PRIORITY, _TOP_KEY, wanted)
        if len(found) < wanted:
            self._wide.discard(place)
            return found
        if wanted > _FEW:
            self._wide.add(place)
        last, taken = found[-1], set[Allowance]()
        if needs_search():
            taken = yield from self._limits.taken(lane.name)
            if startable() < wanted:
                # Strands that wait for a running job must not hide those behind them. One instance
                # may have any number, so each claim searches on from where the last one stopped.
                limit = wanted + len(taken) + _SEARCHED_AT_ONCE
                start = self._searched.pop(place, (last.priority, last.key))
                found += (further := (yield from below(*start, limit)))
                if len(further) == limit and startable() < wanted:
                    self._searched[place] = further[-1].priority, further[-1].key
        if key := self._turns.resume_below(last.priority):
            found += yield from below(last.priority, key, wanted + len(taken))
        return list({(each.priority, each.key): each for each in found}.values())

    def _take(
        self, token: int, quotas: dict[Strand, int], held_back: set[StrandId]
    ) -> Operation[list[ClaimedJob]]:
        """Take the shares, and note the strands that gave nothing."""
        by_size: defaultdict[int, list[Strand]] = defaultdict(list)
        for strand, size in quotas.items():
            # SQLite cannot vary a subquery's LIMIT, so it needs a statement for each size.
            by_size[0 if self._in_one_statement else size].append(strand)
        jobs: list[ClaimedJob] = []
        claim = {"token": token, "worker": self._worker}
        for size, strands in by_size.items():
            whole = [strand for strand in strands if not strand.head]
            shares = {
                "plain": [
                    (s.name, s.queue, s.oldest, s.first_id, quotas[s]) for s in whole if not s.lane
                ],
                "ranked": [(*s.id, s.oldest, quotas[s]) for s in whole if s.lane],
                "heads": [strand.head for strand in strands if strand.head],
                "each": size,
            }
            if self._in_one_statement:
                taken = list(starmap(ClaimedJob, (yield sql.take.alone(**shares, **claim))))
            else:
                [(batch, picks)] = yield sql.pick(**shares, **claim)
                taken = _read_batch(batch)
                yield from _add_long_payloads(taken)
                yield sql.mark(picks=picks, **claim)
            jobs += taken
            gave = {(job.name, job.queue) for job in taken}
            held_back.update(each.id for each in strands if (each.name, each.queue) not in gave)
        return jobs


def _are_all_empty(
    strands: list[Strand], quotas: dict[Strand, int], taken: list[ClaimedJob]
) -> bool:
    """Whether no strand filled its share, where that is simple to tell."""
    if any(strand.lane for strand in strands):
        return bool(taken) and len(strands) == 1
    counts = Counter([(job.name, job.queue) for job in taken])
    return all(counts[each.name, each.queue] < quotas.get(each, 0) for each in strands)


def _strands_below(
    lane: Lane, priority: int, key: str, limit: int, *, depth: int
) -> Operation[list[_Found]]:
    page = {"priority": priority, "strand": key, "limit": limit, "depth": depth}
    [(text,)] = yield sql.strands.alone(**lane._asdict(), **page)
    return _decode_strands(text)


def _add_long_payloads(jobs: list[ClaimedJob]) -> Operation[None]:
    """Fetch the payloads that SQLite keeps in a table of their own."""
    if lacking := {job.id: job for job in jobs if job.payload is None}:
        [(sizes, joined)] = yield sql.long_payloads(ids=list(lacking))
        payloads = BytesIO(joined or b"")
        for id, size in msgspec.json.decode(sizes).items():
            # Only a damaged job will fail, since `\xff` cannot pass for JSON.
            lacking[id].payload = payloads.read(size).decode(errors="backslashreplace")


def _read_batch(batch: bytes) -> list[ClaimedJob]:
    try:
        return _decode_jobs(batch)
    except (msgspec.DecodeError, UnicodeDecodeError):
        # SQLite keeps any bytes as text. No JSON holds a NUL, so only the damaged job will fail.
        text = batch.decode(errors="surrogateescape")
        return _decode_jobs(re.sub("[\udc80-\udcff]", r"\\u0000", text))
