"""What jobs' decorators last said that a trigger needs: their schedules and their marks."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple, TypeAlias

from msgspec import json

from handloom.declarations.names import marked
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common

sql = Queries("declared_schedules")


class Declared(NamedTuple):
    """A row of `handloom_declared_schedules`."""

    job: str
    declared: str
    replaced: str = "{}"
    contested_at: int | None = None


def take_declarations(jobs: Sequence[str]) -> Operation[dict[str, Declared]]:
    # A lock on the rows would not cover those that do not exist yet.
    yield from common.lock("declared schedules")
    return {each.job: each for each in starmap(Declared, (yield sql.declarations(jobs=jobs)))}


def declare(rows: Sequence[Declared]) -> Operation[None]:
    yield sql.declare(rows=list(rows))


Marks: TypeAlias = dict[str, Any] | None
"""The fields of `NewJob` that a job's flow control sets, or None if its name needs no mark.

They are declared under the marked name, which has no schedule and which 0.1.0 never looks up.
"""


def marks_of(jobs: Iterable[str]) -> Operation[dict[str, Marks]]:
    names = {marked(job): job for job in jobs}
    found = {names[name]: text for name, text, *_ in (yield sql.declarations(jobs=list(names)))}
    return {job: json.decode(found.get(job, "null")) for job in names.values()}


def put_marks(marks: Mapping[str, Marks]) -> Operation[None]:
    stored = yield from marks_of(marks)
    if changed := sorted(job for job in marks if marks[job] != stored[job]):
        yield from declare([Declared(marked(x), json.encode(marks[x]).decode()) for x in changed])
