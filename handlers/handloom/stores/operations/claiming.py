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
from typing import TypeAlias

import msgspec

from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common, job_data
from handloom.stores.operations.common import Lane
from handloom.stores.operations.limits import Limits
from handloom.stores.operations.sharing import Strand, Turns, share
from handloom.stores.records import ClaimedJob, ServedJob, State

sql = Queries("claiming")

_ROUNDS = 4
"""Of survey and take in one claim. Strands that ran out leave their places to the next round."""
_PROMOTED_AT_ONCE = 2000
"""Per lane and round: more than a claim takes, and few enough to keep the transaction short."""
_SHALLOW = 4
"""A strand's jobs are counted this far, so that many small strands are served in one round."""
_BLOCKED_WAIT = 0.1
"""Seconds until another look at work that is held back, since nobody announces its release."""
_TOP = (2**63 - 1, "\U0010ffff")

# Not strict, because SQLite has no booleans.
_decode_jobs = msgspec.json.Decoder(list[ClaimedJob], strict=False).decode
_Found: TypeAlias = tuple[int, str, str | None, str | None, tuple[int, int]]
"""A strand's priority, key, instance and mutex, with its oldest due time and its depth."""
_decode_strands = msgspec.json.Decoder(list[_Found]).decode


class Claimer:
    """Claims for one worker."""

    def __init__(
        self, worker: str, served: Mapping[str, ServedJob], queues: Sequence[str] | None
    ) -> None:
        self._worker = worker
        self._served = served
        self._queues = queues
        self._priorities = {j.policy.queue.name: j.policy.queue.priority for j in served.values()}
        self._limits = Limits(served)
        self._turns = Turns()

    def serves(self, lane: Lane) -> bool:
        job = self._served.get(lane.name)
        return (
            job is not None
            and (not self._queues or lane.queue in self._queues)
            and not (lane.lane.startswith("refused ") and f" {job.contract} " in lane.lane)
        )

    def survey(self, *states: State) -> Operation[list[Lane]]:
        """The lanes in these states that this worker serves, after making due jobs pending."""
        lanes = list(filter(self.serves, (yield from common.survey(*states))))
        due = [lane for lane in lanes if lane.state == "scheduled" and lane.age >= 0]
        if not due:
            return lanes
        for lane in due:
            yield sql.promote(name=lane.name, queue=lane.queue, limit=_PROMOTED_AT_ONCE)
        return list(filter(self.serves, (yield from common.survey(*states))))

    def claim(
        self, token: int, slots: int, ahead: int
    ) -> Operation[tuple[list[ClaimedJob], float | None]]:
        """Return the jobs taken, and the seconds until another claim may find more."""
        jobs: list[ClaimedJob] = []
        held_back: set[tuple[object, ...]] = set()
        self._turns.alternate()
        for _ in range(_ROUNDS):
            places = slots + ahead - len(jobs)
            surveyed = yield from self.survey("pending", "scheduled")
            lanes = [lane for lane in surveyed if not lane.paused]
            waits = [max(-lane.age / 1e6, 0) for lane in lanes if lane.state == "scheduled"]
            found = yield from self._strands(lanes, places + len(held_back))
            strands = [strand for strand in found if strand[:5] not in held_back]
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
        for state, name, queue, lane, oldest, *_ in lanes:
            if state != "pending":
                continue
            rank = self._priorities.get(queue, 0)
            if not lane:
                limits = self._limits.of(name, queue)
                strands.append(Strand(name, queue, lane, 0, "", rank, oldest, None, limits))
                continue
            for priority, key, instance, mutex, (oldest, count) in (
                yield from self._walk(name, queue, lane, wanted)
            ):
                depth = count if count < _SHALLOW else None
                limits = self._limits.of(name, queue, instance, mutex)
                strands.append(
                    Strand(name, queue, lane, priority, key, rank, oldest, depth, limits)
                )
        return strands

    def _walk(self, name: str, queue: str, lane: str, wanted: int) -> Operation[list[_Found]]:
        """A ranked lane's first strands and, if it has more, those whose turn is next."""
        page = {"name": name, "queue": queue, "lane": lane, "depth": _SHALLOW}

        def below(priority: int, key: str) -> Operation[list[_Found]]:
            [(text,)] = yield sql.strands.alone(**page, limit=wanted, priority=priority, strand=key)
            return _decode_strands(text)

        found = yield from below(*_TOP)
        if len(found) < wanted:
            return found
        exclusive = self._served[name].policy.exclusive
        if exclusive or any(mutex is not None for _, _, _, mutex, _ in found):
            # Strands that wait for a running job must not hide all those behind them.
            wanted += yield from self._limits.occupied(name)
            found = yield from below(*_TOP)
        priority = min(found, default=_TOP)[0]
        if key := self._turns.resume_below(priority):
            found += yield from below(priority, key)
        return list({strand[:2]: strand for strand in found}.values())

    def _take(
        self, token: int, quotas: dict[Strand, int], held_back: set[tuple[object, ...]]
    ) -> Operation[list[ClaimedJob]]:
        """Take the shares, one statement for each size. Note the strands that gave nothing."""
        by_size: defaultdict[int, list[Strand]] = defaultdict(list)
        for strand, size in quotas.items():
            by_size[size].append(strand)
        jobs: list[ClaimedJob] = []
        claim = {"token": token, "worker": self._worker}
        for size, strands in by_size.items():
            shares = {
                "plain": [strand[:2] for strand in strands if not strand.lane],
                "ranked": [strand[:5] for strand in strands if strand.lane],
                "each": size,
            }
            # A database does it either in one statement or in two.
            taken = list(starmap(ClaimedJob, (yield sql.take.alone(**shares, **claim))))
            for batch, picks in (yield sql.pick(**shares, **claim)):
                taken = _read_batch(batch)
                yield sql.mark(picks=picks, **claim)
            jobs += taken
            if not taken:
                held_back.update(strand[:5] for strand in strands)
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
