"""`delay`, `apply_async`, `send` and their like, as enqueues."""

import keyword
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.objects import sign_of_an_object
from handloom_codegen.adopt.options import check_known, delay_in_seconds
from handloom_codegen.adopt.syntax import (
    code,
    entries,
    keywords,
    last_name,
    literal,
    parameters,
    target_of,
)
from handloom_codegen.adopt.task_ids import check_id
from handloom_codegen.adopt.tasks import Obstacle, Task

PLAIN = {"celery": ("delay", "delay_on_commit"), "dramatiq": ("send",)}
"""The methods that take the task's own arguments."""
WITH_OPTIONS = {
    "celery": ("apply_async", "apply_async_on_commit"),
    "dramatiq": ("send_with_options",),
}
SENDING = {library: (*PLAIN[library], *WITH_OPTIONS[library]) for library in PLAIN}
_OPTIONS = {
    "celery": {"countdown": "delay", "eta": "at", "queue": "queue", "expires": "expires"},
    "dramatiq": {"delay": "delay"},
}
_OF_THE_TRANSPORT = ("serializer", "compression", "ignore_result", "retry", "retry_policy")
_TIGHT = cst.SimpleWhitespace("")


def convert_send(task: Task, file: File, method: cst.Attribute, scheduler: str) -> None:
    name, call = method.attr.value, file.call_of(method)
    has_options = name in WITH_OPTIONS[task.choices.library]
    is_deferred = name.endswith("_on_commit")
    if not call:
        receiver = file.receiver_of(method)
        # `enqueue_sync` takes the same arguments, so it will do where the result goes unused.
        is_unused = receiver and isinstance(file.parents[receiver], cst.Expr)
        if has_options or is_deferred or not (is_unused or last_name(receiver) == "partial"):
            raise Obstacle(file, method, f"{code(method)} is used as a value")
        target = f"{scheduler}.enqueue_sync"
        task.sends.append((file, "enqueue_sync"))
        task.edit(file, method, lambda _: cst.parse_expression(target))
    elif has_options:
        _check_options(task, file, call)
        _convert_call(task, file, call, scheduler, _arguments)
    else:
        _convert_call(task, file, call, scheduler, None)


def send_of_signature(file: File, maker: cst.Attribute) -> cst.Attribute | None:
    """The method that sends a signature as soon as it is made, as in `task.s(1).delay()`."""
    made = file.call_of(maker) if maker.attr.value in ("s", "si") else None
    method = file.attribute_of(made) if made else None
    return method if last_name(method) in ("delay", "apply_async") else None


def convert_signature_send(task: Task, file: File, method: cst.Attribute, scheduler: str) -> None:
    call, made = file.call_of(method), cst.ensure_type(method.value, cst.Call)
    if not call:
        if last_name(file.receiver_of(method)) != "on_commit":
            raise Obstacle(file, method, f"{code(method)} is used as a value")
        _check_arguments(task, file, made, made.args)
        partial = task.need(file, method, "functools", "partial")
        task.sends.append((file, "enqueue_sync"))
        target = f"{scheduler}.enqueue_sync"
        task.edit(file, method, lambda x: _bound(x.value, partial, target, x.value.args))
        return
    if call.args and (method.attr.value == "delay" or _arguments(call)):
        raise Obstacle(file, call, "this call adds arguments to a signature's")
    _check_options(task, file, call)
    _convert_call(task, file, call, scheduler, _of_signature)


def convert_apply(task: Task, file: File, method: cst.Attribute) -> None:
    """For a task that never retries, `apply(...).get()` is a plain call."""
    call = file.call_of(method)
    get = file.attribute_of(call) if call else None
    whole = file.call_of(get) if get and get.attr.value == "get" else None
    may_retry = {"bind", "autoretry_for"} & set(task.options)
    if not (call and whole) or whole.args or may_retry:
        raise Obstacle(file, method, f"{code(method)} has no counterpart")
    _check_options(task, file, call)
    task.callers.add(file)

    def change(updated: Any) -> cst.Call:
        applied = updated.func.value
        return _laid_out(applied, applied.func.value, _arguments(applied))

    task.edit(file, whole, change)


def _of_signature(send: cst.Call) -> Sequence[cst.Arg]:
    return cst.ensure_type(cst.ensure_type(send.func, cst.Attribute).value, cst.Call).args


def _bound(old: cst.Call, partial: str, target: str, args: Sequence[cst.Arg]) -> cst.Call:
    return _laid_out(old, cst.Name(partial), [cst.Arg(cst.parse_expression(target)), *args])


