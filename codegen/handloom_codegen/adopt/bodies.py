"""What a task's body asks of its library: `self.request`, `self.retry` and `self.update_state`."""

import re
from functools import partial

import libcst as cst

from handloom_codegen.adopt.celery_options import retry_delay
from handloom_codegen.adopt.options import check_known, delay_in_seconds
from handloom_codegen.adopt.syntax import (
    UNKNOWN,
    below,
    code,
    entries,
    keywords,
    last_name,
    literal,
    operand,
    quoted,
)
from handloom_codegen.adopt.task_ids import check_id
from handloom_codegen.adopt.tasks import Task

_OF_A_RUNNING_TASK = ("celery.exceptions.", "celery.current_task", "billiard.", "dramatiq.")
_DRAMATIQ_RETRY = ("dramatiq.Retry", "dramatiq.errors.Retry")
_SENDING = ("dramatiq.group", "dramatiq.pipeline", "dramatiq.rate_limits.")
_PROGRESS = (("done", "current", "progress"), ("total",), ("message", "status"))
_RESULT_STATES = ("SUCCESS", "FAILURE", "REVOKED")


class Body:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._file = task.file
        self.retries: list[cst.Call] = []
        self.injected: dict[str, str] = {}
        """The parameters that take the place of `self`, each with its annotation and default."""

    def convert(self, bound: cst.Param | None) -> None:
        task, file = self._task, self._file
        for node in below(task.function.body):
            is_name = isinstance(node, cst.Name | cst.Attribute) and not file.attribute_of(node)
            name = file.dotted(node) if is_name else ""
            if name in _DRAMATIQ_RETRY:
                self._dramatiq_retry(node)
            elif name.startswith(_OF_A_RUNNING_TASK) and not name.startswith(_SENDING):
                raise task.obstacle(node, f"it uses {name}, which means nothing to a job")
        for each in file.uses_of(bound.name) if bound else ():
            self._convert_use(each)

    def _convert_use(self, name: cst.Name) -> None:
        task, file = self._task, self._file
        used = file.attribute_of(name)
        inner, call = used and file.attribute_of(used), used and file.call_of(used)
        match last_name(used), last_name(inner):
            case "request", "id" if inner:
                check_id(task, file, inner)
                self._replace(inner, self._detail("{}.job_id", None))
            case "request", "retries" if inner:
                self._replace(inner, self._detail("{}.attempt - 1", 0))
            case "request", "called_directly" if inner:
                self._replace(inner, self._detail("False", True) if task.callers else "False")
            case "retry", _ if call:
                self._retry(call)
            case "update_state", _ if call:
                self._progress(call)
            case "max_retries", _ if used:
                self._replace(used, code(task.options.get("max_retries", cst.Integer("3"))))
            case "default_retry_delay", _ if used:
                self._replace(used, retry_delay(task))
            case "name", _ if used and task.message_name:
                # Before Python 3.12, an f-string cannot hold its own kind of quote.
                around = (x for x in file.ancestors(used) if isinstance(x, cst.FormattedString))
                write = repr if any(each.end == '"' for each in around) else quoted
                self._replace(used, write(task.message_name))
            case _:
                what = f"uses {code(inner or used)}" if used else f"passes {name.value} on"
                raise task.obstacle(name, f"it {what}, which has no counterpart")

    def _replace(self, node: cst.CSTNode, text: str) -> None:
        is_alone = isinstance(self._file.parents[node], cst.Arg | cst.Assign | cst.Return)
        text = f"({text})" if " " in text and not is_alone else text
        self._task.edit(self._file, node, lambda _: cst.parse_expression(text))

    def _inject(self, name: str, kind: str, default: str = "") -> str:
        taken = {last_name(each) for each in below(self._task.function)}
        while name in taken:
            name = f"job_{name}"
        self.injected[name] = f"{self._task.ours('Injected')}[{kind}]{default}"
        return name

    def _detail(self, template: str, when_called: object) -> str:
        kind = self._task.ours("JobDetails")
        if not self._task.callers:
            return template.format(self._inject("details", kind))
        name = self._inject("details", f"{kind} | None", " = None")
        return f"{template.format(name)} if {name} else {when_called}"

    def _retry(self, call: cst.Call) -> None:
        task, file, given = self._task, self._file, keywords(call)
        statement = file.parents[call]
        if len(given) < len(call.args) or not isinstance(
            statement, cst.Raise | cst.Expr | cst.Return
        ):
            raise task.obstacle(call, "this call of retry is not a statement with plain keywords")
        check_known(task, file, given, ("exc", "countdown", "max_retries"))
        if "max_retries" in given and task.codebase.value(file, given["max_retries"]) is UNKNOWN:
            raise task.obstacle(call, "the max_retries= of this retry is computed")
        if self._may_be_caught(call):
            raise task.obstacle(call, "this retry may be caught, and Celery would still send it")
        self.retries.append(call)
        # In a plain call, Celery raised the exception itself.
        is_either = bool(task.callers) and "exc" in given and literal(given["exc"]) is not None
        form = self._detail("{{retry}}", "{exc}") if is_either else ""
        task.edit(file, statement, partial(self._raise, task.ours("Retry"), form))

    def _may_be_caught(self, call: cst.Call) -> bool:
        around = list(self._file.ancestors(call))
        tries = (x for x in around if isinstance(x, cst.Try) and x.body in around)
        caught = (handler.type for each in tries for handler in each.handlers)
        return any(not each or re.search(r"\b(Base)?Exception\b", code(each)) for each in caught)

    def _raise(
        self, retry: str, form: str, statement: cst.Raise | cst.Expr | cst.Return
    ) -> cst.Raise:
        call = statement.exc if isinstance(statement, cst.Raise) else statement.value
        given = keywords(cst.ensure_type(call, cst.Call))
        delay = given.get("countdown")
        after = code(delay) if delay and literal(delay) is not None else retry_delay(self._task)
        raised = f"{retry}(after={after})"
        if form:
            text = form.format(retry=raised, exc=operand(given["exc"]))
            return cst.Raise(cst.parse_expression(text))
        cause = cst.From(given["exc"]) if "exc" in given else getattr(statement, "cause", None)
        return cst.Raise(cst.parse_expression(raised), cause)

    def _dramatiq_retry(self, node: cst.CSTNode) -> None:
        task, raised = self._task, self._file.call_of(node) or node
        args = raised.args if isinstance(raised, cst.Call) else ()
        if not isinstance(self._file.parents[raised], cst.Raise) or any(x.star for x in args):
            raise task.obstacle(node, "it does more with Dramatiq's Retry than raise it")
        given = keywords(raised, "message", "delay")
        options = [f"after={delay_in_seconds(given['delay'])}"] if "delay" in given else []
        options += [f"reason={code(given['message'])}"] if "message" in given else []
        text = f"{task.ours('Retry')}({', '.join(options)})"
        task.edit(self._file, raised, lambda _: cst.parse_expression(text))

    def _progress(self, call: cst.Call) -> None:
        task, given = self._task, keywords(call)
        meta, state = entries(given.get("meta")), given.get("state")
        keys = [next((key for key in names if key in (meta or ())), None) for names in _PROGRESS]
        is_plain = len(given) == len(call.args) and set(given) <= {"state", "meta"}
        is_final = state and any(each in code(state) for each in _RESULT_STATES)
        if not (is_plain and keys[0] and set(meta or ()) <= set(keys)) or is_final:
            reason = (
                "progress takes a count, a total and a message, and this update_state has other"
            )
            raise task.obstacle(call, reason)
        if task.callers:
            raise task.obstacle(call, "it reports progress, and is also called as a plain function")
        name = self._inject("execution", task.ours("Execution"))

        def change(updated: cst.Call) -> cst.BaseExpression:
            values = entries(keywords(updated)["meta"]) or {}
            labels = zip(("", "", "message="), keys, strict=True)
            arguments = ", ".join(label + code(values[key]) for label, key in labels if key)
            return cst.parse_expression(f"{name}.progress({arguments})")

        task.edit(self._file, call, change)
        task.note(self._file, call, "read this with handle.progress(), which needs a store")
