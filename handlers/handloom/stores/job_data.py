"""What is kept for each job and instance: its configured input and data, and its saved state."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from handloom.stores.queries import Operation, Queries

if TYPE_CHECKING:
    from handloom.stores.records import ClaimedJob, ServedJob

sql = Queries("job_data")

_Key = tuple[str, str | None]


class StoredData(NamedTuple):
    input: str | None = None
    contract: str | None = None
    """The fingerprint of the contract that the input was written under."""
    data: str | None = None
    saved: str | None = None


def configure(job: str, instance: str | None, given: StoredData) -> Operation[None]:
    """Replace the input and the data, each only if it is given. Saved state is untouched."""
    yield sql.configure(job=job, instance=instance or "", **given._asdict())


def save(job: str, instance: str | None, saved: str) -> Operation[None]:
    yield sql.save(job=job, instance=instance or "", saved=saved)


def load(names: Mapping[_Key, Sequence[str]]) -> Operation[dict[_Key, StoredData]]:
    """Each part comes from the first of a job's names that has it, so a rename loses nothing."""
    keys = [(name, instance or "") for (_, instance), each in names.items() for name in each]
    rows = {(job, instance): parts for job, instance, *parts in (yield sql.load(keys=keys))}
    loaded = {}
    for (job, instance), each in names.items():
        if found := [row for name in each if (row := rows.get((name, instance or "")))]:
            columns = zip(*found, strict=True)
            loaded[job, instance] = StoredData(*(next(filter(None, c), None) for c in columns))
    return loaded


def attach(jobs: Sequence["ClaimedJob"], served: Mapping[str, "ServedJob"]) -> Operation[None]:
    """Give claimed jobs what is stored for them.

    A statement of its own, after the claim, is sure to see what an exclusive job last saved.
    """
    names = {
        (job.name, job.instance): (served[job.name].name, *served[job.name].policy.aliases)
        for job in jobs
    }
    loaded = yield from load(names)
    for job in jobs:
        job.stored = loaded.get((job.name, job.instance))
