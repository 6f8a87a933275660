"""All that a program persists."""

from collections.abc import Mapping
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from handloom_codegen.model.types import NONE, Type
from handloom_codegen.program import Handler
from handloom_codegen.shapes import Shapes
from handloom_codegen.shapes.model import NULL, Definitions, Field, Limit, Shape, reachable
from handloom_codegen.wiring.plan import Plan

_BY_NAME = attrgetter("name")


class _Contract(Struct, frozen=True, gc=False):
    @property
    def places(self) -> dict[str, Shape]:
        """All that it stores, by a name such as `payload` or `data.days`."""
        raise NotImplementedError

    @property
    def shapes(self) -> list[Shape]:
        return list(self.places.values())


class JobContract(_Contract, frozen=True, gc=False):
    queue: str
    aliases: tuple[str, ...]
    payload: Shape | None
    result: Shape | None
    context: tuple[Field, ...]
    data: tuple[Field, ...]
    max_attempts: int | None
    priority: int | None
    """Like `max_attempts`, it is kept for clients, and is None if it is not known."""
    flow: tuple[tuple[str, object], ...] = ()
    checks: Mapping[str, tuple[Limit, ...]] = {}
    """The bounds that no record holds, by their place: `payload`, `result`, `data.days`."""
    uses_steps: bool = False
    inboxes: tuple[Field, ...] = ()
    queue_from: str = ""
    """The expression that gives the queue's name, if that is set at run time."""

    @staticmethod
    def wired(handler: Handler, plan: Plan) -> "JobContract":
        shapes = plan.program.shapes
        inboxes = [Field(each.name, shapes.of(each.message)) for each in plan.inboxes(handler)]
        job = JobContract.of(handler, shapes)
        messages = {f"inboxes.{each.name}": each.message for each in plan.inboxes(handler)}
        return replace(
            job,
            checks={**job.checks, **_checks(shapes, messages)},
            uses_steps=bool(plan.step_sources(handler)),
            inboxes=tuple(sorted(inboxes, key=_BY_NAME)),
        )

    @staticmethod
    def of(handler: Handler, shapes: Shapes) -> "JobContract":
        """All but its use of steps and inboxes, which may come through a service."""
        assert handler.job is not None
        context = [
            Field(use.extractor.key, shapes.of(use.extractor.snapshot), not use.required)
            for use in handler.context
        ]
        data = [Field(x.name, shapes.of(x.type), x.has_default) for x in handler.data_fields]
        written = {
            "payload": handler.request or NONE,
            "result": handler.response,
            **{f"context.{x.extractor.key}": x.extractor.snapshot for x in handler.context},
            **{f"data.{x.name}": x.annotation for x in handler.data_fields},
        }
        return JobContract(
            queue=handler.job.queue,
            queue_from=handler.job.queue_from,
            aliases=tuple(sorted(handler.job.aliases)),
            payload=shapes.of(handler.request) if handler.request else None,
            result=_result(handler, shapes),
            context=tuple(sorted(context, key=_BY_NAME)),
            data=tuple(sorted(data, key=_BY_NAME)),
            max_attempts=handler.job.max_attempts,
            priority=handler.job.priority,
            flow=handler.job.flow,
            checks=_checks(shapes, written),
        )

    @property
    def places(self) -> dict[str, Shape]:
        whole = {"payload": self.payload, "result": self.result}
        return {
            **{place: shape for place, shape in whole.items() if shape},
            **{f"context.{field.name}": field.shape for field in self.context},
            **{f"data.{field.name}": field.shape for field in self.data},
            **{f"inboxes.{field.name}": field.shape for field in self.inboxes},
        }


class StepContract(_Contract, frozen=True, gc=False):
    aliases: tuple[str, ...]
    request: Shape | None
    result: Shape | None
    checks: Mapping[str, tuple[Limit, ...]]

    @staticmethod
    def of(handler: Handler, shapes: Shapes) -> "StepContract":
        return StepContract(
            aliases=tuple(sorted(handler.aliases)),
            request=shapes.of(handler.request) if handler.request else None,
            result=_result(handler, shapes),
            checks=_checks(
                shapes, {"request": handler.request or NONE, "result": handler.response}
            ),
        )

    @property
    def places(self) -> dict[str, Shape]:
        whole = {"request": self.request, "result": self.result}
        return {place: shape for place, shape in whole.items() if shape}


def _result(handler: Handler, shapes: Shapes) -> Shape | None:
    shape = shapes.of(handler.response)
    return None if shape == NULL else shape


def _checks(shapes: Shapes, written: Mapping[str, Type]) -> dict[str, tuple[Limit, ...]]:
    return {place: x for place in sorted(written) if (x := shapes.checks(written[place]))}


class Contracts(Struct, frozen=True, gc=False):
    jobs: Mapping[str, JobContract]
    types: Definitions
    lists_checks: bool = True
    """False for a contracts.json of 0.1.0, in which fields have `limits` but no `checks`."""
    django_tasks: tuple[str, ...] = ()
    """Their dotted paths, under which their jobs are stored."""
    steps: Mapping[str, StepContract] = {}

    @staticmethod
    def of(plan: Plan, *handlers: Handler) -> "Contracts":
        """The contracts of these handlers, or else of the whole program."""
        shapes, handlers = plan.program.shapes, handlers or plan.program.handlers
        jobs = {each.name: JobContract.wired(each, plan) for each in handlers if each.job}
        steps = {each.name: StepContract.of(each, shapes) for each in handlers if each.step}
        tasks = plan.program.django_tasks
        return Contracts(jobs, shapes.definitions, True, tasks, steps).only(*jobs, *steps)

    def only(self, *names: str) -> "Contracts":
        """These jobs and steps, with just the types that they use, all in the order of names."""
        jobs = {name: self.jobs[name] for name in sorted(names) if name in self.jobs}
        steps = {name: self.steps[name] for name in sorted(names) if name not in jobs}
        roots = [each.shapes for each in jobs.values()] + [each.shapes for each in steps.values()]
        used = reachable((shape for shapes in roots for shape in shapes), self.types)
        types = {name: self.types[name] for name in sorted(used)}
        return replace(self, jobs=jobs, types=types, steps=steps)
