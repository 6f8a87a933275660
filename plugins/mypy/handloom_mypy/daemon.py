"""Tell dmypy when to check a module's declarations again.

The daemon takes in a plugin's dependencies only when it reads a module afresh, not when it checks
one again, so they cannot be limited to what the rules read last time. Each module instead has a
trigger that fires when it, or anything that it imports, changes its interface or its outline.
"""

from collections.abc import Iterator

from mypy.nodes import Import, ImportAll, ImportFrom, MypyFile, TypeInfo
from mypy.server.trigger import make_trigger, make_wildcard_trigger
from mypy.util import correct_relative_import

from handloom_mypy import outlines
from handloom_mypy.workspace import Workspace

_PROJECT = make_trigger("handloom@project")
_CONTRACTS = make_trigger("handloom@contracts")


def add_triggers(file: MypyFile, workspace: Workspace) -> None:
    if not outlines.is_wanted(file):
        return
    module = file.fullname

    def link(source: str, target: str) -> None:
        file.plugin_deps.setdefault(source, set()).add(target)

    link(make_wildcard_trigger(module), _changed(module))
    for name, symbol, _ in file.local_definitions():
        if isinstance(symbol.node, TypeInfo):
            link(make_wildcard_trigger(name), _changed(module))
    for imported in _imports(file):
        link(_changed(imported), _changed(module))

    if module in workspace.hook_modules or module in dict(workspace.behaviors):
        link(_changed(module), _PROJECT)
    if workspace.is_output(module):
        link(make_trigger(f"{module}.{outlines.SYMBOL}"), _CONTRACTS)
    if workspace.traits(module, file.path).may_store:
        for trigger in (_changed(module), _PROJECT, _CONTRACTS):
            link(trigger, module)


def _changed(module: str) -> str:
    return make_trigger(f"{module}.handloom@changed")


def _imports(file: MypyFile) -> Iterator[str]:
    for statement in file.imports:
        if isinstance(statement, Import):
            for name, _ in statement.ids:
                parts = name.split(".")
                yield from (".".join(parts[: end + 1]) for end in range(len(parts)))
        elif isinstance(statement, ImportFrom | ImportAll):
            in_package = file.is_package_init_file()
            source, _ = correct_relative_import(
                file.fullname, statement.relative, statement.id, in_package
            )
            yield source
            if isinstance(statement, ImportFrom):
                yield from (f"{source}.{name}" for name, _ in statement.names)
