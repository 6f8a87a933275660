"""Tell dmypy when to check a module's declarations again.

The daemon takes in a plugin's dependencies only when it reads a module afresh, not when it checks
one again, so they cannot be limited to what the rules read last time. Each module instead has a
trigger that fires when it, or anything that it imports, changes its interface or its outline.
"""

from collections.abc import Iterator
from functools import partial

from mypy.nodes import (
    SYMBOL_FUNCBASE_TYPES,
    Decorator,
    Import,
    ImportAll,
    ImportFrom,
    MypyFile,
    TypeInfo,
)

from handloom_mypy import outlines
from handloom_mypy.internals import (
    HIDDEN_SYMBOL,
    add_daemon_dependency,
    correct_relative_import,
    make_trigger,
    make_wildcard_trigger,
)
from handloom_mypy.workspace import Workspace

_PROJECT = make_trigger("handloom@project")
_CONTRACTS = make_trigger("handloom@contracts")


def add_triggers(file: MypyFile, workspace: Workspace) -> None:
    if not outlines.is_wanted(file):
        return
    module = file.fullname
    link = partial(add_daemon_dependency, file)
    traits = workspace.traits(module, file.path)
    # To the daemon, a module's name means its top level alone, without the functions' bodies.
    targets = [module] if traits.may_store else []

    link(make_wildcard_trigger(module), _changed(module))
    for name, symbol, _ in file.local_definitions():
        if isinstance(symbol.node, TypeInfo):
            link(make_wildcard_trigger(name), _changed(module))
        elif traits.may_call and isinstance(symbol.node, (Decorator, *SYMBOL_FUNCBASE_TYPES)):
            targets.append(name)
    for imported in _imports(file):
        link(_changed(imported), _changed(module))

    if module in workspace.hook_modules or module in dict(workspace.behaviors):
        link(_changed(module), _PROJECT)
    if workspace.is_output(module):
        link(make_trigger(f"{module}.{HIDDEN_SYMBOL}"), _CONTRACTS)
    for target in targets:
        for trigger in (_changed(module), _PROJECT, _CONTRACTS):
            link(trigger, target)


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
