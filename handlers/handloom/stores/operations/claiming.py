"""Choosing the jobs that a worker runs next, and taking them.

A claim surveys the lanes that have work, splits ranked lanes into strands, shares its places among
them and takes each share. No step reads a job that it cannot take, so its cost does not depend on
how many finished, future, paused or unknown jobs the table holds.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import starmap
from operator import attrgetter

import msgspec

from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common, job_data
from handloom.stores.operations.common import Lane
from handloom.stores.operations.cursors import Cursors
from handloom.stores.operations.limits import Limits
from handloom.stores.operations.sharing import Allowance, Strand, StrandId, Turns, share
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
    front: tuple[int, int]
    """When its oldest job fell due, and how many jobs it has, up to `_SHALLOW`."""


_decode_strands = msgspec.json.Decoder(list[_Found]).decode


class Claimer:
    """Claims for one worker."""

    def __init__(
        self,
        worker: str,
        served: Mapping[str, ServedJob],
        queues: Sequence[str] | None,
        in_one_statement: bool,
    ) -> None:
        self._in_one_statement = in_one_statement
        self._worker = worker
        self._served = served
        self._queues = queues
        self._priorities = {j.policy.queue.name: j.policy.queue.priority for j in served.values()}
        self._limits = Limits(served)
        self._turns = Turns()
        self._cursors = Cursors()
        self._searched: dict[tuple[str, str, str], tuple[int, str]] = {}
        """How far down each ranked lane the search for strands that can start has come."""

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

    def tend(self) -> Operation[bool]:
        """Make due jobs pending, also while nothing is claimed. Return whether more are due."""
        yield from self._cursors.count_dead_rows()
        _, waits = yield from self._promote(advance=True)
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
        self, token: int, slots: int, ahead: int
    ) -> Operation[tuple[list[ClaimedJob], float | None]]:
        """Return the jobs taken, and the seconds until another claim may find more."""
        jobs: list[ClaimedJob] = []
        held_back: set[StrandId] = set()
        self._turns.alternate()
        for turn in range(_ROUNDS):
            places = slots + ahead - len(jobs)
            pending, scheduled = yield from self._promote(advance=turn == 0)
            lanes = [lane for lane in pending if not lane.paused]
            waits = [wait for lane, wait in scheduled.items() if not lane.paused]
            found = yield from self._strands(lanes, places + len(held_back))
            strands = [strand for strand in found if strand.id not in held_back]
            allowances, refills = yield from self._limits.allowances(strands, slots - len(jobs))
            quotas = share(strands, places, allowances, self._turns)
            taken = yield from self._take(token, quotas, held_back)
            jobs += taken
            if len(taken) == places:
                waits = [0]
                break
            # Places that a strand could not fill are worth another round if another may want them.
            if len(taken) == sum(quotas.values()) or (taken and len(found) == 1):
                waits += [_BLOCKED_WAIT, *refills] if allowances or held_back else []
                break
        else:
            waits = [0 if jobs else _BLOCKED_WAIT]
        if jobs and jobs[-1].configured:
            yield from job_data.attach(jobs, self._served)
        jobs.sort(key=attrgetter("run_at", "id"))
        if len({(job.queue, job.priority) for job in jobs}) > 1:
            jobs.sort(key=lambda job: (-self._priorities.get(job.queue, 0), -job.priority))
        return jobs, min(waits, default=None)

    def _strands(self, lanes: list[Lane], wanted: int) -> Operation[list[Strand]]:
        strands: list[Strand] = []
        for each in lanes:
            name, queue, lane = each.name, each.queue, each.lane
            rank = self._priorities.get(queue, 0)
            if not lane:
                limits = self._limits.of(name, queue)
                strands.append(
                    Strand(name, queue, lane, 0, "", rank, each.oldest, None, limits, each.first_id)
                )
                continue
            for found in (yield from self._walk(each, wanted)):
                oldest, count = found.front
                depth = count if count < _SHALLOW else None
                limits = self._limits.of(name, queue, found.instance, found.mutex)
                strands.append(
                    Strand(
                        name, queue, lane, found.priority, found.key, rank, oldest, depth, limits
                    )
                )
        return strands

    def _walk(self, lane: Lane, wanted: int) -> Operation[list[_Found]]:
        """A ranked lane's first strands and, if it has more, those whose turn is next."""

        def below(priority: int, key: str, limit: int) -> Operation[list[_Found]]:
            page = {"priority": priority, "strand": key, "limit": limit, "depth": _SHALLOW}
            [(text,)] = yield sql.strands.alone(**lane._asdict(), **page)
            return _decode_strands(text)

        def startable() -> int:
            locks = [self._limits.locks(lane.name, each.instance, each.mutex) for each in found]
            return locks.count(()) + len(
                {each for each in locks if each and taken.isdisjoint(each)}
            )

        found = yield from below(_TOP_PRIORITY, _TOP_KEY, wanted)
        if len(found) < wanted:
            return found
        last, taken = found[-1], set[Allowance]()
        if any(self._limits.locks(lane.name, each.instance, each.mutex) for each in found):
            taken = yield from self._limits.taken(lane.name)
            if startable() < wanted:
                # Strands that wait for a running job must not hide those behind them. One instance
                # may have any number, so each claim searches on from where the last one stopped.
                place, limit = (
                    (lane.name, lane.queue, lane.lane),
                    wanted + len(taken) + _SEARCHED_AT_ONCE,
                )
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
        """Take the shares, one statement for each size. Note the strands that gave nothing."""
        by_size: defaultdict[int, list[Strand]] = defaultdict(list)
        for strand, size in quotas.items():
            by_size[size].append(strand)
        jobs: list[ClaimedJob] = []
        claim = {"token": token, "worker": self._worker}
        for size, strands in by_size.items():
            shares = {
                "plain": [(s.name, s.queue, s.oldest, s.first_id) for s in strands if not s.lane],
                "ranked": [(*s.id, s.oldest) for s in strands if s.lane],
                "each": size,
            }
            if self._in_one_statement:
                taken = list(starmap(ClaimedJob, (yield sql.take.alone(**shares, **claim))))
            else:
                [(batch, picks)] = yield sql.pick(**shares, **claim)
                taken = _read_batch(batch)
                yield sql.mark(picks=picks, **claim)
            jobs += taken
            if not taken:
                held_back.update(strand.id for strand in strands)
        if any(strand.limits for strand in quotas):
            yield from self._limits.record_starts(jobs)
        return jobs


def _read_batch(batch: bytes) -> list[ClaimedJob]:
    try:
        return _decode_jobs(batch)
    except (msgspec.DecodeError, UnicodeDecodeError):
        # SQLite keeps any bytes as text. No JSON holds a NUL, so only the damaged job will fail.
        text = batch.decode(errors="surrogateescape")
        return _decode_jobs(re.sub("[\udc80-\udcff]", r"\\u0000", text))
