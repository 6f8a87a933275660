"""Tables of tasks, where all that is done with an entry is to look it up and send it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from handloom_codegen.adopt.app_module import AppModule
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.sends import SENDING, convert_send
from handloom_codegen.adopt.syntax import code, last_name, target_of
from handloom_codegen.adopt.tasks import Obstacle, Task


class Table(NamedTuple):
    """A dict that a module or a class holds, whose values are tasks or tuples with a task."""

    file: File
    name: cst.Name
    display: cst.Dict
    column: int | None
    """The task's place in each tuple."""

    @classmethod
    def holding(cls, file: File, node: cst.CSTNode) -> "Table | None":
        column, row = None, file.parents.get(file.parents[node])
        if isinstance(row, cst.Tuple) and isinstance(file.parents[node], cst.Element):
            column = next(i for i, each in enumerate(row.elements) if each.value is node)
            node = row
        entry = file.parents[node]
        if not isinstance(entry, cst.DictElement) or entry.value is not node:
            return None
        display = cst.ensure_type(file.parents[entry], cst.Dict)
        name = target_of(file.parents[display])
        if isinstance(name, cst.Name) and not file.function_of(name):
            return cls(file, name, display, column)
        return None

    def convert(
        self, task: Task, node: cst.CSTNode, app: AppModule, find: Callable[[str], Task | None]
    ) -> None:
        """The entry becomes a lambda, since `app.jobs` imports the job that it is asked for."""
        file, name = self.file, self.name.value
        cells = (self._cell(each.value) for each in self.display.elements)
        members = [find(file.dotted(cell)) if cell else None for cell in cells]
        if not all(members):
            raise Obstacle(file, node, f"it is in {name}, with more than tasks that convert")
        for other in task.codebase.matching(rf"\b{name}\b"):
            if other is not file and self._may_be_read_by(task, other):
                reason = f"{other.shown} may read {name}, whose entries change form"
                if not (other.is_test and task.choices.ignore_tests):
                    raise Obstacle(file, node, reason)
                task.note(file, self.name, reason)
        task.tied += filter(None, members)
        is_first = node is self._cell(self.display.elements[0].value)
        for method in self._sends(task):
            made = len(task.edits)
            convert_send(task, file, method, f"{code(method.value)}()")
            if not is_first:  # Each task checks a send, and one rewrites it for all.
                del task.edits[made:]
        entry = f"lambda: {app.scheduler(task, file, node)}"
        task.edit(file, node, lambda _: cst.parse_expression(entry))

    def _cell(self, row: cst.BaseExpression) -> cst.BaseExpression | None:
        if self.column is None:
            return row
        cells = row.elements if isinstance(row, cst.Tuple) else ()
        is_plain = not any(isinstance(each, cst.StarredElement) for each in cells)
        return cells[self.column].value if is_plain and self.column < len(cells) else None

    def _may_be_read_by(self, task: Task, other: File) -> bool:
        """A class's table can be reached through any instance, and a module's only by import."""
        if self.file.scope_of(self.name) is not self.file.tree:
            return True
        dotted = f"{self.file.module}.{self.name.value}"
        names = (other.dotted(x) for x in other.parents if last_name(x) == self.name.value)
        named = [*names, *(target for _, _, target in other.imports)]
        same = (each for each in named if each.endswith(f".{self.name.value}"))
        return dotted.encode() in other.content or dotted in map(task.codebase.follow, same)

    def _sends(self, task: Task) -> Iterator[cst.Attribute]:
        file, library = self.file, task.choices.library
        for entry in self._entries():
            method = file.attribute_of(entry)
            if method and last_name(method) in SENDING[library]:
                yield method
            elif not isinstance(file.parents[entry], cst.If | cst.UnaryOperation) and not (
                code(file.parents[entry]).endswith((" is None", " is not None"))
            ):
                raise self._unclear(entry)

    def _entries(self) -> Iterator[cst.CSTNode]:
        """Each expression whose value is one of the tasks."""
        file = self.file
        for node in file.parents:
            if last_name(node) != self.name.value or not (
                isinstance(node, cst.Attribute) or node in file.references
            ):
                continue
            parent, method = file.parents[node], file.attribute_of(node)
            if isinstance(getattr(parent, "operator", None), cst.In | cst.NotIn):
                continue
            call = file.call_of(method) if method and last_name(method) == "get" else None
            is_indexed = isinstance(parent, cst.Subscript) and parent.value is node
            found = parent if is_indexed else call if call and len(call.args) == 1 else None
            target = target_of(file.parents[found]) if found else None
            if found and not target and self.column is None:
                yield found
                continue
            variable = self._cell(target) if target else None
            if not (isinstance(variable, cst.Name) and file.function_of(variable)):
                raise self._unclear(node)
            if len(file.bound(variable)) > 1:
                raise self._unclear(variable)
            yield from file.uses_of(variable)

    def _unclear(self, node: cst.CSTNode) -> Obstacle:
        reason = f"it is in {self.name.value}, which is used as a value, and not only to send"
        return Obstacle(self.file, node, reason)


def leave_tied(tasks: Sequence[Task]) -> None:
    """Leave each task that shares a table with one that is left."""
    while pairs := [(x, y) for x in tasks if not x.left for y in x.tied if y.left]:
        for task, other in pairs:
            reason = f"it shares a table with {other.name}, which is left"
            task.left = task.obstacle(task.function, reason).remark
