"""The generated `App` and `Scope`, and the manifest by which they find the rest."""

from collections.abc import Iterable, Mapping

from handloom._util.project import Project
from handloom_codegen.emit.callers import Callers
from handloom_codegen.emit.pipelines import Pipelines
from handloom_codegen.emit.services import Services
from handloom_codegen.emit.source import Module, bracketed, call, indent, literal, runtime
from handloom_codegen.model.refs import Ref
from handloom_codegen.program import Handler
from handloom_codegen.wiring.plan import Plan

EXPORTS = ("App", "Handlers", "Jobs", "Scope")

_SCOPE = """\
class Scope({BaseScope}):
    app: App

    @property
    def handlers(self) -> Handlers:
        return Handlers(self._state.wiring, scope=self._state)

    @property
    def jobs(self) -> Jobs:
        return Jobs(self._state.wiring, scope=self._state)"""

_APP = """\
class App({BaseApp}[Scope]):
    _manifest = MANIFEST
    _scope_class = Scope

    @{cached_property}
    def handlers(self) -> Handlers:
        return Handlers(self._wiring, scope=None)

    @{cached_property}
    def jobs(self) -> Jobs:
        return Jobs(self._wiring, scope=None)"""


def emit_app(
    plan: Plan, project: Project, callers: Callers, services: Services, pipelines: Pipelines
) -> dict[str, str]:
    program = plan.program
    # In a namespace's body, a handler's attribute would hide an import of the same name.
    reserved = [*EXPORTS, "MANIFEST", *(handler.attribute for handler in program.handlers)]
    module = Module(f"{plan.package}.app", "The application, and its scopes.", reserved)
    _write_namespace(module, "Handlers", program.handlers, callers.invokers)
    _write_namespace(module, "Jobs", program.jobs, callers.schedulers)

    def places(handlers: Iterable[Handler]) -> dict[str, str]:
        return {handler.name: literal(pipelines.places[handler.name]) for handler in handlers}

    settings = ("behaviors", "middleware", "listeners")
    fields = {
        "package": literal(plan.package),
        "handlers": _mapping(places(each for each in program.handlers if not each.job)),
        "jobs": _mapping(places(program.jobs)),
        "services": _mapping({k: _texts(v) for k, v in sorted(services.index.items())}),
        "middleware": _texts(map(services.place, program.middleware)),
        "listeners": _texts(map(services.place, program.listeners)),
        "settings": _mapping({name: _texts(getattr(project, name)) for name in settings}),
    }
    manifest = module.use(runtime("Manifest"))
    module.add(
        call(f"MANIFEST = {manifest}", [f"{name}={value}" for name, value in fields.items()])
    )
    module.add(_SCOPE.format(BaseScope=module.use(runtime("BaseScope"))))
    module.add(
        _APP.format(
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
    module: Module, name: str, handlers: Iterable[Handler], classes: Mapping[str, Ref]
) -> None:
    lines = []
    for handler in handlers:
        lazy = module.use(runtime("Lazy"))
        ref = classes[handler.name]
        target = f"{handler.attribute}: {lazy}[{module.mention(ref)}] = {lazy}"
        lines.append(call(target, [literal(ref.module), literal(ref.name)], column=4))
    base = module.use(runtime("Namespace"))
    module.add(f"class {name}({base}):", *map(indent, lines or ["pass"]))


def _mapping(values: Mapping[str, str]) -> str:
    return bracketed("{", [f"{literal(key)}: {values[key]}" for key in values], "}", column=14)


def _texts(texts: Iterable[str]) -> str:
    return bracketed("[", [literal(text) for text in texts], "]", column=22)
