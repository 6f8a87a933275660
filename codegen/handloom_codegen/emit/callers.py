"""The typed invokers and schedulers.

They import the user's types for type checkers only, so a job's module can import its own.
"""

from handloom_codegen.emit.layout import Part, Sections
from handloom_codegen.emit.methods import Methods
from handloom_codegen.emit.source import Module, runtime
from handloom_codegen.emit.text import bracketed, literal
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import NONE, Type, plain, union
from handloom_codegen.program import Handler, HandlerKind
from handloom_codegen.wiring.plan import INVOKERS, Plan

_CALLERS = {
    HandlerKind.ASYNC: "AsyncCaller",
    HandlerKind.SYNC: "SyncCaller",
    HandlerKind.STREAM: "StreamCaller",
}
"""The base of a function's invoker, which leaves the signature of `__call__` to its subclass."""

_STEP_BASES = {
    "AsyncCaller": "AsyncStepCaller",
    "SyncCaller": "SyncStepCaller",
    "Invoker": "StepInvoker",
    "SyncInvoker": "SyncStepInvoker",
}


class Callers:
    def __init__(self, plan: Plan) -> None:
        program, stems = plan.program, plan.stems
        self._invokers = Part(plan.package, "invokers", "What calls {}.")
        self._schedulers = Part(plan.package, "schedulers", "What enqueues {}.", "job")
        self._steps = Part(plan.package, "steps", "What calls {} from a job.", "step")
        self._plan = plan
        self._package = plan.package
        for handler in program.handlers:
            # In a method's body, a parameter would hide an import of the same name.
            reserved = [each.name for each in handler.sent]
            self._invokers.module_for(handler.name, reserved)
            if handler.job:
                self._schedulers.module_for(handler.name, reserved)
            if handler.step:
                self._steps.module_for(handler.name, reserved)
        self.invokers = {
            handler.name: self._invokers.define(handler.name, f"{stems[handler.name]}Invoker")
            for handler in program.handlers
        }
        self.schedulers = {
            job.name: self._schedulers.define(job.name, f"{stems[job.name]}Scheduler")
            for job in program.jobs
        }
        self.steps = {
            step.name: self._steps.define(step.name, f"{stems[step.name]}Step")
            for step in program.steps
        }
        data = {
            job.name: self._schedulers.define(job.name, f"{stems[job.name]}Data")
            for job in program.jobs
            if job.data_fields
        }
        for handler in program.handlers:
            base = (_CALLERS if handler.is_function else INVOKERS)[handler.kind]
            self._write_invoker(self._invokers, self.invokers[handler.name], base, handler)
            if handler.step:
                self._write_invoker(
                    self._steps, self.steps[handler.name], _STEP_BASES[base], handler
                )
        for job in program.jobs:
            self._write_scheduler(job, data.get(job.name))
        sections = Sections(program)
        self._invokers.export(sections, {name: [ref] for name, ref in self.invokers.items()})
        self._steps.export(sections, {name: [ref] for name, ref in self.steps.items()})
        exported = {name: [ref] for name, ref in self.schedulers.items()}
        for name, ref in data.items():
            exported[name].append(ref)
        self._schedulers.export(sections, exported)

    def files(self) -> dict[str, str]:
        steps = self._steps.files() if self.steps else {}
        return self._invokers.files() | self._schedulers.files() | steps

    def _write_invoker(self, part: Part, ref: Ref, base: str, handler: Handler) -> None:
        module = part.module_for(handler.name)
        base = module.use(runtime(base))
        arguments = [_quoted(module, handler.request or NONE), _quoted(module, handler.response)]
        lines = [
            bracketed(f"class {ref.name}({base}[", arguments, "]):"),
            f"    handler_name = {literal(handler.name)}",
        ]
        opening = f"{'async ' * (handler.kind is HandlerKind.ASYNC)}def __call__"
        if handler.is_function:
            methods = Methods(module, self._package, handler)
            lines += ["", methods.write(opening, _returns(module, handler), "_call")]
        elif handler.request is None:
            lines += [
                "",
                f"    {opening}(self, request: None = None, /) -> {_returns(module, handler)}:",
                f"        return {'await ' * (handler.kind is HandlerKind.ASYNC)}self._call(None)",
            ]
        module.add(*lines)

    def _write_scheduler(self, job: Handler, data: Ref | None) -> None:
        module = self._schedulers.module_for(job.name)
        base = "Scheduler" if job.request else "NoPayloadScheduler"
        request = job.request
        if job.is_function:
            base, request = "FunctionScheduler", request or NONE
        base = module.use(runtime(base))
        arguments = [_quoted(module, each) for each in (request, job.response) if each]
        if data:
            typed_dict = module.use(Ref("typing", "TypedDict"))
            fields = [f"{literal(f.name)}: {_quoted(module, f.type)}" for f in job.data_fields]
            opening = f"{data.name} = {typed_dict}({literal(data.name)}, {{"
            module.add(bracketed(opening, fields, "}, total=False)"))
            arguments.append(data.name)
        sender = ""
        if inboxes := self._plan.inboxes(job):
            types = (union(plain(each.message) for each in inboxes), job.response)
            quoted = ", ".join(_quoted(module, each) for each in types)
            sender = f", {module.use(runtime('Sender'))}[{quoted}]"
        module.add(
            bracketed(f"class {self.schedulers[job.name].name}({base}[", arguments, f"]{sender}):"),
            f"    job_name = {literal(job.name)}",
            *(self._enqueueing_methods(module, job) if job.is_function else ()),
        )

    def _enqueueing_methods(self, module: Module, job: Handler) -> list[str]:
        methods = Methods(module, self._package, job)
        handle = f"{module.mention(runtime('JobHandle'))}[{module.annotation(job.response)}]"
        written = [
            methods.write("async def enqueue", handle, "_enqueue_one"),
            methods.write("def enqueue_sync", handle, "_enqueue_one_sync"),
            methods.write("def payload", module.annotation(job.request or NONE)),
        ]
        return [f"\n{each}" for each in written]


def _quoted(module: Module, type_: Type) -> str:
    return "None" if type_ == NONE else literal(module.annotation(type_))


def _returns(module: Module, handler: Handler) -> str:
    returns = module.annotation(handler.response)
    if handler.kind is HandlerKind.STREAM:
        return f"{module.mention(Ref('collections.abc', 'AsyncGenerator'))}[{returns}, None]"
    return returns
