"""Stored triggers. What a tick means is decided in `handloom.jobs.triggers`."""

from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from handloom._util.micros import from_datetime, to_datetime
from handloom.declarations.policy import Misfire, Overlap
from handloom.schedules.schedule import ScheduleError
from handloom.schedules.timetable import Timetable
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common

sql = Queries("triggers")


class StoredTrigger(Struct, gc=False):
    """A row of `handloom_triggers`, whose migration says what each column means."""

    job: str
    name: str
    timetable: str
    after_completion: bool
    misfire: Misfire
    overlap: Overlap
    queue: str
    max_attempts: int
    contract: str
    priority: int = 0
    group_key: str | None = None
    instance: str | None = None
    context: str | None = None
    data: str | None = None
    payload: str | None = None
    added_at: int = 0
    paused: bool = False
    next_at: int | None = None
    due_at: int | None = None
    last_at: int | None = None
    last_job_id: str | None = None
    error: str | None = None

    def __post_init__(self) -> None:
        # SQLite returns its booleans as numbers.
        self.paused, self.after_completion = bool(self.paused), bool(self.after_completion)

    def read_timetable(self) -> Timetable:
        return Timetable.loads(self.timetable, to_datetime(self.added_at))

    def move_to(self, next_at: int | None) -> None:
        self.next_at = next_at
        self.due_at = None if self.paused else next_at

    def move_past(self, moment: int) -> None:
        """Make the first tick after `moment` the next."""
        try:
            tick = self.read_timetable().next_after(to_datetime(moment))
        except ScheduleError:
            # Due at once, so that a worker either can read the schedule or reports it as broken.
            self.move_to(moment)
        else:
            self.move_to(from_datetime(tick) if tick else None)


class Outlook(NamedTuple):
    now: int
    due_at: dict[str, int]
    """For each job that has an active trigger, when the first of them is due."""


def outlook() -> Operation[Outlook]:
    rows = yield sql.earliest.alone()
    now, _, _ = rows[0]
    return Outlook(now, {job: due_at for _, job, due_at in rows if job is not None})


def take_due(
    job: str, horizon: int, most: int
) -> Operation[list[tuple[StoredTrigger, str | None]]]:
    """Lock due triggers that nobody else holds. Each comes with an unfinished job's id, if any."""
    rows = yield sql.take_due(job=job, horizon=horizon, most=most)
    return [(StoredTrigger(*columns), job_id) for *columns, job_id in rows]


def take(jobs: Sequence[str], name: str) -> Operation[StoredTrigger | None]:
    """Lock a trigger and return it, from under the first of a job's names that has it."""
    rows = yield sql.take(jobs=jobs, name=name)
    found = {trigger.job: trigger for trigger in starmap(StoredTrigger, rows)}
    return next((found[job] for job in jobs if job in found), None)


def page(job: str, name: str, most: int) -> Operation[list[tuple[StoredTrigger, str | None]]]:
    """List triggers from a job and name onwards, each with the state of its last job."""
    rows = yield sql.page(job=job, name=name, most=most)
    return [(StoredTrigger(*columns), state) for *columns, state in rows]


def put(trigger: StoredTrigger, *, replace: bool = True) -> Operation[bool]:
    """Write a trigger. Without `replace`, leave one that is there already and return False."""
    return bool((yield sql.put(**asdict(trigger), replace=replace)))


def advance(triggers: Sequence[StoredTrigger]) -> Operation[None]:
    """Write what firing changes, for many triggers at once."""
    yield sql.advance(
        moved=[
            (t.job, t.name, t.queue, t.next_at, t.due_at, t.last_at, t.last_job_id, t.error)
            for t in triggers
        ]
    )


def remove(jobs: Sequence[str], name: str) -> Operation[bool]:
    return bool((yield sql.remove(jobs=jobs, name=name)))


def remove_all(jobs: Sequence[str]) -> Operation[None]:
    yield sql.remove_all(jobs=jobs)


def on_finished(firings: Sequence[tuple[str, str]]) -> Operation[None]:
    """Start the delay of each of these (job, trigger) pairs that counts from a completion."""
    # Sorted, so that two transactions never lock the same triggers in opposite orders.
    for job, name in sorted((yield sql.awaiting_completion(keys=list(set(firings))))):
        if trigger := (yield from take([job], name)):
            trigger.move_past((yield from common.now()))
            yield from advance([trigger])
