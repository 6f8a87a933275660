"""The steps in order: find the tasks, convert their uses and definitions, check, and rewrite."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from handloom._util.project import Project
from handloom.declarations.names import default_name, kebab_case
from handloom.errors import ConfigError
from handloom_codegen.adopt.app_module import AppModule
from handloom_codegen.adopt.checking import job_attributes, leave_refused
from handloom_codegen.adopt.codebase import Codebase
from handloom_codegen.adopt.definitions import check_declaration, convert_definition
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.finding import find_tasks
from handloom_codegen.adopt.rewriting import rewrite, tidy
from handloom_codegen.adopt.settings import Settings
from handloom_codegen.adopt.tables import leave_tied
from handloom_codegen.adopt.tasks import Choices, Obstacle, Remark, Task
from handloom_codegen.adopt.uses import Uses
from handloom_codegen.dotted import is_within


class Plan(NamedTuple):
    choices: Choices
    app: AppModule
    converted: list[Task]
    left: list[Task]
    notes: list[Remark]
    files: dict[File, bytes]
    """The new content of each file that changes."""


def plan(project: Project, choices: Choices) -> Plan:
    """Work out the whole conversion, and write nothing."""
    codebase = Codebase(project)
    app = AppModule(codebase)
    if choices.library == "celery" and app.is_on_celery:
        choices = replace(choices, on_celery=True)
    settings = Settings(codebase, choices)
    found = list(find_tasks(codebase, choices))
    _name_jobs(found, job_attributes(project))
    tasks = _selected(codebase, found, choices.only)

    _each(tasks, check_declaration)
    uses = Uses(codebase, [task for task in tasks if not task.left], app, settings)
    uses.convert()
    _each(tasks, partial(convert_definition, settings=settings))
    leave_refused(codebase, tasks)
    leave_tied(tasks)

    converted = [task for task in tasks if not task.left]
    left = [task for task in tasks if task.left]
    if not converted:
        return Plan(choices, app, [], left, [], {})
    if choices.on_celery:
        app.take_over(converted)
    touched = dict.fromkeys(edit.file for task in converted for edit in task.edits)
    files = {file: tidy(codebase, file, rewrite(file, converted), uses.through) for file in touched}
    if not app.file.path.exists():
        files.setdefault(app.file, app.file.content)
    notes = {*settings.remarks(), *(note for task in converted for note in task.notes)}
    return Plan(choices, app, converted, left, sorted(notes), files)


def _each(tasks: Sequence[Task], step: Callable[[Task], None]) -> None:
    for task in tasks:
        try:
            if not task.left:
                step(task)
        except Obstacle as obstacle:
            task.left = obstacle.remark


def _selected(codebase: Codebase, tasks: list[Task], only: Sequence[str]) -> list[Task]:
    for chosen in only:
        is_module = any(is_within(module, chosen) for module in codebase.modules)
        if not (is_module or codebase.definition(chosen)):
            raise ConfigError(f"the project has no module, package or task {chosen!r}")
    return [task for task in tasks if not only or is_within(task.dotted, *only)]


def _name_jobs(tasks: Sequence[Task], taken: Collection[str]) -> None:
    """Keep a name that the task was given. Namesakes are told apart by their modules."""
    for task in tasks:
        name = task.message_name
        is_kept = name not in (task.dotted, task.name) and re.fullmatch(r"[A-Za-z][\w.-]*", name)
        task.job_name = name if is_kept else default_name(task.name)
    for start in (1, 0):  # The top package is named only where the rest is not enough.
        counts = Counter([*taken, *(task.attribute for task in tasks)])
        for task in tasks:
            if counts[task.attribute] > 1:
                parts = [each for each in task.file.module.split(".")[start:] if each != "tasks"]
                task.job_name = kebab_case("_".join([*parts, task.name]))
