"""All that a program persists."""

from collections.abc import Mapping
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from handloom_codegen.model.types import NONE
from handloom_codegen.program import Handler, Program
from handloom_codegen.shapes import Shapes
from handloom_codegen.shapes.model import NULL, Definitions, Field, Limit, Shape, reachable

_BY_NAME = attrgetter("name")


class JobContract(Struct, frozen=True, gc=False):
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

    @staticmethod
    def of(handler: Handler, shapes: Shapes) -> "JobContract":
        assert handler.job is not None
        result = shapes.of(handler.response)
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
            aliases=tuple(sorted(handler.job.aliases)),
            payload=shapes.of(handler.request) if handler.request else None,
            result=None if result == NULL else result,
            context=tuple(sorted(context, key=_BY_NAME)),
            data=tuple(sorted(data, key=_BY_NAME)),
            max_attempts=handler.job.max_attempts,
            priority=handler.job.priority,
            flow=handler.job.flow,
            checks={place: x for place in sorted(written) if (x := shapes.checks(written[place]))},
        )

    @property
    def places(self) -> dict[str, Shape]:
        """All that it stores."""
        whole = {"payload": self.payload, "result": self.result}
        return {
            **{place: shape for place, shape in whole.items() if shape},
            **{f"context.{field.name}": field.shape for field in self.context},
            **{f"data.{field.name}": field.shape for field in self.data},
        }

    @property
    def shapes(self) -> list[Shape]:
        return list(self.places.values())


class Contracts(Struct, frozen=True, gc=False):
    jobs: Mapping[str, JobContract]
    types: Definitions
    lists_checks: bool = True
    """False for a contracts.json of 0.1.0, in which fields have `limits` but no `checks`."""
    django_tasks: tuple[str, ...] = ()
    """Their dotted paths, under which their jobs are stored."""

    @staticmethod
    def of(handlers: tuple[Handler, ...], shapes: Shapes) -> "Contracts":
        jobs = {handler.name: JobContract.of(handler, shapes) for handler in handlers}
        return Contracts(jobs, shapes.definitions).only(*jobs)

    @staticmethod
    def of_program(program: Program) -> "Contracts":
        tasks = tuple(sorted({ref.fullname for ref in program.django_tasks}))
        return replace(Contracts.of(program.jobs, program.shapes), django_tasks=tasks)

    def only(self, *names: str) -> "Contracts":
        """These jobs, with just the types that they use, both in the order of their names."""
        jobs = {name: self.jobs[name] for name in sorted(names)}
        used = reachable((shape for job in jobs.values() for shape in job.shapes), self.types)
        return replace(self, jobs=jobs, types={name: self.types[name] for name in sorted(used)})
