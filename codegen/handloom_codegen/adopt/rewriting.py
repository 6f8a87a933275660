"""Make a file's edits, losing none of its comments."""

from collections import Counter
from collections.abc import Collection, Sequence

import libcst as cst
from libcst import matchers

from handloom_codegen.adopt.codebase import Codebase
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.imports import add_imports, remove_unused
from handloom_codegen.adopt.tasks import Edit, Task


def rewrite(file: File, tasks: Sequence[Task]) -> File:
    """The file, with all that these tasks change in it."""
    edits = [each for task in tasks for each in task.edits if each.file is file]
    imports = [each for task in tasks for each in task.imports if each.file is file]
    tree = _apply(file, [*add_imports(file, imports, edits), *edits])
    return File(file.path, file.shown, file.module, tree.bytes)


def tidy(codebase: Codebase, old: File, new: File, through: Collection[str]) -> bytes:
    """`through` has the full names that other files reach, whose imports stay though unused."""
    return _apply(new, remove_unused(codebase, old, new, through)).bytes


def _apply(file: File, edits: Sequence[Edit]) -> cst.Module:
    return file.tree.visit(_Editor(file, edits))


class _Editor(cst.CSTTransformer):
    def __init__(self, file: File, edits: Sequence[Edit]) -> None:
        self._edits: dict[cst.CSTNode, list[Edit]] = {}
        for edit in edits:
            self._edits.setdefault(edit.node, []).append(edit)
        self._above = {each for node in self._edits for each in file.ancestors(node)}

    def on_visit(self, node: cst.CSTNode) -> bool:
        return node in self._above

    def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> cst.CSTNode:  # type: ignore[override]
        for edit in self._edits.get(original_node, ()):
            updated_node = edit.change(updated_node)
        is_changed = original_node in self._edits or original_node in self._above
        if is_changed and isinstance(updated_node, cst.CSTNode):
            return _with_comments_of(original_node, updated_node)
        return updated_node


def _with_comments_of(old: cst.CSTNode, new: cst.CSTNode) -> cst.CSTNode:
    """Put the comments that an edit has dropped from inside a statement above it."""
    lines = getattr(new, "leading_lines", None)
    if lines is None:
        return new
    lost = _comments(old) - _comments(new)
    moved = [cst.EmptyLine(comment=cst.Comment(text)) for text in lost.elements()]
    return new.with_changes(leading_lines=[*lines, *moved])


def _comments(node: cst.CSTNode) -> Counter[str]:
    if isinstance(node, cst.BaseCompoundStatement):  # Its body's statements keep their own.
        node = node.with_changes(body=cst.IndentedBlock(()))
    found = matchers.findall(node, matchers.Comment())
    return Counter(each.value for each in found if isinstance(each, cst.Comment))
