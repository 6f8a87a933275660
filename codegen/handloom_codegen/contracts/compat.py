"""The changes between two versions that queued jobs would not survive."""

from collections.abc import Iterator
from dataclasses import dataclass

from handloom_codegen.contracts.model import Contracts, JobContract
from handloom_codegen.contracts.reading import TypeComparer, tightened
from handloom_codegen.program import RUN_TIME_QUEUE
from handloom_codegen.shapes.model import Enumeration, Field, Named, inside

_DRAIN = "accept the break once none is queued"


@dataclass(frozen=True, slots=True)
class Break:
    job: str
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


def breaks_between(old: Contracts, new: Contracts) -> list[Break]:
    """Compare each old job with the job that would now be given its rows."""
    heirs = {name: heir for heir, job in new.jobs.items() for name in (heir, *job.aliases)}
    found = [
        Break(path, "", "the task was removed, renamed or moved", f"keep it there, or {_DRAIN}")
        for path in old.django_tasks
        if path not in new.django_tasks
    ]
    for name, job in old.jobs.items():
        if name not in heirs:
            remedy = f'if it was renamed, give it @job(aliases=["{name}"]); otherwise {_DRAIN}'
            found.append(Break(name, "", "the job was removed or renamed", remedy))
            continue
        for alias in job.aliases:
            if heirs.get(alias) != heirs[name]:
                change = f"jobs queued as {alias!r} would no longer reach it"
                remedy = f"keep the alias, or {_DRAIN}"
                found.append(Break(name, f"aliases.{alias}", change, remedy))
        found += (Break(name, *each) for each in _changes(old, job, new, new.jobs[heirs[name]]))
    return list(dict.fromkeys(found))


def _changes(
    old: Contracts, before: JobContract, new: Contracts, after: JobContract
) -> Iterator[tuple[str, str, str]]:
    comparer = TypeComparer(old.types, new.types, compares_checks=old.lists_checks)
    if before.queue != after.queue and RUN_TIME_QUEUE not in (before.queue, after.queue):
        yield (
            "queue",
            f"the queue {before.queue!r} became {after.queue!r}, but queued jobs do not move",
            f"keep a worker on {before.queue!r} until it is empty, and accept the break",
        )
    if before.payload and after.payload:
        yield from comparer.faults(before.payload, after.payload, "payload")
    elif before.payload or after.payload:
        change = "now takes a payload" if after.payload else "no longer takes its payload"
        yield "payload", f"the job {change}", "make that a new job, under another name"
    if before.result and after.result:
        yield from comparer.faults(before.result, after.result, "result")
    for place in filter(before.places.__contains__, after.checks if old.lists_checks else ()):
        yield from tightened(before.checks.get(place, ()), after.checks[place], place)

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
            yield from comparer.faults(field.shape, kept[field.name].shape, place)
            if section == "data":
                yield from _renamed_members(old, field, new, kept[field.name])
        for field in new_fields:
            if not field.optional and field.name not in required:
                remedy = "give it a default" if section == "data" else "leave out required=True"
                change = "is now required, but queued jobs may lack it"
                yield f"{section}.{field.name}", change, f"{remedy} until they have run"


def _renamed_members(
    old: Contracts, before: Field, new: Contracts, after: Field
) -> Iterator[tuple[str, str, str]]:
    """Job data, unlike a record, stores an enum's member under its name."""

    def names(contracts: Contracts, field: Field) -> set[str]:
        used = (contracts.types[x.name] for x in inside(field.shape) if isinstance(x, Named))
        return {name for each in used if isinstance(each, Enumeration) for name in each.members}

    for name in sorted(names(old, before) - names(new, after)):
        yield f"data.{before.name}", f"lost the member {name}", "keep that name as an alias"
