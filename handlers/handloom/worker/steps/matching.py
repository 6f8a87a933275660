"""Finds the record that belongs to a call, though tasks have raced or a deploy has moved it.

A record is filed under its place: the call that its task had made before it, or for a first call
the task's path. A call takes a record with its arguments from a place that its own task has
reached. Failing that it takes one from anywhere, once the other tasks have had the chance to.

A step that runs although one of its results is still free may have been called with changed
arguments, or that result's turn may be yet to come. Only the job's end tells which, so the record
is marked for the runs that follow.
"""

import asyncio
import inspect
import traceback
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from typing import TypeVar

from handloom.dispatch.bindings import StepBinding
from handloom.errors import PayloadError
from handloom.jobs.steps import ReplayError
from handloom.stores.operations.steps import Kind, StepRecord
from handloom.worker.steps.tasks import ROOT, JobTask
from handloom.worker.steps.waits import until_quiet

_Key = TypeVar("_Key")
_Callee = tuple[Kind, str]
_Call = tuple[_Callee, str | None]
"""What is called, and with which request."""

_IN_DOUBT = "?"
"""Ends the stored place of a step that ran while one of its results was free."""


class Matcher:
    def __init__(
        self,
        records: Sequence[StepRecord],
        steps: Mapping[str, StepBinding],
        tasks: Mapping[str, JobTask],
    ) -> None:
        self._steps = steps
        self._tasks = tasks
        self._at: dict[str, list[StepRecord]] = defaultdict(list)
        self._alike: dict[_Call, deque[StepRecord]] = defaultdict(deque)
        self._reached: dict[_Call, deque[StepRecord]] = defaultdict(deque)
        """Those that begin a task, or follow a record that has been taken."""
        self._origins: dict[str, str] = {}
        """For each record, the path of the task that began its line of calls."""
        self._alike_in_line: dict[tuple[str, _Call], deque[StepRecord]] = defaultdict(deque)
        self._results: dict[_Callee, deque[StepRecord]] = defaultdict(deque)
        """The calls to each step that have succeeded."""
        self._in_doubt = {each.position for each in records if each.place.endswith(_IN_DOUBT)}
        for record in records:
            record.place = record.place.removesuffix(_IN_DOUBT)
            self._at[record.place].append(record)
            self._alike[call := self._call(record)].append(record)
            if record.place not in self._origins:
                self._reached[call].append(record)
            origin = self._origins.get(record.place, record.place)
            self._origins[place_after(record)] = origin
            self._alike_in_line[origin, call].append(record)
            if record.kind == "step" and record.state == "succeeded":
                self._results[call[0]].append(record)
        variety = Counter(callee for callee, _ in self._alike)
        self._common = {x for x, same in self._alike.items() if len(same) > 1 or variety[x[0]] == 1}
        """Calls whose arguments do not tell them from others."""
        self._takers: dict[str, JobTask] = {}
        self._retimed: dict[_Call, tuple[StepRecord, object]] = {}
        """By their recorded durations, the waits that were taken with another, and from where."""
        self._moved: dict[tuple[JobTask, str, _Callee, str | None], StepRecord] = {}
        """The waits that were taken from another place."""
        self._made_anew: dict[_Callee, str | None] = {}
        """The steps called in doubt, in this run or an earlier one, each with its request."""
        self._quiet: asyncio.Task[None] | None = None

    async def match(
        self, caller: JobTask, callee: _Callee, request: str | None, blocking: bool
    ) -> StepRecord | None:
        """Take the call's record, if it has one. A wait's request is its duration."""
        if caller.has_just_raced:
            caller.has_just_raced = False
            caller.called_after_race.add(callee)
        own = self._own(caller, callee)
        for record in own:
            if self._is_same(record, request):
                return self._take(caller, record)
        if caller.has_raced and (reordered := self._reordered(caller, (callee, request))):
            return self._take(caller, reordered)
        # Turns of a loop that begin with identical calls may swap the sleeps that follow.
        keeps_order = not (caller.has_raced and callee[0] == "sleep")
        if callee[0] != "step":
            moved = self._moved.get((caller, caller.place, callee, request))
            if moved and keeps_order:
                raise _overtaken(moved)
            if own:  # A duration may be computed, or changed by a deploy.
                self._retimed[callee, own[0].request] = own[0], (caller, _call_site())
                return self._take(caller, own[0])
        may_wait = not blocking and len(self._tasks) > 1
        if may_wait and self._may_be_anothers((callee, request), bool(own)):
            await self._let_others_replay(caller)
        if other := self._other(caller, (callee, request)):
            return self._take(caller, other)
        retimed, site = self._retimed.get((callee, request), (None, None))
        # A loop's durations may be random.
        if retimed and keeps_order and site != (caller, _call_site()):
            raise _overtaken(retimed)
        return await self._check_new(caller, callee, request, may_wait)

    async def _check_new(
        self, caller: JobTask, callee: _Callee, request: str | None, may_wait: bool
    ) -> StepRecord | None:
        """Refuse a call that stands in for a recorded one, unless a retry is to resume at that."""
        taken = -1
        while may_wait and self._own(caller, callee) and taken < len(self._takers):
            taken = len(self._takers)
            await self._let_others_replay(caller)
        for record in self._own(caller, callee):
            if record.resumes_here:
                return self._take(caller, record)
            if not caller.has_raced:
                raise _mismatch(record, request)
        if unclaimed := self._first(self._results, callee):
            if not (caller.has_raced or self._has_unfinished_tasks()):
                raise _mismatch(unclaimed, request)
            self._made_anew[callee] = request  # That record's turn may be yet to come.
        return None

    def place_for(self, caller: JobTask, callee: _Callee) -> str:
        """Return where to file a call that has no record."""
        return caller.place + _IN_DOUBT if self._first(self._results, callee) else caller.place

    def advance(self, caller: JobTask, record: StepRecord) -> None:
        """Move a task on past a call that has ended."""
        for each in self._at.get(caller.place, ()):
            if self._is_free(each):
                caller.passed.setdefault(self._callee(each), []).append(each)
        caller.place = place_after(record)

    def left_over(self) -> ReplayError | None:
        """As the job ends, name a result that no call came for, although its step ran again."""
        for callee, request in self._made_anew.items():
            for record in filter(self._is_free, self._results[callee]):
                if self._origins[place_after(record)] == ROOT or not self._has_unfinished_tasks():
                    return _mismatch(record, request)
        return None

    def close(self) -> None:
        if self._quiet:
            self._quiet.cancel()

    def _own(self, caller: JobTask, callee: _Callee) -> list[StepRecord]:
        """Return the free records at the task's place, or else the last that it went past."""
        here = self._at.get(caller.place, ())
        if own := [x for x in here if self._is_free(x) and self._callee(x) == callee]:
            return own
        passed = caller.passed.get(callee, [])
        while passed and not self._is_free(passed[-1]):
            passed.pop()
        return passed[-1:]

    def _reordered(self, caller: JobTask, call: _Call) -> StepRecord | None:
        """In a loop over a race's results, find what the task recorded in another turn."""
        # `as_completed` does not wait if a result is ready, but then the records part ways here.
        if caller.place in self._at:
            caller.called_after_race.add(call[0])
        # Later in a turn, an identical call's record belongs with the calls before it.
        is_first_in_turn = call[0] in caller.called_after_race
        return self._first(self._alike_in_line, (caller.path, call)) if is_first_in_turn else None

    def _has_unfinished_tasks(self) -> bool:
        return len(self._tasks) > 1 or self._tasks[ROOT].has_lost_a_task

    def _other(self, caller: JobTask, call: _Call) -> StepRecord | None:
        if call not in self._common or not (caller.has_raced or len(self._tasks) > 1):
            return self._first(self._alike, call)
        # Where tasks race, such a record is for the task that replays the call before it.
        for removed in filter(self._is_free, self._at.get(caller.place, ())):
            for record in filter(self._is_free, self._at.get(place_after(removed), ())):
                if self._call(record) == call:
                    return record
        first = self._first(self._reached, call)
        return None if first and self._is_queued_for(first) else first

    def _may_be_anothers(self, call: _Call, is_out_of_turn: bool) -> bool:
        """Whether it is worth waiting to see if another task comes for the call's likely record."""
        record = self._first(self._reached, call) or self._first(self._alike, call)
        if record is None:
            return is_out_of_turn
        if call in self._common and self._is_queued_for(record):
            return False
        before = self._takers.get(record.place)
        return (call in self._common or not is_out_of_turn) and not (before and not before.task)

    def _is_queued_for(self, record: StepRecord) -> bool:
        """Whether its task waits for a lock, which the caller may hold."""
        owner = self._tasks.get(self._origins[place_after(record)])
        return owner is not None and owner.awaits() == "lock"

    def _first(self, index: dict[_Key, deque[StepRecord]], key: _Key) -> StepRecord | None:
        records = index.get(key)
        while records and not self._is_free(records[0]):
            records.popleft()
        return records[0] if records else None

    async def _let_others_replay(self, caller: JobTask) -> None:
        if self._quiet is None or self._quiet.done():
            quiet = until_quiet(self._tasks, lambda: len(self._takers))
            self._quiet = asyncio.Task(quiet, context=Context())
        with caller.held_up():
            await asyncio.shield(self._quiet)

    def _take(self, caller: JobTask, record: StepRecord) -> StepRecord:
        self._takers[place_after(record)] = caller
        if record.position in self._in_doubt:
            self._made_anew[self._callee(record)] = record.request
        for following in self._at.get(place_after(record), ()):
            self._reached[self._call(following)].append(following)
        if record.kind != "step" and record.place != caller.place:
            self._moved[caller, record.place, self._callee(record), record.request] = record
        return record

    def _is_free(self, record: StepRecord) -> bool:
        return place_after(record) not in self._takers

    def _call(self, record: StepRecord) -> _Call:
        return self._callee(record), self._request(record)

    def _callee(self, record: StepRecord) -> _Callee:
        return record.kind, self._steps[record.name].name if record.kind == "step" else record.name

    def _request(self, record: StepRecord) -> str | None:
        """Return it as today's code would write it, which may have new fields with defaults."""
        if record.kind == "step" and record.contract != (step := self._steps[record.name]).contract:
            if step.payload is None:
                return None
            with suppress(PayloadError):  # The call that a retry makes afresh need not be readable.
                return step.payload.dumps(step.payload.loads(record.request or "null")).decode()
        return record.request

    def _is_same(self, record: StepRecord, request: str | None) -> bool:
        if request in (record.request, self._request(record)):
            return True
        payload = self._steps[record.name].payload if record.kind == "step" else None
        if payload is None or record.resumes_here:
            return False
        # Equal values may be written differently, such as dicts in another order.
        return bool(payload.loads(record.request or "null") == payload.loads(request or "null"))


def place_after(record: StepRecord) -> str:
    return f"#{record.position}"


def _call_site() -> list[tuple[str, int]]:
    frames = traceback.walk_stack(inspect.currentframe())
    return [(x.f_code.co_filename, line) for x, line in frames if x.f_globals is not globals()]


def _mismatch(record: StepRecord, given: str | None) -> ReplayError:
    return ReplayError(
        f"call {record.position}, to the step {record.name}, was made with "
        f"{record.request!s:.300}, and now with {given!s:.300}; a job must make the same calls on "
        "every run, so read the time, random values and other changing data inside a step"
    )


def _overtaken(record: StepRecord) -> ReplayError:
    wait = f"receive of {record.name}" if record.kind == "receive" else "sleep"
    return ReplayError(
        f"call {record.position} was a {wait}, and another now comes ahead of it and has taken its "
        "record; retry the job on the code that began it, or restart it"
    )
