"""The changes between two versions that queued jobs and runs in flight would not survive."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, TypeVar

from msgspec.structs import replace

from handloom_codegen.contracts.model import Contracts, JobContract, StepContract
from handloom_codegen.contracts.reading import TypeComparer
from handloom_codegen.program import RUN_TIME_QUEUE
from handloom_codegen.shapes.model import NULL, Enumeration, Field, Named, inside

_DRAIN = "accept the break once none is queued"
_FINISH = "accept the break once no run is in flight"

_Contract = TypeVar("_Contract", bound=JobContract | StepContract)
_Changes: TypeAlias = Iterator[tuple[str, str, str]]
"""The place, the change and the remedy of each break."""


@dataclass(frozen=True, slots=True)
class Break:
    job: str
    """The name of the job or the step."""
    place: str
    """A path such as `payload.lines[].sku`, or empty for the job itself."""
    change: str
    remedy: str

    @property
    def name(self) -> str:
        return f"{self.job}:{self.place}" if self.place else self.job

    def is_named(self, name: str) -> bool:
        """Whether `--accept name` means this break. A job's name means all of its breaks."""
        return name in (self.name, self.job)


def breaks_between(
    old: Contracts, new: Contracts, live_queues: Mapping[str, str] | None = None
) -> list[Break]:
    """Compare each old job and step with the one that would now be given what it stored.

    `live_queues` has the queue of each job as the imported app has it.
    """
    comparer = TypeComparer(old.types, new.types, compares_checks=old.lists_checks)

    def job_changes(before: JobContract, after: JobContract) -> _Changes:
        yield from _queue_changes(before, after)
        yield from _job_changes(comparer, old, before, new, after)
        yield from _inbox_changes(comparer, before, after)

    found = [
        Break(path, "", "the task was removed, renamed or moved", f"keep it there, or {_DRAIN}")
        for path in old.django_tasks
        if path not in new.django_tasks
    ]
    queues = live_queues or {}
    jobs = {name: replace(job, queue=queues.get(name, job.queue)) for name, job in new.jobs.items()}
    found += [
        *_breaks("job", old.jobs, jobs, job_changes),
        *_breaks("step", old.steps, new.steps, partial(_step_changes, comparer)),
    ]
    return list(dict.fromkeys(found))


def _breaks(
    kind: str,
    old: Mapping[str, _Contract],
    new: Mapping[str, _Contract],
    changes: Callable[[_Contract, _Contract], _Changes],
) -> Iterator[Break]:
    heirs = {name: heir for heir, each in new.items() for name in (heir, *each.aliases)}
    stored, drain = ("jobs queued", _DRAIN) if kind == "job" else ("calls recorded", _FINISH)
    for name, before in old.items():
        if name not in heirs:
            remedy = f'if it was renamed, give it @{kind}(aliases=["{name}"]); otherwise {drain}'
            yield Break(name, "", f"the {kind} was removed or renamed", remedy)
            continue
        for alias in before.aliases:
            if heirs.get(alias) != heirs[name]:
                change = f"{stored} as {alias!r} would no longer reach it"
                yield Break(name, f"aliases.{alias}", change, f"keep the alias, or {drain}")
        for place, change, remedy in changes(before, new[heirs[name]]):
            yield Break(name, place, change, remedy)


def _step_changes(comparer: TypeComparer, before: StepContract, after: StepContract) -> _Changes:
    """A replay reads what is missing as null, and ignores what the step no longer has."""
    if after.request and before.request:
        yield from _faults(comparer, before, after, "request")
    elif after.request:
        remedy = f"make that a new step, and keep this one; or {_FINISH}"
        yield "request", "the step now takes a request, which recorded calls lack", remedy
    if after.result:
        yield from _faults(comparer, before, after, "result")


def _faults(comparer: TypeComparer, before: _Contract, after: _Contract, place: str) -> _Changes:
    old, new = before.places.get(place, NULL), after.places[place]
    had, has = before.checks.get(place, ()), after.checks.get(place, ())
    return comparer.faults(old, new, place, had, has)


def _inbox_changes(comparer: TypeComparer, before: JobContract, after: JobContract) -> _Changes:
    if before.uses_steps and not after.uses_steps:
        change = "the job no longer uses steps, so a run that has begun could not go on"
        yield "steps", change, f"make that a new job, and keep this one; or {_FINISH}"
        return
    kept = {inbox.name for inbox in after.inboxes}
    for inbox in before.inboxes:
        place = f"inboxes.{inbox.name}"
        if inbox.name in kept:
            yield from _faults(comparer, before, after, place)
        else:
            renamed = f'Inbox[Annotated[NewName, RenamedFrom("{inbox.name}")]]'
            remedy = f"if its class was renamed, write {renamed}; otherwise {_FINISH}"
            yield place, "the inbox was removed or renamed", remedy


def _queue_changes(before: JobContract, after: JobContract) -> _Changes:
    """The name that a deployed job computed is on no record, so its expression stands for it."""
    if before.queue_from:
        old, new = before.queue_from, after.queue_from or repr(after.queue)
    elif RUN_TIME_QUEUE in (before.queue, after.queue):
        return
    else:
        old, new = repr(before.queue), repr(after.queue)
    if old != new:
        unless = ", unless both give one name," if before.queue_from else ","
        yield (
            "queue",
            f"the queue {old} became {new}, but queued jobs do not move",
            f"keep a worker on {old} until it is empty{unless} and accept the break",
        )


def _job_changes(
    comparer: TypeComparer, old: Contracts, before: JobContract, new: Contracts, after: JobContract
) -> _Changes:
    if before.payload and after.payload:
        yield from _faults(comparer, before, after, "payload")
    elif before.payload or after.payload:
        change = "now takes a payload" if after.payload else "no longer takes its payload"
        yield "payload", f"the job {change}", "make that a new job, under another name"
    if before.result and after.result:
        yield from _faults(comparer, before, after, "result")

    sections = (
        ("context", before.context, after.context, "so queued jobs would run without it"),
        ("data", before.data, after.data, "so stored values would be ignored"),
    )
    for section, old_fields, new_fields, consequence in sections:
        kept = {field.name: field for field in new_fields}
        required = {field.name for field in old_fields if not field.optional}
        for field in old_fields:
            place = f"{section}.{field.name}"
            if field.name not in kept:
                yield place, f"was removed or renamed, {consequence}", f"keep the key, or {_DRAIN}"
                continue
            yield from _faults(comparer, before, after, place)
            if section == "data":
                yield from _renamed_members(old, field, new, kept[field.name])
        for field in new_fields:
            if not field.optional and field.name not in required:
                remedy = "give it a default" if section == "data" else "leave out required=True"
                change = "is now required, but queued jobs may lack it"
                yield f"{section}.{field.name}", change, f"{remedy} until they have run"


def _renamed_members(old: Contracts, before: Field, new: Contracts, after: Field) -> _Changes:
    """Job data, unlike a record, stores an enum's member under its name."""

    def names(contracts: Contracts, field: Field) -> set[str]:
        used = (contracts.types[x.name] for x in inside(field.shape) if isinstance(x, Named))
        return {name for each in used if isinstance(each, Enumeration) for name in each.members}

    for name in sorted(names(old, before) - names(new, after)):
        yield f"data.{before.name}", f"lost the member {name}", "keep that name as an alias"
