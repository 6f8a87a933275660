"""Keeping jobs that wait for their turn, or for their group's limit, out of the way of claims.

Such a job stays pending, but is *parked* in a lane that claims do not read. It is brought back when
a reminder says that its instance or its group may have room. Both happen only under the lock on the
job's limits. Parking is no part of what holds a limit: a job that comes back early just waits.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from handloom._util.micros import micros
from handloom.declarations.names import is_marked
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common, limits, reminders
from handloom.stores.operations.common import AT_GROUP_LIMIT, IN_LINE, Lane
from handloom.stores.operations.lookback import Lookback
from handloom.stores.operations.reminders import Reminder
from handloom.stores.operations.sharing import Allowance, Strand, StrandId, group_and_instance
from handloom.stores.records import ClaimedJob, ServedJob, State

sql = Queries("parking")

_REMINDERS_AT_ONCE = 500
_MOVED_AT_ONCE = 2000
"""Jobs that one statement parks, and that one group gets back. It keeps a claim short."""
_LOCKED_WAIT = micros(0.1)
"""Until another try for a parked job that some transaction has locked."""


class Head(msgspec.Struct, array_like=True, order=True, gc=False):
    """The first job in an instance's line."""

    place: int
    id: str
    instance: str
    state: State
    name: str
    queue: str
    lane: str
    priority: int
    key: str

    @property
    def strand(self) -> StrandId:
        return self.name, self.queue, self.lane, self.priority, self.key


class Lineup(NamedTuple):
    """A claim's strands, by what the order of their instances allows."""

    startable: list[Strand]
    behind_running: list[Strand]
    behind_waiting: list[Strand]


_decode_heads = msgspec.json.Decoder(list[Head]).decode


def heads(names: Collection[str], instances: Collection[str]) -> Operation[dict[str, Head]]:
    """Return the first job of each of these instances that has one, under any of these names."""
    lines = [(name, each) for name in names if is_marked(name) for each in instances]
    [(text,)] = yield sql.heads(lines=lines)
    return {head.instance: head for head in sorted(_decode_heads(text), reverse=True)}


class Parking:
    """Parks and brings back the jobs that one worker serves."""

    def __init__(
        self, served: Mapping[str, ServedJob], survey: Callable[[], Operation[list[Lane]]]
    ) -> None:
        self._served = served
        self._survey = survey
        self.names = [name for name in served if not is_marked(name) and self.may_park(name)]
        """The names under which reminders are kept for the jobs that it may park."""
        # A job with no mark is from before the option was set, and has no place in a line.
        self._in_lines = {n: j.name for n, j in served.items() if j.policy.ordered and is_marked(n)}
        self._lookback = Lookback()

    def keeps_order(self, stored_name: str) -> bool:
        return stored_name in self._in_lines

    def may_park(self, name: str) -> bool:
        policy = self._served[name].policy
        return policy.ordered or policy.limits_groups

    def is_parked(self, lane: Lane) -> bool:
        """False also where a deploy has lifted the limit, so that claims then read the lane."""
        job = self._served.get(lane.name)
        return job is not None and (
            (lane.lane == IN_LINE and job.policy.ordered)
            or (lane.lane == AT_GROUP_LIMIT and job.policy.limits_groups)
        )

    def line_up(self, strands: Sequence[Strand], locked: Collection[str]) -> Operation[Lineup]:
        """Narrow each strand of an ordered job to the job whose turn it is, if it has that."""
        lineup = Lineup([], [], [])
        by_job = defaultdict(list)
        for strand in strands:
            if (name := self._in_lines.get(strand.name)) and name in locked:
                by_job[name].append((group_and_instance(strand.key)[1], strand))
            else:
                lineup.startable.append(strand)
        for name, own in by_job.items():
            first = yield from heads(self._served[name].stored_names, dict(own))
            for instance, strand in own:
                if (head := first.get(instance)) is None:
                    lineup.startable.append(strand)
                elif head.state == "running":
                    lineup.behind_running.append(strand)
                elif head.state == "pending" and head.strand == strand.id:
                    strand.depth, strand.head = 1, head.id
                    lineup.startable.append(strand)
                else:
                    lineup.behind_waiting.append(strand)
        return lineup

    def park(
        self,
        lineup: Lineup,
        left: Mapping[Allowance, int],
        taken: Sequence[ClaimedJob],
        crowded: Collection[tuple[str, str, str]],
        slots: int,
    ) -> Operation[bool]:
        """Park what is in the way of claims, and return whether there was any.

        `left` is what the allowances were before `taken`. `crowded` has the lanes with more strands
        than the claim read. Parking costs a job two writes, so one that only waits for a running
        job is left alone until it hides others from free `slots`.
        """
        starts = Counter([(self._served[job.name].name, job.group_key or "") for job in taken])
        rates = [key for key in left if key.kind == "group_rate"]
        no_starts = {key for key in rates if left[key] <= starts[key.owner, key.part]}
        no_room = {key for key, n in left.items() if n <= 0 and key.kind == "group_concurrency"}
        if not (no_starts or no_room or lineup.behind_running or lineup.behind_waiting):
            return False
        spent, full, free = [], [], Counter[tuple[str, str, str]]()
        for strand in lineup.startable:
            if strand.place not in crowded:
                continue
            if not no_starts.isdisjoint(strand.limits):
                spent.append(strand)
            elif not no_room.isdisjoint(strand.limits):
                full.append(strand)
            else:
                free[strand.place] += 1

        def hiding(strands: list[Strand]) -> list[Strand]:
            return [each for each in strands if each.place in crowded and free[each.place] < slots]

        in_line = yield from _jobs_of(lineup.behind_waiting + hiding(lineup.behind_running))
        at_limit = yield from _jobs_of(spent + hiding(full))
        moved = yield from _move(in_line, IN_LINE)
        return bool(moved | (yield from _move(at_limit, AT_GROUP_LIMIT)))

    def next_wait(self) -> Operation[float | None]:
        """Return the seconds until a reminder is due."""
        now, due_at = yield from self._earliest()
        return max(min(due_at.values()) - now, 0) / 1e6 if due_at else None

    def _earliest(self) -> Operation[tuple[int, dict[str, int]]]:
        if not self.names:
            return 0, {}
        now, due_at = yield from self._lookback.read(partial(reminders.earliest, self.names))
        self._lookback.reach(min([now, *due_at.values()]))
        return now, due_at

    def _lock(self, names: Collection[str]) -> Operation[tuple[set[str], list[Lane]]]:
        """Return those of the jobs whose lock was free, and the parked lanes."""
        locked = yield from limits.lock_jobs(names)
        # After the lock, since whoever had it may have parked the first job of a lane.
        return locked, list(filter(self.is_parked, (yield from self._survey())))

    def note_ends(self, jobs: Sequence[ClaimedJob]) -> Operation[None]:
        """Leave reminders of attempts that have ended, unless no job can be parked behind them."""
        if not (owners := reminders.awaited(jobs, self._served)):
            return
        locked, parked = yield from self._lock(set(owners.values()))
        for owner in set(owners.values()):
            ended = {
                Reminder(owner, job.group_key or "", job.instance or "")
                for job in jobs
                if owners.get(job.name) == owner
            }
            if owner in locked:  # Otherwise its holder may be parking jobs at this moment.
                lanes = [lane for lane in parked if self._served[lane.name].name == owner]
                ended = yield from _waited_for(ended, lanes)
            yield from reminders.add(ended)

    def bring_back(self, places: int) -> Operation[tuple[bool, list[float]]]:
        """Act on due reminders. Return whether a job came back, and the seconds to further ones."""
        now, due_at = yield from self._earliest()
        waits = [(at - now) / 1e6 for at in due_at.values() if at > now]
        due = {name: at for name, at in due_at.items() if at <= now}
        if not due:
            return False, waits
        locked, parked = yield from self._lock({self._served[name].name for name in due})
        # Each job that is claimed leaves up to two, which must not pile up.
        limit = _REMINDERS_AT_ONCE + 2 * places
        came_back = False
        for name, since in due.items():
            job = self._served[name]
            if job.name in locked:
                found = yield from reminders.take(name, since, limit)
                waits += [0] * (len(found) == limit)
                if lanes := [lane for lane in parked if self._served[lane.name] is job]:
                    came_back |= yield from _bring_back(job, lanes, set(found))
        if came_back:
            yield from common.wake()
        return came_back, waits

    def forget_needless_reminders(self) -> Operation[None]:
        """Whoever cancels a marked job leaves one, without knowing whether it can be parked."""
        if names := [n for n in self._served if not is_marked(n) and n not in self.names]:
            _, due_at = yield from reminders.earliest(names, 0)
            for name, since in due_at.items():
                yield from reminders.take(name, since, _MOVED_AT_ONCE)


