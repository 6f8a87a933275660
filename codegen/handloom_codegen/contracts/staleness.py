"""Whether contracts.json still describes a job, as far as a type checker can see."""

from handloom_codegen.contracts.model import Contracts
from handloom_codegen.model.program import Handler
from handloom_codegen.shapes import Shapes
from handloom_codegen.shapes.model import FIELDS_SET, Definition, Enumeration, Record


def is_stale(recorded: Contracts, handler: Handler, shapes: Shapes) -> bool:
    if handler.name not in recorded.jobs:
        return True
    return _visible(recorded.only(handler.name)) != _visible(Contracts.of((handler,), shapes))


def _visible(contracts: Contracts) -> object:
    """Leave out whatever `Annotated` can change, since mypy drops its metadata."""
    (job,) = contracts.jobs.values()
    fields = [(each.name, each.optional) for each in (*job.context, *job.data)]
    types = {name: _outline(each) for name, each in contracts.types.items()}
    return job.queue, job.aliases, [str(shape) for shape in job.shapes], fields, types


def _outline(definition: Definition) -> object:
    match definition:
        case Record(fields, retired):
            return {
                each.name: str(each.shape) for each in fields if each.name != FIELDS_SET
            }, retired
        case Enumeration(members):
            return set(members)
    return str(definition.target)
