"""The module that holds the project's App, from which call sites import it."""

from collections.abc import Sequence
from functools import cached_property

import libcst as cst

from handloom.errors import ConfigError
from handloom_codegen.adopt.codebase import Codebase
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.finding import celery_apps
from handloom_codegen.adopt.syntax import below, last_name, quoted
from handloom_codegen.adopt.tasks import Obstacle, Task
from handloom_codegen.dotted import sibling
from handloom_codegen.scaffold import django

_MODULE = '"""The project\'s Handloom App."""\n\nfrom {output} import App\n\napp = App()\n'


class AppModule:
    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase
        self.advice = ""
        """What else to do for a module that is new."""
        self.file, self.name = self._configured() or self._found() or self._new()
        self.module = self.file.module

    def scheduler(self, task: Task, file: File, at: cst.CSTNode) -> str:
        """The code for a job's scheduler. The app is imported where that makes no cycle."""
        if file is self.file:
            return f"{self.name}.jobs.{task.attribute}"
        # A task that is imported inside a function may not be importable any earlier.
        first = next(each for each in below(at) if isinstance(each, cst.Name))
        is_local = file.scope_of(first) is not file.tree
        scope = file.function_of(at) if is_local else None
        if file.module in self._imported and not (scope := file.function_of(at)):
            raise Obstacle(file, at, "it is sent while a module that the app needs is imported")
        if scope and not isinstance(scope.body, cst.IndentedBlock):
            raise Obstacle(file, at, "this function is on one line, with no room for an import")
        return f"{task.need(file, at, self.module, self.name, scope)}.jobs.{task.attribute}"

    def take_over(self, tasks: Sequence[Task]) -> None:
        """Add the tasks to the module's call of `take_over`, which the first run writes."""
        file, task = self.file, tasks[0]
        indent = file.tree.default_indent
        lines = "".join(
            f"{indent * 2}{quoted(x.message_name)}: {quoted(x.job_name)},\n" for x in tasks
        )
        calls = (x for x in file.parents if isinstance(x, cst.Call) and last_name(x) == "take_over")
        if call := next(calls, None):
            known = cst.ensure_type(call.args[-1].value, cst.Dict)
            kept = (
                file.tree.code_for_node(x.with_changes(comma=cst.Comma())) for x in known.elements
            )
            lines = "".join(f"{indent * 2}{each}\n" for each in kept) + lines
            task.edit(file, known, lambda _: cst.parse_expression(f"{{\n{lines}{indent}}}"))
            return
        end = file.tree.body[-1]
        home, celery = self._celery(tasks)
        if home != self.module:
            celery = task.need(file, end, home, celery, prefix="celery")
        function = task.need(file, end, "handloom.celery", "take_over")
        arguments = (self.name, celery, f"{{\n{lines}{indent}}}")
        text = f"\n{function}(\n" + "".join(f"{indent}{each},\n" for each in arguments) + ")\n"
        statement = cst.parse_statement(text)
        task.edit(file, file.tree, lambda x: x.with_changes(body=[*x.body, statement]))

    @cached_property
    def is_on_celery(self) -> bool:
        return any(target.startswith("handloom.celery") for _, _, target in self.file.imports)

    def _celery(self, tasks: Sequence[Task]) -> tuple[str, str]:
        """The module and name of the Celery app: the tasks' own, or else the project's only one."""
        owners = {x.maker.removesuffix(".task") for x in tasks if x.maker.endswith(".task")}
        if len(owners) == 1 and self._codebase.definition(owner := owners.pop()):
            module, _, name = owner.rpartition(".")
            return module, name
        found = [
            (file.module, last_name(holder.targets[0].target))
            for file, call in celery_apps(self._codebase)
            if isinstance(holder := file.parents[call], cst.Assign) and not file.function_of(call)
        ]
        # An app that a factory makes is known to Celery as the current one.
        return found[0] if len(found) == 1 else ("celery", "current_app")

    @cached_property
    def _imported(self) -> set[str]:
        """The modules that may be imported before the app exists."""
        modules = self._codebase.modules
        if any(target == "handloom.celery.connect" for _, _, target in self.file.imports):
            return set(modules)  # It imports every job, and all that those import.
        found: set[str] = set()
        pending = [self.module, *(file.module for file, _ in celery_apps(self._codebase))]
        while pending:
            name = pending.pop()
            if name and name not in found:
                found.add(name)
                pending.append(name.rpartition(".")[0])
                if file := self.file if name == self.module else modules.get(name):
                    pending += (x for node, _, x in file.imports if not file.function_of(node))
        return found

    def _configured(self) -> tuple[File, str] | None:
        module, _, name = self._codebase.project.app.partition(":")
        if not module:
            return None
        if not (name.isidentifier() and module in self._codebase.modules):
            raise ConfigError(f"[tool.handloom] app names {module}:{name}, which is not there")
        return self._codebase.modules[module], name

    def _found(self) -> tuple[File, str] | None:
        app = f"{self._codebase.project.output_package}.App"
        for file in self._codebase.matching(r"\bApp\("):
            if file.is_test or app.split(".")[-2].encode() not in file.content:
                continue
            for name, bound in file.bindings[file.tree].items():
                value = file.assigned(bound[-1])
                calls = (x for x in below(value) if isinstance(x, cst.Call)) if value else ()
                if any(file.dotted(each.func) == app for each in calls):
                    return file, name
        return None

    def _new(self) -> tuple[File, str]:
        project = self._codebase.project
        if written := django.app_module(project):
            path, text, self.advice = written.path, written.text, written.advice
        else:
            path = project.output_dir.parent / "handloom_app.py"
            text = _MODULE.format(output=project.output_package)
            if path.exists():
                raise ConfigError(f"{path} holds no App; name yours as app in [tool.handloom]")
        module = sibling(project.output_package, path.stem)
        shown = path.relative_to(project.root).as_posix()
        return File(path, shown, module, text.encode()), "app"
