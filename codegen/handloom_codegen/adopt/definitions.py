"""Turn a task's own definition into a job's."""

import libcst as cst

from handloom.declarations.names import default_name
from handloom_codegen.adopt import celery_options, dramatiq_options
from handloom_codegen.adopt.bodies import Body
from handloom_codegen.adopt.finding import is_native
from handloom_codegen.adopt.settings import Settings
from handloom_codegen.adopt.signatures import check_pickled, convert_signature
from handloom_codegen.adopt.syntax import UNKNOWN, code, keywords, parameters, quoted
from handloom_codegen.adopt.tasks import Task
from handloom_codegen.dotted import is_within

_LINE_LENGTH = 88
_ORDER = ("name", "queue", "priority", "cron", "tz", "overlap")


def check_declaration(task: Task) -> None:
    """Refuse what is no plain task at the top level of a package that the generator scans."""
    file, function, choices = task.file, task.function, task.choices
    if file.is_test:
        raise task.obstacle(function, "it is defined in a test")
    if not is_within(file.module, *task.codebase.project.packages):
        raise task.obstacle(function, "its package is not among [tool.handloom] packages")
    if file.parents[function] is not file.tree or len(file.bound(function.name)) > 1:
        raise task.obstacle(function, "it is not defined once, at the top level of its module")
    if not is_native(task.codebase, choices, task.maker):
        if not choices.assumes(task.maker):
            reason = f"its decorator is the project's own; --assume-base {task.maker} drops it"
            raise task.obstacle(task.decorator, reason)
        text = f"what {task.maker} added to each task, its defaults included, is gone"
        home, name = task.codebase.definition(task.maker) or (file, function.name)
        task.note(home, name, text)
    if len(keywords(task.decorator.decorator)) < len(getattr(task.decorator.decorator, "args", ())):
        raise task.obstacle(task.decorator, "its options are not all written out as keywords")
    if not task.message_name or task.option("bind", False) is UNKNOWN:
        raise task.obstacle(task.decorator, "its name or bind= is computed")
    for star in (function.params.star_arg, function.params.star_kwarg):
        if isinstance(star, cst.Param):
            raise task.obstacle(star, f"it takes {star.star}{star.name.value}; name each parameter")
    if function.decorators[0] is not task.decorator:
        raise task.obstacle(function.decorators[0], "another decorator is applied to the task")
    for each in function.decorators[1:]:
        _check_wrapper(task, each)


def _check_wrapper(task: Task, decorator: cst.Decorator) -> None:
    name = task.codebase.name_of(task.file, decorator.decorator)
    if task.option("bind", False) and (defined := task.codebase.definition(name)):
        home, binding = defined
        if "contextmanager" not in code(home.parents[binding]):
            raise task.obstacle(decorator, f"@{name} may expect self, which a job does not have")


def convert_definition(task: Task, settings: Settings) -> None:
    bound = next(iter(parameters(task.function)), None) if task.option("bind", False) else None
    body = Body(task)
    body.convert(bound)
    if task.choices.library == "celery":
        celery_options.convert_options(task, settings, body.retries)
        if "pickle" in str(task.option("serializer", settings.get("task_serializer", "json"))):
            check_pickled(task, bound)
    else:
        dramatiq_options.convert_options(task, settings)
    convert_signature(task, bound, body.injected)
    if task.job_name != default_name(task.name):
        task.job_options["name"] = quoted(task.job_name)
    job = task.ours("job")
    task.edit(task.file, task.decorator, lambda x: x.with_changes(decorator=_decorator(task, job)))


def _decorator(task: Task, job: str) -> cst.BaseExpression:
    given = task.job_options
    names = [*(each for each in _ORDER if each in given), *(x for x in given if x not in _ORDER)]
    options = [f"{name}={given[name]}" for name in names]
    text = f"{job}({', '.join(options)})"
    if len(text) >= _LINE_LENGTH or "\n" in code(task.decorator.decorator):
        indent = task.file.tree.default_indent
        text = f"{job}(\n" + "".join(f"{indent}{each},\n" for each in options) + ")"
    return cst.parse_expression(text)
