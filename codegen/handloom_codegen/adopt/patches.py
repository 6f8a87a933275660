"""Tests' patches of a task, which must go on intercepting what they did."""

import re

import libcst as cst

from handloom.declarations.names import default_name
from handloom_codegen.adopt.app_module import AppModule
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.sends import PLAIN, SENDING, WITH_OPTIONS
from handloom_codegen.adopt.syntax import code, keywords, last_name, parameters, quoted, target_of
from handloom_codegen.adopt.tasks import Obstacle, Task
from handloom_codegen.program import pascal_case

_STAND_INS = {"new", "autospec", "wraps"}
_READS_ARGUMENTS = re.compile(r"call_args|mock_calls|_with\(|assert_any_call|assert_has_calls")


def is_patch(call: cst.Call | None) -> bool:
    name = code(call.func) if call else ""
    return f".{name}".endswith((".patch", ".patch.object")) or name.endswith(".setattr")


def convert_patch(
    task: Task, app: AppModule, file: File, call: cst.Call, method: str, *, arguments: int
) -> None:
    """Aim a patch of a method at the scheduler. Its target takes up one or two `arguments`."""
    library = task.choices.library
    if method not in SENDING[library] or method.endswith("_on_commit"):
        raise Obstacle(file, call, f"a test patches its {method}")
    used = {each for _, each in task.sends}
    if {"enqueue", "enqueue_sync"} <= used:
        raise Obstacle(file, call, "a test patches it, and both sync and async code send it")
    enqueue = "enqueue" if "enqueue" in used else "enqueue_sync"
    given = keywords(call)
    has_stand_in = len(call.args) - len(given) > arguments or given.keys() & _STAND_INS
    if "using" in used:
        # `using` makes another scheduler, which only a patch of the class reaches.
        if task.job_name not in (default_name(task.name), task.message_name):
            raise Obstacle(file, call, "a test patches it, and another task has its name")
        output = task.codebase.project.output_package
        target = f"{output}.schedulers.{pascal_case(task.name)}Scheduler.{enqueue}"
    else:
        target = f"{app.module}.{app.name}.jobs.{task.attribute}.{enqueue}"

    def change(updated: cst.Call) -> cst.Call:
        func = updated.func
        if isinstance(func, cst.Attribute) and func.attr.value == "object":
            func = func.value
        first = updated.args[arguments - 1].with_changes(value=cst.SimpleString(quoted(target)))
        return updated.with_changes(func=func, args=[first, *updated.args[arguments:]])

    task.edit(file, call, change)
    if has_stand_in and (
        enqueue == "enqueue" or "using" in used or method in WITH_OPTIONS[library]
    ):
        raise Obstacle(file, call, f"a test's stand-in for {method} would get other arguments")
    if method in WITH_OPTIONS[library] and _READS_ARGUMENTS.search(code(_test_of(file, call))):
        raise Obstacle(file, call, f"a test may read the arguments of {method}, which change form")


def _test_of(file: File, call: cst.Call) -> cst.CSTNode:
    """All the code that can see a patch's mock."""
    function = file.function_of(call)
    if function and function.name.value.startswith("test"):
        return function
    return next((x for x in file.ancestors(call) if isinstance(x, cst.ClassDef)), file.tree)


def convert_replacement(
    task: Task, app: AppModule, file: File, call: cst.Call, patched: File | None
) -> None:
    """A patch of the whole task still catches plain calls. For sends, it must patch the job."""
    senders = {sender for sender, _ in task.sends if not sender.is_test}
    if not (patched in senders or (senders and patched is task.file)):
        return
    uses = _uses_of_mock(file, call) if len(call.args) == 1 else None
    methods = [file.attribute_of(each) for each in uses or ()]
    if (
        uses is None
        or any(last_name(each) != PLAIN[task.choices.library][0] for each in methods)
        or {each for _, each in task.sends} != {"enqueue_sync"}
        or any(not each.is_test for each in task.callers)
    ):
        raise Obstacle(file, call, "a test replaces the whole task, which would not catch enqueues")
    target = quoted(f"{app.module}.{app.name}.jobs.{task.attribute}")
    task.edit(file, call.args[0].value, lambda _: cst.SimpleString(target))
    for each in filter(None, methods):
        task.edit(file, each.attr, lambda _: cst.Name("enqueue_sync"))


def _uses_of_mock(file: File, call: cst.Call) -> list[cst.Name] | None:
    """Each read of the mock that a patch makes, or None if some may be out of sight."""
    holder = file.parents[call]
    name: cst.CSTNode | None = target_of(holder)
    if isinstance(holder, cst.Expr) or (isinstance(holder, cst.WithItem) and not holder.asname):
        return []
    if isinstance(holder, cst.WithItem) and holder.asname:
        name = holder.asname.name
    elif isinstance(holder, cst.Decorator):
        name = _parameter_for(file, holder)
    if isinstance(name, cst.Name) and file.function_of(name) and len(file.bound(name)) == 1:
        return file.uses_of(name)
    return None


def _parameter_for(file: File, decorator: cst.Decorator) -> cst.Name | None:
    """Patches pass their mocks from the lowest decorator up, after `self`."""
    function = file.parents[decorator]
    if not isinstance(function, cst.FunctionDef):
        return None
    lower = [each.decorator for each in function.decorators[function.decorators.index(decorator) :]]
    if not all(isinstance(x, cst.Call) and is_patch(x) and len(x.args) == 1 for x in lower):
        return None
    names = [each.name for each in parameters(function) if each.name.value != "self"]
    return next(iter(names[len(lower) - 1 :]), None)
