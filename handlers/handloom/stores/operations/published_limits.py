"""A copy of the limits in workers' code, for operators who have only the store."""

from collections.abc import Mapping

import msgspec

from handloom.declarations.policy import JobPolicy, Queue, Rate
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.records import ServedJob

sql = Queries("published_limits")

_NONE = "{}"


class _Limits(msgspec.Struct, omit_defaults=True):
    concurrency: int | None = None
    rate: Rate | None = None
    group_concurrency: int | None = None
    group_rate: Rate | None = None
    exclusive: bool = False
    ordered: bool = False
    queue: Queue = Queue("default")
    aliases: tuple[str, ...] = ()


def publish(served: Mapping[str, ServedJob]) -> Operation[None]:
    """Write those that differ from what is stored."""
    stored = dict((yield sql.all.alone()))
    own = {job.name: _text(job.policy) for job in served.values()}
    if changed := [each for each in sorted(own.items()) if each[1] != stored.get(each[0], _NONE)]:
        yield sql.put(rows=changed)


def load() -> Operation[dict[str, ServedJob]]:
    """Return the jobs that have had limits, under each of their stored names."""
    jobs = [
        ServedJob(name, "", JobPolicy(**msgspec.structs.asdict(limits)))
        for name, text in (yield sql.all.alone())
        for limits in [msgspec.json.decode(text, type=_Limits)]
    ]
    return {name: job for job in jobs for name in job.stored_names}


def _text(policy: JobPolicy) -> str:
    limits = _Limits(*(getattr(policy, name) for name in _Limits.__struct_fields__))
    if not policy.queue.concurrency:
        limits.queue = _Limits().queue
    return msgspec.json.encode(limits).decode()
