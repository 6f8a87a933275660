"""From a project's settings and sources to its checked, wired program."""

from collections.abc import Iterator

from msgspec.structs import replace

from handloom._util.suggestions import did_you_mean
from handloom_codegen.diagnostics import BuildError, Code, Diagnostic, Finding
from handloom_codegen.dotted import is_within
from handloom_codegen.model.refs import Location, Ref
from handloom_codegen.read import summary as s
from handloom_codegen.read.sources import Sources
from handloom_codegen.resolve.branches import unchecked_constraints
from handloom_codegen.resolve.catalog import SETTINGS, SourceCatalog
from handloom_codegen.resolve.discovery import Discovery
from handloom_codegen.resolve.django_tasks import find_tasks
from handloom_codegen.resolve.names import External, Missing
from handloom_codegen.resolve.scopes import Binding
from handloom_codegen.rules.program import build_program
from handloom_codegen.wiring import Plan, wire


def analyse(sources: Sources) -> Plan:
    """Resolve, check and wire a project, or raise a `BuildError` with all that is wrong with it."""
    catalog = SourceCatalog(sources)
    discovery = Discovery(catalog)
    settings = _Settings(catalog)
    modules = settings.modules()
    for module in modules:
        discovery.scan(module)
    project = sources.project
    program, diagnostics = build_program(
        catalog,
        discovery.candidates,
        behaviors=list(settings.classes("behaviors", project.behaviors)),
        middleware=list(settings.classes("middleware", project.middleware)),
        listeners=list(settings.classes("listeners", project.listeners)),
    )
    tasks = sorted({ref.fullname for ref in find_tasks(catalog, modules)})
    program = replace(program, django_tasks=tuple(tasks))
    diagnostics += unchecked_constraints(catalog)
    plan = wire(program, sources.output_package)
    # Syntax errors are reported alone, since the other findings may only follow from them.
    findings = list(_syntax_errors(catalog))
    if not findings:
        found = [*settings.diagnostics, *discovery.diagnostics, *diagnostics, *plan.diagnostics]
        located = (each.located(catalog) for each in found)
        findings = [each for each in located if not _is_silenced(each, sources)]
    if findings:
        raise BuildError(findings)
    return plan


class _Settings:
    """The names in `[tool.handloom]`, looked up."""

    def __init__(self, catalog: SourceCatalog) -> None:
        self._names = catalog.names
        self._sources = catalog.sources
        self.diagnostics: list[Diagnostic] = []

    def modules(self) -> list[str]:
        project = self._sources.project
        if not project.packages:
            self._report("packages", 'is empty; list what to scan, as in packages = ["shop"]')
        modules = set()
        for package in project.packages:
            found = self._sources.modules(package)
            if is_within(package, self._sources.output_package):
                problem = f"would hold the package {package!r}; give it a folder of its own"
                self._report("output", problem, project.output)
            elif not found:
                problem = (
                    f"has {package!r}, but roots = {list(project.roots)} hold no such package, "
                    "and none is installed"
                )
                beside = (path.stem for root in project.import_roots for path in root.glob("*"))
                hint = did_you_mean(package, set(beside) - {package})
                self._report("packages", problem + hint, package)
            modules.update(found)
        return sorted(modules)

    def classes(self, key: str, names: tuple[str, ...]) -> Iterator[Ref]:
        for name in names:
            target = self._names.unalias(self._names.qualified(name))
            if (isinstance(target, Binding) and isinstance(target.statement, s.Class)) or (
                isinstance(target, External) and target.ref.package == "handloom"
            ):
                yield target.ref
            elif ":" in name:
                self._report(key, f"has {name!r}; write {name.replace(':', '.')!r}", name)
            else:
                reason = target.reason if isinstance(target, Missing) else "it is not a class"
                self._report(key, f"has {name!r}, but {reason}", name)

    def _report(self, key: str, problem: str, entry: str | None = None) -> None:
        message = f"[tool.handloom] {key} {problem}"
        self.diagnostics.append(Diagnostic(Code.CONFIG, message, self._locate(entry)))

    def _locate(self, entry: str | None) -> Location:
        """Where a string first stands in our table. The TOML reader keeps no positions."""
        text = (self._sources.project.root / SETTINGS.path).read_text(encoding="utf-8-sig")
        table = text.find("[tool.handloom]")
        start = max(text.find(f"{quote}{entry}{quote}", max(table, 0)) for quote in "'\"")
        start = max(start, table)
        if start < 0:
            return SETTINGS
        line = text.count("\n", 0, start) + 1
        return Location(SETTINGS.path, line, start - text.rfind("\n", 0, start))


def _syntax_errors(catalog: SourceCatalog) -> Iterator[Finding]:
    """Report the project's unreadable files. A library's show up as unresolved names instead."""
    sources = catalog.sources
    for module, (path, problem) in catalog.names.unreadable.items():
        if sources.is_own(module):
            yield Finding(
                Location(sources.display_path(path), *problem.at), Code.SYNTAX, problem.message
            )


def _is_silenced(finding: Finding, sources: Sources) -> bool:
    if not finding.code.is_advisory:
        return False
    path, line, _ = finding.location
    return finding.is_silenced_by(sources.line(str(sources.project.root / path), line))
