"""The data and input of one attempt: merged, and saved again."""

from collections.abc import Callable
from functools import cached_property, partial

from handloom.dispatch.bindings import JobBinding
from handloom.errors import MissingInputError
from handloom.jobs.data import codec
from handloom.jobs.data.job_data import JobData, decoded, raw
from handloom.jobs.limits import check_size, size_of
from handloom.jobs.storage import Storage
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, job_data
from handloom.stores.records import ClaimedJob, StoredData

# Saved in place of a key that the job deleted, so that the configured value does not show through.
_REMOVED = ["removed"]
# Not null, or what was saved under a former name of the job would show through.
_RESET = "{}"


class AttemptData:
    """Decodes each map only if it is asked for, and each into objects of its own."""

    def __init__(self, storage: Storage, binding: JobBinding, job: ClaimedJob) -> None:
        self._storage = storage
        self._binding = binding
        self._job = job
        self._stored = job.stored or StoredData()

    @cached_property
    def merged(self) -> JobData:
        """The job's data under the trigger's or the enqueue's. Writes to it are never stored."""
        return decoded(self._job_nodes() | codec.parse(self._job.data))

    @cached_property
    def job_data(self) -> JobData:
        """The saved state over the configured data."""
        return decoded(self._job_nodes())

    def input(self) -> str:
        """Return the firing's input, or else the configured one, or else a function's defaults."""
        job, stored = self._job, self._stored
        if job.payload is not None:
            return job.payload
        if stored.input is not None:
            return stored.input
        if self._binding.has_default_input:
            return "{}"
        source = f"its trigger {job.trigger_name!r}" if job.trigger_name else "this job"
        instance = f" for the instance {job.instance!r}" if job.instance else ""
        raise MissingInputError(
            f"{self._binding.name} takes an input, but {source} has none and none is "
            f"configured{instance}; pass input= to add_trigger() or to configure()"
        )

    def save(self, succeeded: bool) -> Callable[[], Operation[None]] | None:
        """Return the write that keeps the changes to `job_data`, or None if none is due.

        Only changed keys are saved, so that the others go on following `configure`.
        """
        binding, storage = self._binding, self._storage
        persist = binding.policy.persist_data
        if not (persist == "always" or (persist and succeeded)) or "job_data" not in vars(self):
            return None
        before = codec.encode_map(raw(decoded(self._job_nodes())), binding.data_fields)
        after = codec.encode_map(raw(self.job_data), binding.data_fields)
        changes: dict[str, codec.Node] = dict.fromkeys(before.keys() - after.keys(), _REMOVED)
        for key, node in after.items():
            # As JSON, since Python takes 1, 1.0 and True for equal.
            if key not in before or codec.to_json(node) != codec.to_json(before[key]):
                changes[key] = codec.string_form(node, key) if storage.data_as_strings else node
        if not changes:
            return None
        configured = codec.parse(self._stored.data)
        saved = codec.parse(self._stored.saved) | changes
        text = codec.to_json({k: v for k, v in saved.items() if v != _REMOVED or k in configured})
        check_size(storage.max_job_bytes, size_of(text))
        return partial(_save, binding.name, self._job.instance, self._stored.saved, text)

    def _job_nodes(self) -> dict[str, codec.Node]:
        nodes = codec.parse(self._stored.data) | codec.parse(self._stored.saved)
        return {key: node for key, node in nodes.items() if node != _REMOVED}


def reset(job: str, instance: str | None) -> Operation[None]:
    """Forget the saved state, and with it what a running attempt would add to that."""
    yield from _lock(job, instance)
    yield from job_data.save(job, instance, _RESET)


def _save(job: str, instance: str | None, before: str | None, text: str) -> Operation[None]:
    if before not in (None, _RESET):
        yield from _lock(job, instance)
        rows = yield job_data.sql.load(keys=[(job, instance or "")])
        if any(saved == _RESET for *_, saved in rows):
            return
    yield from job_data.save(job, instance, text)


def _lock(job: str, instance: str | None) -> Operation[None]:
    return common.lock(f"saved state of {job} {instance or ''}")
