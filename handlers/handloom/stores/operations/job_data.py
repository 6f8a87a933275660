"""What is kept for each job and instance: its configured input and data, and its saved state."""

from collections.abc import Mapping, Sequence
from itertools import chain

from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.records import ClaimedJob, ServedJob, StoredData

sql = Queries("job_data")


def configure(job: str, instance: str | None, given: StoredData) -> Operation[None]:
    """Replace the input and the data, each only if it is given. Saved state is untouched."""
    yield sql.configure(job=job, instance=instance or "", **given._asdict())


def save(job: str, instance: str | None, saved: str) -> Operation[None]:
    yield sql.save(job=job, instance=instance or "", saved=saved)


def attach(jobs: Sequence[ClaimedJob], served: Mapping[str, ServedJob]) -> Operation[None]:
    """Give claimed jobs what is stored for them.

    A statement of its own, after the claim, is sure to see what an exclusive job last saved. Each
    part comes from the first of a job's names that has it, so that a rename loses nothing.
    """
    candidates = {
        (name, instance): [
            (each, instance or "") for each in (served[name].name, *served[name].policy.aliases)
        ]
        for name, instance in {(job.name, job.instance) for job in jobs}
    }
    found = yield sql.load(keys=list(chain(*candidates.values())))
    rows = {(job, instance): parts for job, instance, *parts in found}
    stored = {
        owner: StoredData(*(next(filter(None, part), None) for part in zip(*each, strict=True)))
        for owner, keys in candidates.items()
        if (each := [rows[key] for key in keys if key in rows])
    }
    for job in jobs:
        job.stored = stored.get((job.name, job.instance))
