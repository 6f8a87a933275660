"""Find the functions that are tasks, and the project's Celery apps."""

import re
from collections.abc import Iterator

import libcst as cst

from handloom.errors import ConfigError
from handloom_codegen.adopt.codebase import Codebase
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.syntax import below, last_name
from handloom_codegen.adopt.tasks import Choices, Task

_DECORATORS = {
    "celery": ("celery.shared_task", "celery.app.shared_task", "celery.current_app.task"),
    "dramatiq": ("dramatiq.actor", "dramatiq.actor.actor"),
}


def find_tasks(codebase: Codebase, choices: Choices) -> Iterator[Task]:
    assumed = (re.escape(each.rpartition(".")[2]) for each in choices.assumed_bases)
    words = "|".join(["task", "actor", *assumed])
    for file in codebase.matching(rf"@[\w.]*(?:{words})\b|(?:shared_task|\bactor) as "):
        if isinstance(file.parsed, str) and choices.library.encode() in file.content:
            raise ConfigError(
                f"{file.shown} may hold tasks, and is not valid Python: {file.parsed}"
            )
        for node, parent in file.parents.items():
            if isinstance(node, cst.Decorator) and isinstance(parent, cst.FunctionDef):
                maker = codebase.name_of(file, node.decorator)
                if is_native(codebase, choices, maker) or _wraps(codebase, choices, maker):
                    yield Task(codebase, choices, file, parent, node, maker)


def is_native(codebase: Codebase, choices: Choices, decorator: str) -> bool:
    """Whether a decorator is the library's own."""
    if decorator in _DECORATORS[choices.library]:
        return True
    owner, _, method = decorator.rpartition(".")
    defined = (
        codebase.definition(owner) if (choices.library, method) == ("celery", "task") else None
    )
    if not defined:
        return False
    # An app may come from a factory, so its module's or the factory's imports have to tell.
    file, name = defined
    value = file.assigned(name)
    maker = codebase.definition(codebase.name_of(file, value)) if value else None
    homes = [file, maker[0]] if maker else [file]
    return any(x.partition(".")[0] == "celery" for home in homes for _, _, x in home.imports)


def _wraps(codebase: Codebase, choices: Choices, decorator: str) -> bool:
    """Whether a decorator is the project's own, and applies the library's."""
    if not (defined := codebase.definition(decorator)):
        return False
    file, name = defined
    inside = below(file.assigned(name) or file.parents[name])
    names = (codebase.name_of(file, x) for x in inside if isinstance(x, cst.Name | cst.Attribute))
    return any(is_native(codebase, choices, each) for each in names)


def celery_apps(codebase: Codebase) -> Iterator[tuple[File, cst.Call]]:
    for file in codebase.matching(r"Celery\("):
        for node in () if file.is_test else file.parents:
            if isinstance(node, cst.Call) and last_name(node) == "Celery":
                yield file, node
