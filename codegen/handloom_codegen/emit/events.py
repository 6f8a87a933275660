"""Who gets an event: one function, with a test for each subscriber."""

from handloom_codegen.emit.callers import Callers
from handloom_codegen.emit.source import Module, payload_class, runtime
from handloom_codegen.emit.text import indent
from handloom_codegen.model.refs import Ref
from handloom_codegen.wiring.plan import Plan

PLACE = "events:deliveries_of"


def emit_events(plan: Plan, callers: Callers) -> dict[str, str]:
    module = Module(f"{plan.package}.events", "The subscribers of each event.", ["event"])
    body = []
    for handler in plan.program.subscribers:
        classes = " | ".join(module.expression(each) for each in handler.events)
        caller = (callers.schedulers if handler.job else callers.invokers)[handler.name]
        request = "event"
        if handler.is_function:
            record = module.use(payload_class(plan.package, handler.ref))
            request = f"{record}({handler.sent[0].name}=event)"
        delivery = f"{module.use(runtime('Delivery'))}({module.use(caller)}, {request})"
        body += [f"if isinstance(event, {classes}):", f"    yield {delivery}"]
    if not body:
        return {}
    returns = (
        f"{module.mention(Ref('collections.abc', 'Iterator'))}[{module.use(runtime('Delivery'))}]"
    )
    module.add(f"def deliveries_of(event: object) -> {returns}:", *map(indent, body))
    return {"events.py": module.render()}
