"""Whether contracts.json still describes a job or a step, as far as a type checker can see."""

from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from handloom.serialization.wire import MODEL_STATE
from handloom_codegen.contracts.model import Contracts, JobContract, StepContract
from handloom_codegen.model.types import ANY
from handloom_codegen.program import Handler, message_of
from handloom_codegen.shapes import Shapes
from handloom_codegen.shapes.model import Definition, Enumeration, Record, Shape, follow, names_in

_spelling = lru_cache(maxsize=4096)(str)
"""Cached, because a program's many fields share few shapes."""


class Staleness:
    def __init__(self, recorded: Contracts, shapes: Shapes) -> None:
        self._recorded = recorded
        self._shapes = shapes
        self._current: set[str] = set()
        """The types that are as recorded, with all below them: many jobs may share one graph."""

    def affects(self, handler: Handler) -> bool:
        if handler.step:
            step = StepContract.of(handler, self._shapes)
            before = self._recorded.steps.get(handler.name)
            is_alike = before is not None and _visible_of_step(step) == _visible_of_step(before)
            return not is_alike or self.changed_type(step.shapes) is not None
        if (old := self._recorded.jobs.get(handler.name)) is None:
            return True
        job = JobContract.of(handler, self._shapes)
        # Only the generator sees the inboxes that a job has through its services.
        injected = (message_of(each.type) for each in handler.dependencies if not each.is_sent)
        messages = [self._shapes.of(each) for each in injected if each and each != ANY]
        recorded = {_spelling(each.shape) for each in old.inboxes}
        is_alike = job == old or _visible(job) == _visible(replace(old, inboxes=()))
        return (
            not (is_alike and recorded.issuperset(map(_spelling, messages)))
            or self.changed_type([*job.shapes, *messages]) is not None
        )

    def changed_type(self, roots: Iterable[Shape]) -> str | None:
        """The nearest type in these shapes that differs from its entry in contracts.json."""
        definitions, current = self._shapes.definitions, self._current
        names = follow(roots, lambda name: [] if name in current else names_in(definitions[name]))
        for name in names:
            old = None if name in current else self._recorded.types.get(name)
            if old and _outline(old) != _outline(definitions[name]):
                return name
        current.update(names)
        return None


def _visible(job: JobContract) -> object:
    """Leave out whatever `Annotated` can change, since mypy drops its metadata."""
    fields = [(each.name, each.optional) for each in (*job.context, *job.data)]
    return job.queue, job.aliases, [*map(_spelling, job.shapes)], fields


def _visible_of_step(step: StepContract) -> object:
    return step.aliases, _spelling(step.request), _spelling(step.result)


def _outline(definition: Definition) -> object:
    match definition:
        case Record():
            fields = (each for each in definition.fields if each.name not in MODEL_STATE)
            return {each.name: _spelling(each.shape) for each in fields}, definition.retired
        case Enumeration(members):
            return set(members)
    return str(definition.target)
