"""Sets the input and the data that all runs of a job share."""

from collections.abc import Callable, Mapping
from typing import Any

from handloom.dispatch.bindings import JobBinding
from handloom.jobs.data import attempt
from handloom.jobs.data.injection import to_store
from handloom.jobs.limits import check_names, check_size, size_of
from handloom.jobs.storage import Storage
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import job_data
from handloom.stores.records import StoredData


def configure(
    storage: Storage,
    binding: JobBinding,
    *,
    payload: str | None = None,
    data: Mapping[str, Any] | None = None,
    instance: str | None = None,
    reset: bool = False,
) -> Callable[[], Operation[None]]:
    """Check the arguments at once, and return the write to run."""
    check_names(instance=instance)
    stored_data = None
    if data is not None:
        stored_data = to_store(binding, data, as_strings=storage.data_as_strings) or "{}"
    check_size(storage.max_job_bytes, size_of(payload, stored_data))
    given = StoredData(payload, None if payload is None else binding.contract, stored_data)

    def write() -> Operation[None]:
        if reset:
            yield from attempt.reset(binding.name, instance)
        yield from job_data.configure(binding.name, instance, given)

    return write
