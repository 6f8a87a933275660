"""Providers: for each service, a function that gives a scope's instance of it."""

from collections import defaultdict
from collections.abc import Sequence

from handloom_codegen.emit.callers import Callers
from handloom_codegen.emit.expectations import expectations
from handloom_codegen.emit.layout import Part
from handloom_codegen.emit.source import Module, runtime
from handloom_codegen.emit.text import bracketed, call, indent, literal, snake_case
from handloom_codegen.model.classes import class_facts
from handloom_codegen.model.config import is_settings
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import ANY, Instance, NewType, Type
from handloom_codegen.program import Behavior, Component, Service
from handloom_codegen.wiring.plan import Plan
from handloom_codegen.wiring.sources import (
    Ambient,
    Caller,
    Provided,
    Publishing,
    Receiving,
    Sent,
    Source,
)

PROVIDER = runtime("Provider")


class Services:
    """Writes the providers, and the constructor calls that use them."""

    def __init__(self, plan: Plan, callers: Callers) -> None:
        self._plan = plan
        self._callers = callers
        self._silenced: set[Module] = set()
        self._part = Part(plan.package, "services", "Providers for the services of {}.", "module")
        program = plan.program
        self._once = {each.ref for each in (*program.middleware, *program.listeners)}
        self._once |= {each.ref for each in program.services if each.lifetime == "singleton"}

        extractors = [use.extractor for each in program.handlers for use in each.context]
        others = (*extractors, *self._shared_behaviors(), *program.middleware, *program.listeners)
        self._roles: dict[Ref, dict[type, Component]] = defaultdict(dict)
        """A class may be both an extractor and a service, say. It is built as the last listed."""
        for each in (*others, *program.services):
            self._roles[each.ref][type(each)] = each
        self._components = {
            ref: [*roles.values()][-1] for ref, roles in sorted(self._roles.items())
        }
        self._builders = {ref: self._define(ref, ref.name) for ref in self._components}
        self._functions = {
            key: self._builders[service.ref]
            if self._is_own_key(service, key)
            else self._define(service.ref, str(key))
            for key, service in plan.providers.items()
        }
        self.index: dict[str, list[str]] = defaultdict(list)
        """The modules of providers, by the `__name__` of each type that they provide."""
        self._write()

    def files(self) -> dict[str, str]:
        return self._part.files()

    def place(self, component: Component) -> str:
        return self._part.place(self._builders[component.ref])

    def has_provider(self, component: Component) -> bool:
        return component.ref in self._builders

    def provider(self, module: Module, component: Component) -> str:
        """Spell the runtime's `Provider` of an extractor."""
        function = _reach(module, self._builders[component.ref])
        return f"{module.use(PROVIDER)}({module.use(component.ref)}, {function})"

    def instance(self, module: Module, component: Component) -> str:
        """Spell the scope's instance of a component that has a provider."""
        return self._provided(module, self._builders[component.ref], component)

    def construct(
        self,
        module: Module,
        component: Component,
        *,
        column: int,
        binding: str = "",
        extra: Sequence[str] = (),
        ahead: list[str] | None = None,
    ) -> str:
        """Spell a call of a constructor or function, by position where it can be: that is faster.

        Given `ahead`, it adds statements there that build the services before the call is made.
        """
        arguments: list[str] = []
        for index, (parameter, source) in enumerate(self._plan.arguments(component)):
            value = self._argument(module, component, source, binding)
            if ahead is not None and not parameter.is_sent:
                local = module.names.claim(parameter.name)
                ahead.append(f"{local} = {value}")
                value = local
            by_position = parameter.position == index and not parameter.keyword_only
            if not by_position and parameter.site.ref.name == f"_{parameter.name}":
                self._silence_pyright(module)
            arguments.append(value if by_position else f"{parameter.name}={value}")
        callee = module.use(component.ref)
        if is_settings(self._plan.program.catalog, Instance(component.ref)):
            # Type checkers take its fields for parameters, though the environment fills them.
            factory = f"{module.mention(Ref('collections.abc', 'Callable'))}[[], {callee}]"
            callee = f"{module.use(Ref('typing', 'cast'))}({literal(factory)}, {callee})"
        return call(callee, [*arguments, *extra], column=column)

    def scope_type(self, module: Module) -> str:
        return module.mention(runtime("AppScope"))

    def _silence_pyright(self, module: Module) -> None:
        if module not in self._silenced:
            self._silenced.add(module)
            module.add(
                "# attrs takes a field `_name` as `name=`, which pyright does not know.",
                "# pyright: reportCallIssue=false",
            )

    def _shared_behaviors(self) -> list[Behavior]:
        """Return those that one instance can serve for all the handlers of a scope."""
        variants: dict[Ref, dict[object, Behavior]] = defaultdict(dict)
        for handler in self._plan.program.handlers:
            for behavior in handler.behaviors:
                variants[behavior.ref][behavior.dependencies] = behavior
        return [
            behavior
            for behavior, *others in map(dict.values, variants.values())
            if not others
            and all(
                source is not Ambient.HANDLER_INFO for _, source in self._plan.arguments(behavior)
            )
        ]

    def _define(self, source: Ref, name: str) -> Ref:
        return self._part.define(source.module, f"provide_{snake_case(name)}")

    def _is_own_key(self, service: Service, key: Type) -> bool:
        """Tell whether the instance is kept under this type, and not only returned for it."""
        return key == service.type and self._plan.providers.get(key) is service

    def _write(self) -> None:
        by_module: dict[str, list[Component]] = defaultdict(list)
        for ref, component in self._components.items():
            by_module[ref.module].append(component)
        keys: dict[Ref, list[Type]] = defaultdict(list)
        for key, service in self._plan.providers.items():
            keys[service.ref].append(key)

        for components in by_module.values():
            module = self._part.module_for(components[0].ref.module)
            roles = [role for each in components for role in self._roles[each.ref].values()]
            module.add(*expectations(module, self._plan, roles))
            listed = []
            for component in components:
                self._write_builder(module, component)
                for key in keys[component.ref]:
                    function = self._functions[key]
                    if function != self._builders[component.ref]:
                        value = self.instance(module, component)
                        if isinstance(key, NewType):
                            cast = module.use(Ref("typing", "cast"))
                            value = f"{cast}({module.expression(key)}, {value})"
                        self._write_provider(
                            module, function, component, module.expression(key), key, value
                        )
                    listed.append(
                        f"{module.use(PROVIDER)}({module.expression(key)}, {function.name})"
                    )
                    name = key.ref.name if isinstance(key, Instance | NewType) else str(key)
                    self.index[name].append(self._part.place(function).partition(":")[0])
            if listed:
                module.add(bracketed("PROVIDERS = [", listed, "]"))

    def _write_builder(self, module: Module, component: Component) -> None:
        is_async = self._plan.is_async(component)
        key = module.use(component.ref)
        type_: Type = Instance(component.ref)
        value = self.construct(module, component, column=40)
        if isinstance(component, Service):
            type_ = component.type
            if self._is_own_key(component, type_):
                key = module.expression(type_)
            if component.is_async and component.has_cleanup:
                value = f"await scope.enter({value})"
            elif component.is_async:
                value = f"await {value}"
            elif component.has_cleanup:
                value = f"scope.enter_sync({value})"

        # Whatever awaits, or is shared between threads, could otherwise be built twice.
        if is_async or component.ref in self._once:
            build = module.names.claim(f"build_{snake_case(component.ref.name)}")
            module.add(self._signature(module, build, component, type_), indent(f"return {value}"))
            owner = "scope.wiring.singletons" if component.ref in self._once else "scope"
            value = f"await {owner}.once" if is_async else f"{owner}.once_sync"
            value += f"({key}, {build})"
        self._write_provider(module, self._builders[component.ref], component, key, type_, value)

    def _write_provider(
        self, module: Module, function: Ref, component: Component, key: str, type_: Type, value: str
    ) -> None:
        module.add(
            self._signature(module, function.name, component, type_),
            f"    instances: dict[object, {self._annotation(module, type_)}] = scope.instances",
            f"    if {key} not in instances:",
            # Of two threads that share a scope and build at once, both get the first's instance.
            indent(f"return instances.setdefault({key}, {value})", 2),
            f"    return instances[{key}]",
        )

    def _signature(self, module: Module, name: str, component: Component, type_: Type) -> str:
        keyword = "async def" if self._plan.is_async(component) else "def"
        returns = self._annotation(module, type_)
        return f"{keyword} {name}(scope: {self.scope_type(module)}) -> {returns}:"

    def _annotation(self, module: Module, type_: Type) -> str:
        """Spell a type for strict checkers, which refuse a generic class without arguments."""
        if isinstance(type_, Instance) and type_.ref in self._components and not type_.args:
            facts = class_facts(self._plan.program.catalog, type_.ref)
            type_ = Instance(type_.ref, (ANY,) * len(facts.type_parameters if facts else ()))
        return module.annotation(type_)

    def _provided(self, module: Module, function: Ref, component: Component) -> str:
        return f"{'await ' * self._plan.is_async(component)}{_reach(module, function)}(scope)"

    def _argument(self, module: Module, consumer: Component, source: Source, binding: str) -> str:
        # What outlives scopes must use whichever one is current at each call.
        scope = "scope=None" if consumer.ref in self._once else "scope"
        match source:
            case Provided(key, service):
                return self._provided(module, self._functions[key], service)
            case Sent(name):
                return f"request.{name}"
            case Publishing():
                return f"{module.use(runtime('Publisher'))}(scope.wiring, {scope})"
            case Receiving():
                return f"{module.use(runtime('Inbox'))}({literal(source.name)})"
            case Ambient.STEPS:
                return (
                    f"{module.use(Ref(f'{self._plan.package}.app', 'Steps'))}(scope.wiring, scope)"
                )
            case Caller(role, handler):
                classes = self._callers.invokers if role == "Invoker" else self._callers.schedulers
                return f"{module.use(classes[handler.name])}(scope.wiring, {scope})"
            case Ambient.DETAILS | Ambient.EXECUTION:
                execution = f'scope.require_execution("{consumer.ref.qualname}")'
                return f"{execution}.details" if source is Ambient.DETAILS else execution
            case Ambient.DETAILS_OR_NONE:
                return "scope.execution.details if scope.execution else None"
            case Ambient.EXECUTION_OR_NONE:
                return "scope.execution"
            case Ambient.HANDLER_INFO:
                return f"{binding}.info(nested)"
            case Ambient.APP:
                return "scope.wiring.app"
            case Ambient.SCOPE:
                return f"{module.use(runtime('public_scope'))}(scope)"
        raise AssertionError(f"wiring has already refused {source}")


def _reach(module: Module, function: Ref) -> str:
    """Name a provider through its module, since two such modules may import each other."""
    if function.module == module.name:
        return function.name
    package, _, stem = function.module.rpartition(".")
    return module.use(Ref(package, f"{stem}.{function.name}"))
