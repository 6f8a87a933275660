"""Pipelines: for each handler, a function that builds it and calls it through its behaviors."""

from handloom_codegen.emit.bindings import data_field, stored_arguments
from handloom_codegen.emit.expectations import expectations
from handloom_codegen.emit.layout import Part
from handloom_codegen.emit.serializers import SerializerEmitter
from handloom_codegen.emit.services import Services
from handloom_codegen.emit.source import Module, runtime
from handloom_codegen.emit.text import bracketed, call, indent, literal, snake_case
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import NONE, Instance, Type
from handloom_codegen.program import Handler, HandlerKind
from handloom_codegen.wiring.plan import Plan
from handloom_codegen.wiring.sources import Receiving

_HANDLE = "handler.handle(request)"
_WRAPPERS = {HandlerKind.ASYNC: "Awaitable", HandlerKind.STREAM: "AsyncIterator"}


class Pipelines:
    def __init__(self, plan: Plan, services: Services, serializers: SerializerEmitter) -> None:
        self._plan = plan
        self._services = services
        self._serializers = serializers
        self._part = Part(plan.package, "pipelines", "What runs {}.")
        self.places: dict[str, str] = {}
        """Where each binding is, by the handler's name."""
        for handler in plan.program.handlers:
            self._write(handler)

    def files(self) -> dict[str, str]:
        return self._part.files()

    def _write(self, handler: Handler) -> None:
        module = self._part.module_for(handler.name)
        stem = snake_case(self._plan.stems[handler.name])
        function = module.names.claim(f"run_{stem}")
        binding = self._part.define(handler.name, stem.upper())
        self.places[handler.name] = self._part.place(binding)
        inline = [each for each in handler.behaviors if not self._services.has_provider(each)]
        module.add(*expectations(module, self._plan, [handler, *inline]))
        module.add(*self._function(module, handler, function, binding.name))
        module.add(self._binding(module, handler, function, binding.name))

    def _function(self, module: Module, handler: Handler, name: str, binding: str) -> list[str]:
        kind = handler.kind
        awaits = any(map(self._plan.is_async, (handler, *handler.behaviors)))
        returns = handler.response
        # An async pipeline with nothing to await hands on its coroutine, which saves a frame.
        if kind in _WRAPPERS and not (awaits and kind is HandlerKind.ASYNC):
            returns = Instance(Ref("collections.abc", _WRAPPERS[kind]), (returns,))
        keyword = "async def" if awaits or kind is HandlerKind.STREAM else "def"
        parameters = [
            f"scope: {self._services.scope_type(module)}",
            f"request: {module.annotation(handler.request or NONE)}",
            "nested: bool",
        ]

        body: list[str] = []
        methods = []
        for behavior in handler.behaviors:
            if self._services.has_provider(behavior):
                value = self._services.instance(module, behavior)
            else:
                value = self._services.construct(module, behavior, column=50, binding=binding)
            local = module.names.claim(snake_case(behavior.ref.name))
            methods.append(f"{local}.{kind.value}")
            body.append(f"{local}: {module.annotation(behavior.type)} = {value}")
        data = [f"**{binding}.injected_data(scope)"] if handler.data_fields else []
        if handler.is_function:
            # Its services are built before its behaviors run, as those of a class are.
            ahead = body if methods else None
            last = self._services.construct(module, handler, column=24, extra=data, ahead=ahead)
        else:
            built = self._services.construct(module, handler, column=14, extra=data)
            body.append(f"handler = {built}")
            last = _HANDLE if handler.request else "handler.handle()"
        chain = _chain(module, kind, methods, last)
        body.append(f"return {'await ' * (awaits and kind is HandlerKind.ASYNC)}{chain}")
        header = bracketed(f"{keyword} {name}(", parameters, f") -> {module.annotation(returns)}:")
        return [header, *map(indent, body)]

    def _binding(self, module: Module, handler: Handler, function: str, name: str) -> str:
        binding = module.use(runtime(f"{handler.role.title()}Binding"))
        target = f"{name}: {binding} = {binding}"

        def serializer(type_: Type) -> str:
            return module.use(self._serializers.serializer(type_))

        arguments = [
            f"name={literal(handler.name)}",
            f"handler={module.use(handler.ref)}",
            f"pipeline={function}",
        ]
        if not handler.is_stored:
            return call(target, arguments)

        context = [
            call(
                module.use(runtime("ContextBinding")),
                [
                    f"key={literal(use.extractor.key)}",
                    f"extractor={self._services.provider(module, use.extractor)}",
                    f"snapshot={serializer(use.extractor.snapshot)}",
                    f"required={use.required}",
                ],
                column=8,
            )
            for use in (handler.context if handler.job else ())
        ]
        data = [
            data_field(module, x.name, x.type, serializer(x.type), required=not x.has_default)
            for x in handler.data_fields
        ]
        inboxes = {x.name: self._inbox(module, handler, x) for x in self._plan.inboxes(handler)}
        stored = stored_arguments(
            self._serializers.contract(handler),
            payload=serializer(handler.request) if handler.request else None,
            result=serializer(handler.response) if handler.response != NONE else None,
            context=context,
            data_fields=data,
            uses_steps=bool(self._plan.step_sources(handler)),
            inboxes=inboxes,
        )
        return call(target, [*arguments, f"is_async={handler.kind is HandlerKind.ASYNC}", *stored])

    def _inbox(self, module: Module, job: Handler, inbox: Receiving) -> str:
        """Name the parameters that inject it, since their annotations hold its constraints."""
        parameters = [
            f"({module.use(component.ref)}, {literal(dependency.name)})"
            for component, dependency, given in self._plan.step_parameters(job)
            if given == inbox
        ]
        serializer = module.use(self._serializers.serializer(inbox.message))
        constrained = module.use(runtime("constrained_inbox"))
        return call(constrained, [serializer, *parameters], column=12 + len(inbox.name))


def _chain(module: Module, kind: HandlerKind, methods: list[str], last: str) -> str:
    """Spell a call through the behaviors' methods, outermost first, that ends in `last`."""
    if not methods:
        return last
    inner = _chain(module, kind, methods[1:], last)
    rest = "handler.handle" if inner == _HANDLE else f"lambda request: {inner}"
    if kind is HandlerKind.STREAM:
        through = module.use(runtime("stream_through"))
        return call(through, [methods[0], "request", rest], column=24)
    return call(methods[0], ["request", rest], column=24)
