"""Writing new jobs."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Self

from msgspec.structs import asdict, astuple

from handloom.declarations.names import is_marked, unmarked
from handloom.stores.engine.database import DuplicateRowError
from handloom.stores.engine.dialects import SEPARATOR
from handloom.stores.engine.queries import Operation, Queries, Statement, filled
from handloom.stores.engine.tasks import Task
from handloom.stores.operations import common, reminders
from handloom.stores.records import NewJob

sql = Queries("inserting")

_OPTIONS = NewJob.__struct_fields__.index("delay")
_SHARED = NewJob.__struct_fields__.index("name")
_NO_OPTIONS = astuple(NewJob("", None, ""))[_OPTIONS:]
_replacing = attrgetter(
    *("name", "payload", "contract", "context", "data", "trace"),
    *("expires_at", "expires_after", "ordered", "delay", "debounce_max"),
)


class Insertion(Task):
    """An enqueue on the store's own connection. Those that wait together share one commit."""

    shares_commit = True

    def __init__(self, jobs: Sequence[NewJob]) -> None:
        self.jobs = jobs

    def start(self) -> Operation[list[str]]:
        if self.in_doubt:
            return insert_again(self.jobs)
        return insert(self.jobs, alone=True)

    @classmethod
    def start_together(cls, tasks: Sequence[Self]) -> Operation[list[list[str]]]:
        ids = yield from insert([job for task in tasks for job in task.jobs], alone=True)
        results, end = [], 0
        for task in tasks:
            start, end = end, end + len(task.jobs)
            results.append(ids[start:end])
        return results


def insert(jobs: Sequence[NewJob], *, alone: bool = False) -> Operation[list[str]]:
    """Store the jobs and return their ids; for a duplicate, that of the job with its unique key.

    `alone` says that nothing else is written with them, which may spare a transaction.
    """
    if is_one_plain_job(jobs):
        yield Statement(sql.one, asdict(jobs[0]), alone)
        return [jobs[0].id]
    ids: list[str] = []
    for part in _parts(jobs):
        if _are_alike(part):
            yield _insert_alike(part, alone and len(part) == len(jobs))
            ids += [job.id for job in part]
        else:
            ids += yield from _insert_various(part)
    return ids


def is_one_plain_job(jobs: Sequence[NewJob]) -> bool:
    return len(jobs) == 1 and astuple(jobs[0])[_OPTIONS:] == _NO_OPTIONS


def insert_if_store(job: NewJob, identity: object, schema: str) -> Statement:
    """Store a plain job only if the connection leads to that store. A row names the transaction."""
    return Statement(filled(sql.one_if_store, schema=schema), asdict(job) | {"identity": identity})


def insert_again(jobs: Sequence[NewJob]) -> Operation[list[str]]:
    """Repeat an insert whose commit may have succeeded although no reply came."""
    present = {id for (id,) in (yield sql.present(ids=[job.id for job in jobs]))}
    others = iter((yield from insert([job for job in jobs if job.id not in present])))
    return [job.id if job.id in present else next(others) for job in jobs]


def _parts(jobs: Sequence[NewJob]) -> Iterator[Sequence[NewJob]]:
    for chunk in common.chunks(jobs):
        largest = max(
            [len(job.payload or "") + len(job.context or "") + len(job.data or "") for job in chunk]
        )
        yield from common.chunks(chunk, common.MOST_CHARACTERS // (largest + 1) + 1)


def _are_alike(jobs: Sequence[NewJob]) -> bool:
    """Whether the jobs differ only in their ids and payloads, and are all to be queued."""
    first = jobs[0]
    if first.unique_key is not None or first.state == "skipped":
        return False
    shared = astuple(first)[_SHARED:]
    return not [job for job in jobs if astuple(job)[_SHARED:] != shared]


def _insert_alike(jobs: Sequence[NewJob], alone: bool) -> Statement:
    # Each database is handed the form that it reads fastest, and only that one is built.
    columns = {
        "jobs": lambda: {job.id: job.payload for job in jobs},
        "count": len(jobs),
        "ids": lambda: SEPARATOR.join([job.id for job in jobs]),
        "payloads": lambda: SEPARATOR.join([job.payload or "" for job in jobs]),
    }
    return Statement(sql.alike, asdict(jobs[0]) | columns, alone)


def _insert_various(jobs: Sequence[NewJob]) -> Operation[list[str]]:
    holders: dict[str, str | None] = {}
    # Two calls that take the same keys in the same order cannot deadlock over them.
    unplaced = sorted(jobs, key=lambda job: job.unique_key or "")
    while unplaced:
        placed = {id for (id,) in (yield sql.various(jobs=[astuple(job) for job in unplaced]))}
        # Only duplicates: at SERIALIZABLE, reading the index conflicts with all who write to it.
        if duplicates := [job for job in unplaced if job.id not in placed]:
            holders |= yield from _holders(duplicates)
        unplaced = [job for job in duplicates if holders[job.id] is None]
        if unplaced and (taken := (yield sql.present(ids=[job.id for job in unplaced]))):
            raise DuplicateRowError(f"the store already has a job with the id {taken[0][0]}")
    if last := {id: job for job in jobs if job.debounced and (id := holders.get(job.id))}:
        yield from _debounce(last)
    yield from common.wake()
    return [holders.get(job.id) or job.id for job in jobs]


def _holders(duplicates: Sequence[NewJob]) -> Operation[dict[str, str | None]]:
    """Find the job that has each one's key, unless that has started just now or has expired."""
    keys = [(job.id, job.unique_key, unmarked(job.name), job.group_key) for job in duplicates]
    found = dict((yield sql.holders(jobs=keys)))
    expired = {id for (id,) in (yield sql.free_expired_keys(ids=[*filter(None, found.values())]))}
    return {id: None if holder in expired else holder for id, holder in found.items()}


def _debounce(last: dict[str, NewJob]) -> Operation[None]:
    """Give each of these stored jobs, which no claim can take now, what its last duplicate has."""
    yield sql.debounce(jobs=[(id, *_replacing(job)) for id, job in last.items()])
    yield sql.erase_moved_payloads(ids=list(last))
    yield from reminders.about_jobs([id for id, job in last.items() if is_marked(job.name)])
