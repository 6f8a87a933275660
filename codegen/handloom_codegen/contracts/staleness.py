"""Whether contracts.json still describes a job, as far as a type checker can see."""

from collections.abc import Iterable
from functools import lru_cache

from handloom.serialization.wire import FIELDS_SET
from handloom_codegen.contracts.model import Contracts, JobContract
from handloom_codegen.model.program import Handler
from handloom_codegen.shapes import Shapes
from handloom_codegen.shapes.model import (
    Definition,
    Enumeration,
    Record,
    Shape,
    reachable,
)

_spelling = lru_cache(maxsize=4096)(str)


def is_stale(recorded: Contracts, handler: Handler, shapes: Shapes) -> bool:
    if handler.name not in recorded.jobs:
        return True
    job = JobContract.of(handler, shapes)
    is_alike = _visible(job) == _visible(recorded.jobs[handler.name])
    return not is_alike or changed_type(recorded, job.shapes, shapes) is not None


def changed_type(recorded: Contracts, roots: Iterable[Shape], shapes: Shapes) -> str | None:
    """The name of the nearest type below these shapes that is recorded otherwise than it is."""
    for name in reachable(roots, shapes.definitions):
        old = recorded.types.get(name)
        if old and _outline(old) != _outline(shapes.definitions[name]):
            return name
    return None


def _visible(job: JobContract) -> object:
    """Leave out whatever `Annotated` can change, since mypy drops its metadata."""
    fields = [(each.name, each.optional) for each in (*job.context, *job.data)]
    return job.queue, job.aliases, [*map(_spelling, job.shapes)], fields


def _outline(definition: Definition) -> object:
    match definition:
        case Record():
            fields = {each.name: _spelling(each.shape) for each in definition.fields}
            fields.pop(FIELDS_SET, None)
            return fields, definition.retired
        case Enumeration(members):
            return set(members)
    return str(definition.target)
