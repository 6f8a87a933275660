"""Find the functions that have Django's `@task`, which `handloom.django.TaskBackend` may run."""

from collections.abc import Iterable, Iterator
from itertools import chain

from handloom_codegen.dotted import absolute
from handloom_codegen.model.refs import Ref
from handloom_codegen.read import summary as s
from handloom_codegen.resolve.catalog import SourceCatalog
from handloom_codegen.resolve.scopes import SourceModule

_DECORATORS = {
    f"{package}{module}.task"
    for package in ("django.tasks", "django_tasks")
    for module in ("", ".base")
}
_MOST_IMPORTS = 5
"""How many of the project's own modules may pass the decorator on. It also ends a circle."""


def find_tasks(catalog: SourceCatalog, modules: Iterable[str]) -> Iterator[Ref]:
    sources = catalog.sources
    files = {name: sources.find(name) for name in modules}
    screenings = {name: sources.screening(each.path) for name, each in files.items() if each}
    imports = (each for found in screenings.values() for each in chain(*found.imports.values()))
    if not any(each.module.startswith("django") for each in imports):
        return
    for name, screening in screenings.items():
        decorators = {each for each in screening.applied if _is_task(catalog, f"{name}.{each}")}
        module = catalog.names.module(name) if decorators else None
        for binding in module.scope.bindings if isinstance(module, SourceModule) else ():
            statement = binding.statement
            # Under another decorator, or under a condition, its name might not be a task's.
            if isinstance(statement, s.Function) and not statement.guard.is_conditional:
                for outermost in statement.decorators[:1]:
                    value = outermost.value
                    written = value.callee if isinstance(value, s.Call) else value
                    if isinstance(written, s.Dotted) and str(written) in decorators:
                        yield binding.ref


def _is_task(catalog: SourceCatalog, dotted: str, imports_left: int = _MOST_IMPORTS) -> bool:
    """Follow a name through the project's imports, with no module parsed."""
    if dotted in _DECORATORS:
        return True
    sources, parts = catalog.sources, dotted.split(".")
    for length in range(len(parts) - 1, 0, -1) if imports_left else ():
        module = ".".join(parts[:length])
        if sources.is_own(module) and (file := sources.find(module)) and file.path:
            imports = sources.screening(file.path).imports
            rest = parts[length:]
            named = [(each, rest[1:]) for each in imports.get(rest[0], ())]
            for origin, after in named or [(each, rest) for each in imports.get("*", ())]:
                source = absolute(origin.module, module, is_package=file.is_package)
                imported = ".".join([source, *origin.attributes, *after])
                if _is_task(catalog, imported, imports_left - 1):
                    return True
            break
    return False
