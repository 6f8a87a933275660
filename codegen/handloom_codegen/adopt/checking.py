"""Run the generator's rules on the converted definitions, before anything is written."""

from collections.abc import Sequence

import libcst as cst

from handloom._util.project import Project
from handloom_codegen.adopt.codebase import Codebase
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.rewriting import rewrite
from handloom_codegen.adopt.tasks import Remark, Task
from handloom_codegen.cache import Cache
from handloom_codegen.diagnostics import BuildError, Finding
from handloom_codegen.generate import load_plan
from handloom_codegen.read.sources import Sources
from handloom_codegen.resolve.program import analyse


def job_attributes(project: Project) -> list[str]:
    """The names under `app.jobs` and `app.handlers` that the project has already."""
    return [each.attribute for each in load_plan(project.root).program.handlers]


def leave_refused(codebase: Codebase, tasks: Sequence[Task]) -> None:
    """Leave each task that the generator would refuse. Raise `BuildError` for other findings."""
    project = codebase.project
    cache = Cache(project.root)
    while tasks := [task for task in tasks if not task.left]:
        files = {file.shown: rewrite(file, tasks) for file in {task.file for task in tasks}}
        edited = {str(file.path): file.content for file in files.values()}
        try:
            analyse(Sources(project, cache, edited))
        except BuildError as error:
            for finding in error.findings:
                task = _blamed(finding, files.get(finding.location.path), tasks)
                if task and not task.left:
                    task.left = Remark.at(task.file, task.function, finding.message)
            if not any(task.left for task in tasks):
                raise
        else:
            return


def _blamed(finding: Finding, file: File | None, tasks: Sequence[Task]) -> Task | None:
    """The task in whose definition a finding lies."""
    name = None
    for each in file.tree.body if file else ():
        start = next(iter(getattr(each, "decorators", ())), each)
        if file and file.line(start) <= finding.location.line:
            name = each.name.value if isinstance(each, cst.FunctionDef) else None
    return next((x for x in tasks if file and (x.file.shown, x.name) == (file.shown, name)), None)
