"""The typed invokers and schedulers.

They import the user's types for type checkers only, so a job's module can import its own.
"""

from handloom_codegen.emit.layout import Part
from handloom_codegen.emit.source import Module, bracketed, literal, runtime
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import NONE, Type
from handloom_codegen.program import Handler, HandlerKind
from handloom_codegen.wiring.plan import INVOKERS, Plan


class Callers:
    def __init__(self, plan: Plan) -> None:
        program, stems = plan.program, plan.stems
        self._invokers = Part(plan.package, "invokers", "Invokers for the handlers of {}.")
        self._schedulers = Part(plan.package, "schedulers", "Schedulers for the jobs of {}.")
        self.invokers = {
            handler.name: self._invokers.define(handler.ref, f"{stems[handler.name]}Invoker")
            for handler in program.handlers
        }
        self.schedulers = {
            job.name: self._schedulers.define(job.ref, f"{stems[job.name]}Scheduler")
            for job in program.jobs
        }
        data = {
            job.name: self._schedulers.define(job.ref, f"{stems[job.name]}Data")
            for job in program.jobs
            if job.data_fields
        }
        for handler in program.handlers:
            self._write_invoker(handler)
        for job in program.jobs:
            self._write_scheduler(job, data.get(job.name))
        self._invokers.export(self.invokers.values())
        self._schedulers.export([*self.schedulers.values(), *data.values()])

    def files(self) -> dict[str, str]:
        return self._invokers.files() | self._schedulers.files()

    def _write_invoker(self, handler: Handler) -> None:
        module = self._invokers.module_for(handler.ref)
        base = module.use(runtime(INVOKERS[handler.kind]))
        arguments = [_quoted(module, handler.request or NONE), _quoted(module, handler.response)]
        lines = [
            bracketed(f"class {self.invokers[handler.name].name}({base}[", arguments, "]):"),
            f"    handler_name = {literal(handler.name)}",
        ]
        if handler.request is None:
            lines += ["", *_call_without_request(module, handler)]
        module.add(*lines)

    def _write_scheduler(self, job: Handler, data: Ref | None) -> None:
        module = self._schedulers.module_for(job.ref)
        base = "Scheduler" if job.request else "NoPayloadScheduler"
        base = module.use(runtime(base))
        arguments = [_quoted(module, each) for each in (job.request, job.response) if each]
        if data:
            typed_dict = module.use(Ref("typing", "TypedDict"))
            fields = [f"{literal(f.name)}: {_quoted(module, f.type)}" for f in job.data_fields]
            opening = f"{data.name} = {typed_dict}({literal(data.name)}, {{"
            module.add(bracketed(opening, fields, "}, total=False)"))
            arguments.append(data.name)
        module.add(
            bracketed(f"class {self.schedulers[job.name].name}({base}[", arguments, "]):"),
            f"    job_name = {literal(job.name)}",
        )


def _quoted(module: Module, type_: Type) -> str:
    return "None" if type_ == NONE else literal(module.annotation(type_))


def _call_without_request(module: Module, handler: Handler) -> list[str]:
    returns = module.annotation(handler.response)
    if handler.kind is HandlerKind.STREAM:
        returns = f"{module.mention(Ref('collections.abc', 'AsyncGenerator'))}[{returns}, None]"
    is_async = handler.kind is HandlerKind.ASYNC
    return [
        f"    {'async ' * is_async}def __call__(self, request: None = None, /) -> {returns}:",
        f"        return {'await ' * is_async}super().__call__(None)",
    ]