def _convert_call(
    task: Task,
    file: File,
    call: cst.Call,
    scheduler: str,
    arguments: Callable[[cst.Call], Sequence[cst.Arg]] | None,
) -> None:
    """`arguments` finds the task's own in a call that takes options."""
    is_deferred = last_name(call).endswith("_on_commit")
    _check_result(task, file, call)
    _check_arguments(task, file, call, arguments(call) if arguments else call.args)
    scope = next(each for each in file.scopes(call) if not isinstance(each, cst.BaseSimpleComp))
    is_awaited = bool(getattr(scope, "asynchronous", None)) and not is_deferred
    is_awaited &= not any(isinstance(x, cst.GeneratorExp) for x in file.ancestors(call))
    enqueue = "enqueue" if is_awaited else "enqueue_sync"
    task.sends.append((file, enqueue))
    expires = _expiry_once_due(task, file, call) if arguments else None
    if arguments and _using(task, call, expires):
        task.sends.append((file, "using"))
    if is_deferred:
        partial = task.need(file, call, "functools", "partial")
        on_commit = f"{task.need(file, call, 'django.db', 'transaction')}.on_commit"

    def change(updated: cst.Call) -> cst.BaseExpression:
        target = f"{scheduler}{_using(task, updated, expires) if arguments else ''}.{enqueue}"
        args = arguments(updated) if arguments else updated.args
        if is_deferred:
            bound = _bound(updated, partial, target, args)
            return cst.Call(cst.parse_expression(on_commit), [cst.Arg(bound)])
        callee = cst.parse_expression(target)
        new = _laid_out(updated, callee, args) if arguments else updated.with_changes(func=callee)
        if not is_awaited:
            return new
        if file.attribute_of(call):
            return cst.Await(new, lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        return cst.Await(new)

    task.edit(file, call, change)


def _check_result(task: Task, file: File, call: cst.Call) -> None:
    """A handle has the `id` of Celery's result, and nothing else in common with it."""
    parent = file.parents[call]
    if isinstance(parent, cst.ListComp | cst.BooleanOperation | cst.IfExp):
        parent = file.parents[parent] if isinstance(file.parents[parent], cst.Expr) else parent
    uses: Sequence[cst.CSTNode] = [] if isinstance(parent, cst.Expr | cst.Lambda) else [call]
    if isinstance(name := target_of(parent), cst.Name) and file.function_of(name):
        uses = file.uses_of(name)
    for each in uses:
        attribute = file.attribute_of(each)
        if not attribute or attribute.attr.value not in ("id", "task_id", "message_id"):
            raise Obstacle(file, each, "the result of sending it is used for more than its id")
        check_id(task, file, attribute)
        task.edit(file, attribute.attr, lambda _: cst.Name("id"))


def _given(call: cst.Call) -> dict[str, cst.BaseExpression]:
    given = keywords(call, "args", "kwargs")
    return {name: node for name, node in given.items() if literal(node) is not None}


def _check_options(task: Task, file: File, call: cst.Call) -> None:
    if any(each.star for each in call.args) or len(call.args) - len(keywords(call)) > 2:
        raise Obstacle(file, call, "the options of this call are not written out")
    given = _given(call)
    known = ("args", "kwargs", *_OPTIONS[task.choices.library], *_OF_THE_TRANSPORT)
    check_known(task, file, given, known)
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
            raise Obstacle(
                file, call, f"{name} is not JSON, as {sign} shows; annotate it, or pass an id"
            )


def _using(task: Task, call: cst.Call, expires: str | None) -> str:
    library, options = task.choices.library, {}
    for name, node in _given(call).items():
        if name in _OPTIONS[library] and name not in task.choices.dropped_options:
            value = delay_in_seconds(node) if library == "dramatiq" else code(node)
            options[_OPTIONS[library][name]] = value
    options |= {"expires": expires} if expires else {}
    return f".using({', '.join(map('='.join, options.items()))})" if options else ""


def _expiry_once_due(task: Task, file: File, call: cst.Call) -> str | None:
    """A message expired counting from its send, and a job does from its due time."""
    given, is_celery = _given(call), task.choices.library == "celery"
    if "expires" in given and "expires" not in task.choices.dropped_options:
        limit = task.codebase.value(file, given["expires"])
    else:
        limit = task.option("expires" if is_celery else "max_age", None)
    if limit is None or not {"countdown", "eta", "delay"} & set(given):
        return None
    wait = task.codebase.value(file, given.get("countdown" if is_celery else "delay"))
    if not (isinstance(limit, int | float) and isinstance(wait, int | float) and limit > wait):
        raise Obstacle(file, call, "it expires counting from the send, and a job from its due time")
    return str((limit - wait) / (1 if is_celery else 1000)).removesuffix(".0")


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
    if not (args and old.args and isinstance(opening, cst.ParenthesizedWhitespace)):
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
