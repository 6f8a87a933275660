"""`delay`, `apply_async`, `send` and their like, as enqueues."""

import keyword
from collections.abc import Sequence

import libcst as cst

from handloom_codegen.adopt.app_module import AppModule
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.objects import sign_of_an_object
from handloom_codegen.adopt.options import check_known, delay_in_seconds
from handloom_codegen.adopt.syntax import code, entries, keywords, last_name, literal, parameters
from handloom_codegen.adopt.tasks import Obstacle, Task

PLAIN = {"celery": ("delay", "delay_on_commit"), "dramatiq": ("send",)}
"""The methods that take the task's own arguments."""
WITH_OPTIONS = {
    "celery": ("apply_async", "apply_async_on_commit"),
    "dramatiq": ("send_with_options",),
}
_OPTIONS = {
    "celery": {"countdown": "delay", "eta": "at", "queue": "queue", "expires": "expires"},
    "dramatiq": {"delay": "delay"},
}
_OF_THE_TRANSPORT = ("serializer", "compression", "ignore_result", "retry", "retry_policy")
_TIGHT = cst.SimpleWhitespace("")


def convert_send(task: Task, app: AppModule, file: File, method: cst.Attribute) -> None:
    name, call = method.attr.value, file.call_of(method)
    has_options = name in WITH_OPTIONS[task.choices.library]
    is_deferred = name.endswith("_on_commit")
    if not call:
        receiver = file.receiver_of(method)
        # `enqueue_sync` takes the same arguments, so it will do where the result goes unused.
        is_unused = receiver and isinstance(file.parents[receiver], cst.Expr)
        if has_options or is_deferred or not (is_unused or last_name(receiver) == "partial"):
            raise Obstacle(file, method, f"{code(method)} is used as a value")
        target = f"{app.scheduler(task, file, method)}.enqueue_sync"
        task.sends.append((file, "enqueue_sync"))
        task.edit(file, method, lambda _: cst.parse_expression(target))
        return

    _check_result(file, call)
    if has_options:
        _check_options(task, file, call)
    _check_arguments(task, file, call, _arguments(call) if has_options else call.args)
    scope = next(each for each in file.scopes(call) if not isinstance(each, cst.BaseSimpleComp))
    is_awaited = bool(getattr(scope, "asynchronous", None)) and not is_deferred
    is_awaited &= not any(isinstance(x, cst.GeneratorExp) for x in file.ancestors(call))
    enqueue = "enqueue" if is_awaited else "enqueue_sync"
    scheduler = app.scheduler(task, file, call)
    task.sends.append((file, enqueue))
    if has_options and _using(task, call):
        task.sends.append((file, "using"))
    if is_deferred:
        partial = task.need(file, call, "functools", "partial")
        on_commit = f"{task.need(file, call, 'django.db', 'transaction')}.on_commit"

    def change(updated: cst.Call) -> cst.BaseExpression:
        using = _using(task, updated) if has_options else ""
        target = cst.parse_expression(f"{scheduler}{using}.{enqueue}")
        args = _arguments(updated) if has_options else updated.args
        if is_deferred:
            bound = _laid_out(updated, cst.Name(partial), [cst.Arg(target), *args])
            return cst.Call(cst.parse_expression(on_commit), [cst.Arg(bound)])
        new = _laid_out(updated, target, args) if has_options else updated.with_changes(func=target)
        if not is_awaited:
            return new
        if file.attribute_of(call):
            return cst.Await(new, lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        return cst.Await(new)

    task.edit(file, call, change)


def _check_result(file: File, call: cst.Call) -> None:
    """A handle has the `id` of Celery's result, and nothing else in common with it."""
    parent = file.parents[call]
    if isinstance(parent, cst.ListComp | cst.BooleanOperation | cst.IfExp):
        parent = file.parents[parent] if isinstance(file.parents[parent], cst.Expr) else parent
    uses: Sequence[cst.CSTNode] = [] if isinstance(parent, cst.Expr | cst.Lambda) else [call]
    if isinstance(parent, cst.Assign) and len(parent.targets) == 1:
        name = parent.targets[0].target
        if isinstance(name, cst.Name) and file.function_of(name):
            same = (each for each in file.references if each.value == name.value)
            uses = [each for each in same if file.scope_of(each) is file.scope_of(name)]
    for each in uses:
        if last_name(file.attribute_of(each)) != "id":
            raise Obstacle(file, each, "the result of sending it is used for more than its id")


def _given(call: cst.Call) -> dict[str, cst.BaseExpression]:
    positional = (each.value for each in call.args if not each.keyword)
    given = dict(zip(("args", "kwargs"), positional, strict=False)) | keywords(call)
    return {name: node for name, node in given.items() if literal(node) is not None}


def _check_options(task: Task, file: File, call: cst.Call) -> None:
    if any(each.star for each in call.args) or len(call.args) - len(keywords(call)) > 2:
        raise Obstacle(file, call, "the options of this call are not written out")
    given = _given(call)
    known = ("args", "kwargs", *_OPTIONS[task.choices.library], *_OF_THE_TRANSPORT)
    check_known(task, file, given, known)
    expires = "expires" in given or "expires" in task.options or "max_age" in task.options
    if expires and {"countdown", "eta", "delay"} & set(given):
        raise Obstacle(file, call, "it expires counting from the send, and a job from its due time")
    if isinstance(given.get("delay"), cst.Name | cst.Attribute):
        task.note(file, call, "this delay is taken for milliseconds; a timedelta needs no division")
    if "eta" in given:
        task.note(file, call, "at= refuses a time that has no zone, which eta= took")


def _check_arguments(task: Task, file: File, call: cst.Call, args: Sequence[cst.Arg]) -> None:
    """Look at what is passed for the parameters that would be taken for JSON."""
    taken = parameters(task.function)[1 if task.option("bind", False) else 0 :]
    by_name = {each.name.value: each for each in taken}
    for index, each in enumerate(args):
        if each.star:
            return
        name = each.keyword.value if each.keyword else next(iter([*by_name][index:]), "")
        if name not in by_name:
            raise Obstacle(file, call, "this call passes an argument that the task does not take")
        if not by_name[name].annotation and (
            sign := sign_of_an_object(task.codebase, file, each.value)
        ):
            raise Obstacle(file, call, f"{name} is an object, as {sign} shows; pass its id")


def _using(task: Task, call: cst.Call) -> str:
    library, options = task.choices.library, []
    for name, node in _given(call).items():
        if name in _OPTIONS[library] and name not in task.choices.dropped_options:
            value = delay_in_seconds(node) if library == "dramatiq" else code(node)
            options.append(f"{_OPTIONS[library][name]}={value}")
    return f".using({', '.join(options)})" if options else ""


def _arguments(call: cst.Call) -> list[cst.Arg]:
    """The task's own arguments, from `args=` and `kwargs=`."""
    given, found = _given(call), []
    if isinstance(args := given.get("args"), cst.Tuple | cst.List):
        for each in args.elements:
            found.append(
                cst.Arg(each.value, star="*" if isinstance(each, cst.StarredElement) else "")
            )
    elif args:
        found.append(cst.Arg(args, star="*"))
    named = entries(kwargs := given.get("kwargs"))
    if named is not None and all(x.isidentifier() and not keyword.iskeyword(x) for x in named):
        equal = cst.AssignEqual(_TIGHT, _TIGHT)
        found += (cst.Arg(value, cst.Name(name), equal) for name, value in named.items())
    elif kwargs:
        found.append(cst.Arg(kwargs, star="**"))
    return found


def _laid_out(old: cst.Call, callee: cst.BaseExpression, args: Sequence[cst.Arg]) -> cst.Call:
    """A call that has a line for each argument if the old one had, and else is on one line."""
    opening = old.whitespace_before_args
    args = [
        x.with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_arg=_TIGHT) for x in args
    ]
    if not (args and isinstance(opening, cst.ParenthesizedWhitespace)):
        return cst.Call(callee, args, lpar=old.lpar, rpar=old.rpar)
    newline = cst.ParenthesizedWhitespace(indent=True, last_line=opening.last_line)
    last = old.args[-1]
    closing = last.comma.whitespace_after if isinstance(last.comma, cst.Comma) else None
    if not isinstance(closing, cst.ParenthesizedWhitespace):
        closing = last.whitespace_after_arg
    spaces = [*[newline] * (len(args) - 1), closing]
    args = [
        x.with_changes(comma=cst.Comma(whitespace_after=y))
        for x, y in zip(args, spaces, strict=True)
    ]
    return old.with_changes(func=callee, args=args)
