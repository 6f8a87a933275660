"""The generated `App` and `Scope`, and the manifest by which they find the rest."""

from collections.abc import Iterable, Mapping

from handloom._util.project import Project
from handloom.declarations.names import attribute_name
from handloom_codegen.emit import events
from handloom_codegen.emit.callers import Callers
from handloom_codegen.emit.layout import Sections
from handloom_codegen.emit.pipelines import Pipelines
from handloom_codegen.emit.serializers.package import SerializerEmitter
from handloom_codegen.emit.services import Services
from handloom_codegen.emit.source import Module, runtime
from handloom_codegen.emit.text import LINE_LENGTH, bracketed, call, indent, literal
from handloom_codegen.model.refs import Ref
from handloom_codegen.program import Handler, Program
from handloom_codegen.wiring.plan import Plan

EXPORTS = ("App", "Handlers", "Jobs", "Scope", "Steps")

_SCOPE = """\
class Scope({BaseScope}, {Publisher}):
    app: App

    @property
    def handlers(self) -> Handlers:
        return Handlers(self._state.wiring, scope=self._state)

    @property
    def jobs(self) -> Jobs:
        return Jobs(self._state.wiring, scope=self._state)"""

_APP = """\
class App({BaseApp}[Scope], {Publisher}):
    _manifest = MANIFEST
    _scope_class = Scope

    @{cached_property}
    def handlers(self) -> Handlers:
        return Handlers(self._wiring, scope=None)

    @{cached_property}
    def jobs(self) -> Jobs:
        return Jobs(self._wiring, scope=None)"""


def emit_app(
    plan: Plan,
    project: Project,
    callers: Callers,
    services: Services,
    pipelines: Pipelines,
    serializers: SerializerEmitter,
) -> dict[str, str]:
    program = plan.program
    # In a namespace's body, a handler's attribute would hide an import of the same name.
    reserved = [*EXPORTS, "MANIFEST", *(handler.attribute for handler in program.handlers)]
    module = Module(f"{plan.package}.app", "The application, and its scopes.", reserved)
    sections = Sections(program)
    _write_namespace(module, sections, "Handlers", callers.invokers)
    _write_namespace(module, sections, "Jobs", callers.schedulers)
    _write_namespace(module, sections, "Steps", callers.steps, base="BaseSteps")

    def places(handlers: Iterable[Handler]) -> str:
        names = (handler.name for handler in handlers)
        return sections.mapping({x: f"{literal(x)}: {literal(pipelines.places[x])}" for x in names})

    settings = ("behaviors", "middleware", "listeners")
    fields = {
        "package": literal(plan.package),
        "handlers": places(each for each in program.handlers if not each.is_stored),
        "jobs": places(program.jobs),
        "services": _mapping({k: _texts(v) for k, v in sorted(services.index.items())}),
        "middleware": _texts(map(services.place, program.middleware)),
        "listeners": _texts(map(services.place, program.listeners)),
        "settings": _mapping({name: _texts(getattr(project, name)) for name in settings}),
    }
    if program.subscribers:
        fields["subscribers"] = literal(events.PLACE)
    if program.steps:
        fields["steps"] = places(program.steps)
        digests = {step.name: literal(serializers.contract(step)) for step in program.steps}
        entries = {name: f"{literal(name)}: {digest}" for name, digest in digests.items()}
        fields["step_contracts"] = sections.mapping(entries)
    manifest = module.use(runtime("Manifest"))
    module.add(
        call(f"MANIFEST = {manifest}", [f"{name}={value}" for name, value in fields.items()])
    )
    publisher = _publisher(module, program)
    module.add(_SCOPE.format(BaseScope=module.use(runtime("BaseScope")), Publisher=publisher))
    module.add(
        _APP.format(
            Publisher=publisher,
            BaseApp=module.use(runtime("BaseApp")),
            cached_property=module.use(Ref("functools", "cached_property")),
        )
    )

    index = Module(
        f"{plan.package}.__init__", "Typed entry points to the application's handlers and jobs."
    )
    exported = [literal(index.use(Ref(module.name, name))) for name in EXPORTS]
    # Only a table of names, by which job data finds the serializer of a payload's class.
    exported.append(literal(index.use(Ref(plan.package, "serializers"))))
    index.add(bracketed("__all__ = [", exported, "]"))
    return {"__init__.py": index.render(), "app.py": module.render()}


def _write_namespace(
    module: Module,
    sections: Sections,
    title: str,
    classes: Mapping[str, Ref],
    base: str = "Namespace",
) -> None:
    lines = {}
    for name, ref in classes.items():
        lazy = module.use(runtime("Lazy"))
        # Through the part's index, so that a new handler adds no import here.
        package, part, _ = ref.module.rsplit(".", 2)
        annotation = f"{lazy}[{module.mention(Ref(package, f'{part}.{ref.name}'))}]"
        place = f"{literal(f'{package}.{part}')}, {literal(ref.name)}"
        lines[name] = f"{attribute_name(name)}: {annotation} = {lazy}({place})"
    base = module.use(runtime(base))
    module.add(f"class {title}({base}):", indent(sections.lines(lines) if lines else "pass"))


def _publisher(module: Module, program: Program) -> str:
    """Spell the base class by which only an event with a subscriber can be published."""
    classes = sorted({event for each in program.subscribers for event in each.events}, key=str)
    blocking = [x for x in classes if not any(s.is_awaited for s in program.subscribers_of(x))]
    unions = (
        " | ".join(map(module.annotation, each)) or module.mention(Ref("typing", "Never"))
        for each in (classes, blocking)
    )
    return f"{module.use(runtime('Publisher'))}[{', '.join(map(literal, unions))}]"


def _mapping(values: Mapping[str, str]) -> str:
    """An entry to a line however short, so that additions merge."""
    return bracketed("{", [f"{literal(k)}: {values[k]}" for k in values], "}", column=LINE_LENGTH)


def _texts(texts: Iterable[str]) -> str:
    return bracketed("[", [literal(text) for text in texts], "]", column=22)