def _waited_for(ended: set[Reminder], lanes: list[Lane]) -> Operation[set[Reminder]]:
    """Those that a job in these parked lanes may be waiting for."""
    if any(lane.lane == IN_LINE for lane in lanes):
        return ended
    groups = list({(lane.name, lane.queue, each.group) for lane in lanes for each in ended})
    rows = (yield sql.first_parked(groups=groups, each=1)) if groups else []
    waiting = {group for _, group in rows}
    return {each for each in ended if each.group in waiting}


def _bring_back(job: ServedJob, lanes: list[Lane], due: set[Reminder]) -> Operation[bool]:
    ids = []
    if any(lane.lane == IN_LINE for lane in lanes):
        first = yield from heads(job.stored_names, {each.instance for each in due})
        ids += [head.id for head in first.values() if head.lane == IN_LINE]
    if lanes := [lane for lane in lanes if lane.lane == AT_GROUP_LIMIT]:
        room = {each.group: _MOVED_AT_ONCE for each in due}
        for key, left in (yield from limits.group_allowances(job, room)).items():
            room[key.part] = min(room[key.part], left)
        # Each queue gets all the room, since some may be paused or have no worker.
        by_size: defaultdict[int, list[tuple[str, str, str]]] = defaultdict(list)
        for group, size in room.items():
            by_size[size] += [(lane.name, lane.queue, group) for lane in lanes]
        for size, groups in by_size.items():
            if size > 0:
                ids += [id for id, _ in (yield sql.first_parked(groups=groups, each=size))]
    moved = yield from _move(ids, None)
    if len(moved) < len(ids):
        yield from reminders.about_jobs(list(set(ids) - moved), _LOCKED_WAIT)
    return bool(moved)


def _jobs_of(strands: Sequence[Strand]) -> Operation[list[str]]:
    """Some of the jobs of these strands. Of one that has the head of a line, only that."""
    ids = [strand.head for strand in strands if strand.head]
    if whole := [strand for strand in strands if not strand.head]:
        plain = [(strand.name, strand.queue) for strand in whole if not strand.lane]
        ranked = [strand.id for strand in whole if strand.lane]
        rows = yield sql.in_strands(plain=plain, ranked=ranked, limit=_MOVED_AT_ONCE)
        ids += [id for (id,) in rows]
    return ids


def _move(ids: list[str], lane: str | None) -> Operation[set[str]]:
    """Move pending jobs to a parked lane, or back. Return those that were not locked."""
    if not ids:
        return set()
    mark = lane and lane.removeprefix("refused ")
    return {id for (id,) in (yield sql.set_lane(ids=ids, mark=mark, in_line=lane == IN_LINE))}
