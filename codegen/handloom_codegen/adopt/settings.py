"""What the project sets for all of its tasks, as far as its source shows it."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from handloom_codegen.adopt.codebase import Codebase
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.finding import celery_apps
from handloom_codegen.adopt.syntax import UNKNOWN, code, entries, keywords, last_name
from handloom_codegen.adopt.tasks import Choices, Remark, Task
from handloom_codegen.read.expressions import targets

_CELERY_LIMITS = ("task_soft_time_limit", "task_time_limit")
_CELERY_OTHERS = (
    "task_routes",
    "task_always_eager",
    "task_annotations",
    "task_default_rate_limit",
    "task_default_queue",
)
_MIDDLEWARE = ("Retries", "TimeLimit", "AgeLimit")
_SIGNALS = (
    r"(?:(?:before|after)_task_publish|task_(?:prerun|postrun|success|failure|retry))\.connect"
)


class Setting(NamedTuple):
    file: File
    node: cst.BaseExpression
    value: object


class Settings:
    def __init__(self, codebase: Codebase, choices: Choices) -> None:
        self._codebase = codebase
        self._choices = choices
        self._found: dict[str, list[Setting]] = {}
        is_celery = choices.library == "celery"
        for name, file, node in self._of_celery() if is_celery else self._of_dramatiq():
            self._found.setdefault(name, []).append(Setting(file, node, codebase.value(file, node)))

    def get(self, name: str, default: object) -> object:
        """A setting's value; `UNKNOWN` if it is computed, or set in several ways."""
        values = [each.value for each in self._found.get(name, ())] or [default]
        return values[0] if all(each == values[0] for each in values) else UNKNOWN

    def code_for(self, task: Task, name: str) -> str | None:
        """A setting written as `a.b.c`, with `a` imported beside a task."""
        found = self._found.get(name, ())
        if len(found) != 1 or not found[0].file.dotted(found[0].node):
            return None
        first, dot, rest = code(found[0].node).partition(".")
        origin = found[0].file.dotted(found[0].node).removesuffix(dot + rest)
        module, _, imported = origin.rpartition(".")
        if not module or module == task.file.module:
            return None if not module else first + dot + rest
        return task.need(task.file, task.function.body, module, imported) + dot + rest

    @cached_property
    def routes(self) -> dict[str, cst.BaseExpression]:
        """`task_routes`, if it is set once and for all, and gives nothing but literal queues."""
        found = self._found.get("task_routes", ())
        if len(found) != 1 or not isinstance(found[0].value, dict):
            return {}
        file, node, _ = found[0]
        if any(isinstance(each, cst.If | cst.Try) for each in file.ancestors(node)):
            return {}
        routes = {name: entries(each) or {} for name, each in (entries(node) or {}).items()}
        is_plain = all(list(each) == ["queue"] for each in routes.values())
        return {name: each["queue"] for name, each in routes.items()} if is_plain else {}

    def queue_of(self, name: str) -> cst.BaseExpression | None:
        """As in Celery, a task's own route comes before the first pattern that fits."""
        fitting = (queue for each, queue in self.routes.items() if fnmatchcase(name, each))
        return self.routes.get(name) or next(fitting, None)

    def bases(self) -> Iterator[str]:
        """The classes that Celery apps make the base of every task."""
        for file, node, value in self._found.get("task_cls", ()):
            is_text = isinstance(value, str)
            yield str(value).replace(":", ".") if is_text else file.dotted(node) or code(node)

    def remarks(self) -> Iterator[Remark]:
        """What applied to every task, and does not carry over by itself."""
        if self._choices.library == "celery" and not self._choices.on_celery:
            computed = (each for each in _CELERY_LIMITS if self.get(each, None) is UNKNOWN)
            for name in (*computed, *_CELERY_OTHERS):
                for file, node, value in self._found.get(name, ())[:1]:
                    if value and not (name == "task_routes" and self.routes):
                        yield Remark.at(file, node, f"{name} does not apply to jobs on a store")
        is_celery = self._choices.library == "celery"
        pattern = _SIGNALS if is_celery else r"\((?:dramatiq\.)?(?:middleware\.)?Middleware\):"
        kind = "Celery's signals" if is_celery else "Dramatiq's middleware"
        for file in self._codebase.matching(pattern):
            if not file.is_test:
                yield Remark(file.shown, 0, f"{kind} will not see these tasks; use a middleware")

    def _of_celery(self) -> Iterator[tuple[str, File, cst.BaseExpression]]:
        for file, call in celery_apps(self._codebase):
            yield from ((name, file, node) for name, node in keywords(call).items())
        words = "|".join(
            [*_CELERY_LIMITS, *_CELERY_OTHERS, "task_serializer", "timezone", "time_zone"]
        )
        for file in self._codebase.matching(rf"(?:{words}|{words.upper()}|\.Task)\b[^=\n(]*="):
            if file.is_test:
                continue
            for node in file.parents:
                if isinstance(node, cst.Call) and code(node.func).endswith(".conf.update"):
                    yield from ((_plain(k), file, value) for k, value in keywords(node).items())
                elif isinstance(node, cst.Assign | cst.AnnAssign) and node.value:
                    names = (_setting_name(file, each) for each in targets(node))
                    yield from ((name, file, node.value) for name in names if name)

    def _of_dramatiq(self) -> Iterator[tuple[str, File, cst.BaseExpression]]:
        for file in self._codebase.matching(rf"(?:{'|'.join(_MIDDLEWARE)})\("):
            for node in () if file.is_test else file.parents:
                is_call = isinstance(node, cst.Call) and last_name(node) in _MIDDLEWARE
                if is_call and self._codebase.name_of(file, node).startswith("dramatiq."):
                    assert isinstance(node, cst.Call)
                    yield from ((name, file, value) for name, value in keywords(node).items())


def _setting_name(file: File, target: cst.BaseExpression) -> str:
    name = last_name(target)
    if isinstance(target, cst.Attribute):
        if name == "Task" and b"celery" in file.content:
            return "task_cls"
        return _plain(name) if last_name(target.value) == "conf" else ""
    is_setting = name.startswith("CELERY") or name == "TIME_ZONE" or "celeryconf" in file.module
    return _plain(name) if is_setting and not file.function_of(target) else ""


def _plain(name: str) -> str:
    return name.lower().removeprefix("celeryd_").removeprefix("celery_")
