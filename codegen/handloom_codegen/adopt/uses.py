"""Find every use of each task, in code and in strings, and convert it or refuse the task."""

import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial

import libcst as cst

from handloom_codegen.adopt.app_module import AppModule
from handloom_codegen.adopt.codebase import Codebase
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.patches import convert_patch, convert_replacement, is_patch
from handloom_codegen.adopt.schedules import convert_beat
from handloom_codegen.adopt.sends import (
    SENDING,
    convert_apply,
    convert_send,
    convert_signature_send,
    send_of_signature,
)
from handloom_codegen.adopt.settings import Settings
from handloom_codegen.adopt.syntax import code, entries, last_name, literal, quoted
from handloom_codegen.adopt.tables import Table
from handloom_codegen.adopt.tasks import Obstacle, Remark, Task
from handloom_codegen.read.expressions import targets

_CANVAS = ("s", "si", "signature", "subtask", "map", "starmap", "chunks", "message")
_WORD = re.compile(rb"[\w\x80-\xff]+")
_GLOB = r"""["'][\w.]+\.\w*\*[\w.*]*["']"""


class Uses:
    def __init__(
        self, codebase: Codebase, tasks: Sequence[Task], app: AppModule, settings: Settings
    ) -> None:
        self._codebase = codebase
        self._app = app
        self._settings = settings
        self._tasks = {task.dotted: task for task in tasks}
        self._by_message = {task.message_name: task for task in tasks}
        self._names = {task.name for task in tasks}
        self._last: list[tuple[Task, File, Callable[[], None]]] = []
        """The steps for patches, which depend on how a task is sent everywhere."""
        self.through: set[str] = set()
        """The full names by which attributes and patches reach imports, which must stay."""

    def convert(self) -> None:
        for file in self._files():
            if isinstance(file.parsed, str):
                self._refuse_unreadable(file)
            for node in file.references:
                self._follow(file, node)
            for string in file.parents:
                if isinstance(string, cst.SimpleString | cst.ConcatenatedString):
                    self._read_string(file, string)
        for step in self._last:
            self._attempt(*step)

    def _files(self) -> Iterator[File]:
        """The files that mention a task, under any name that it is imported by."""
        if not self._tasks:
            return
        known = 0
        while known < len(self._names):
            known = len(self._names)
            words = {each.encode() for each in self._names}
            files = [x for x in self._codebase.files if words & {*_WORD.findall(x.content)}]
            imports = (each for file in files if b" as " in file.content for each in file.imports)
            self._names |= {alias for _, alias, target in imports if self._task(target)}
        spelled = "|".join(map(re.escape, self._by_message))
        quoting = self._codebase.matching(rf"""["'](?:{spelled})["']|{_GLOB}""")
        yield from dict.fromkeys([*files, *quoting])

    def _task(self, dotted: str) -> Task | None:
        if dotted.rpartition(".")[2] not in self._names:
            return None
        return self._tasks.get(self._codebase.follow(dotted))

    def _attempt(self, task: Task, file: File, step: Callable[[], None]) -> None:
        try:
            if not task.left:
                step()
        except Obstacle as obstacle:
            if file.is_test and task.choices.ignore_tests:
                task.notes.append(obstacle.remark)
            else:
                task.left = obstacle.remark

    def _refuse_unreadable(self, file: File) -> None:
        for task in self._tasks.values():
            if task.name.encode() in file.content and not task.left:
                task.left = Remark(
                    file.shown, 0, f"this file may use it, and is unreadable: {file.parsed}"
                )

    def _follow(self, file: File, name: cst.Name) -> None:
        node: cst.BaseExpression | None = name
        while node:
            if last_name(node) in self._names and (task := self._task(file.dotted(node))):
                if node is not name:
                    self.through.add(file.dotted(node))
                self._attempt(task, file, partial(self._convert_use, task, file, node))
                return
            node = file.attribute_of(node)

    def _convert_use(self, task: Task, file: File, node: cst.BaseExpression) -> None:
        library, attribute = task.choices.library, file.attribute_of(node)
        name, receiver = last_name(attribute), file.receiver_of(node)
        is_unwrapping = name == "__wrapped__" and len(task.function.decorators) == 1
        if file.call_of(node):
            task.callers.add(file)
            if task.function.asynchronous and task.maker.startswith("dramatiq."):
                raise Obstacle(file, node, "it is async, and Dramatiq ran this call without await")
        elif attribute and name in SENDING[library]:
            convert_send(task, file, attribute, self._app.scheduler(task, file, attribute))
        elif attribute and (name in ("run", "fn") or is_unwrapping):
            task.callers.add(file)
            task.edit(file, attribute, lambda updated: updated.value)
        elif attribute and (send := send_of_signature(file, attribute)):
            convert_signature_send(task, file, send, self._app.scheduler(task, file, attribute))
        elif attribute and name == "logger" and library == "dramatiq":
            text = quoted(f"{task.file.module}.{task.message_name}")
            logger = f"{task.need(file, node, 'logging', 'getLogger')}({text})"
            task.edit(file, attribute, lambda _: cst.parse_expression(logger))
        elif attribute and name == "apply":
            convert_apply(task, file, attribute)
        elif name in _CANVAS:
            raise Obstacle(file, node, f"it is part of a canvas, through .{name}")
        elif attribute:
            raise Obstacle(file, node, f"{code(attribute)} has no counterpart")
        elif (
            receiver and is_patch(receiver) and receiver.args[0].value is node and receiver.args[1:]
        ):
            method = str(literal(receiver.args[1].value))
            step = partial(convert_patch, task, self._app, file, receiver, method, arguments=2)
            self._last.append((task, file, step))
        elif table := Table.holding(file, node):
            table.convert(task, node, self._app, self._task)
        else:
            raise Obstacle(file, node, "it is used as a value")

    def _read_string(self, file: File, node: cst.SimpleString | cst.ConcatenatedString) -> None:
        if isinstance(file.parents[node], cst.ConcatenatedString | cst.Expr):
            return
        if isinstance(node, cst.SimpleString) and "\\" not in node.value:
            text: object = node.raw_value  # Most strings are plain, and evaluating them is slow.
        else:
            text = literal(node)
        if not isinstance(text, str):
            return
        call = file.receiver_of(node)
        if call and is_patch(call):
            self._read_patch(file, call, node, text)
        elif file.is_test:
            owner, _, method = text.rpartition(".")
            if task := self._task(owner):
                self._attempt(
                    task, file, partial(_refuse, file, node, f"a test names its {method}")
                )
        elif task := self._by_message.get(text) or ("." in text and self._task(text)) or None:
            self._attempt(task, file, partial(self._convert_name, task, file, node))
        elif re.fullmatch(_GLOB, f'"{text}"'):
            for name, task in self._by_message.items():
                if fnmatchcase(name, text):
                    self._attempt(task, file, partial(self._convert_name, task, file, node))

    def _read_patch(self, file: File, call: cst.Call, node: cst.CSTNode, text: str) -> None:
        if call.args[0].value is not node:
            text = f"{file.dotted(call.args[0].value)}.{text}"
        owner, _, method = text.rpartition(".")
        if task := self._task(text):
            self.through.add(text)
            patched = self._codebase.split(text)[0]
            step = partial(convert_replacement, task, self._app, file, call, patched)
            self._last.append((task, file, step))
        elif call.args[0].value is node and (task := self._task(owner)):
            step = partial(convert_patch, task, self._app, file, call, method, arguments=1)
            self._last.append((task, file, step))

    def _convert_name(self, task: Task, file: File, node: cst.CSTNode) -> None:
        """A string has the task's name, to send it by, to schedule it or to configure it."""
        around = list(file.ancestors(node))
        holder = next((x for x in around if isinstance(x, cst.Assign | cst.AnnAssign)), None)
        routes = self._settings.routes.values()
        if task.decorator in around or (holder and code(holder).startswith("__all__")):
            return
        if holder and holder.value is node and _names_the_task(task, holder):
            return
        if (entries(getattr(around[0], "value", None)) or {}).get("queue") in routes:
            return  # The route becomes queue=, and stays for the messages that are on their way.
        is_entry = (entries(around[1]) or {}).get("task") is node
        is_sent = last_name(file.receiver_of(node)) == "send_task"
        if task.choices.on_celery and (is_entry or is_sent):
            return  # `take_over` answers to the name.
        if is_entry and task.choices.library == "celery":
            convert_beat(task, self._settings, file, around[1])
        elif task.choices.ignore_names:
            task.note(file, node, f"this names the task, whose job is {task.job_name!r}")
        else:
            raise Obstacle(file, node, "a string names it; with --ignore-names you mend that")


def _names_the_task(task: Task, assignment: cst.Assign | cst.AnnAssign) -> bool:
    """Whether this is the constant that holds its name, and only its decorator reads it."""
    name = last_name(targets(assignment)[0])
    is_given = any(last_name(each) == name for each in task.options.values())
    return is_given and sum(x.content.count(name.encode()) for x in task.codebase.files) == 2


def _refuse(file: File, node: cst.CSTNode, reason: str) -> None:
    raise Obstacle(file, node, reason)
