"""Tell, at a tenth of libcst's cost, whether a module could hold a declaration.

The interpreter's own parser checks the syntax and lists the imports. A module is skipped only if
it surely declares nothing; one that does not parse, or is in doubt, is read in full.
"""

import ast
import re
import warnings
from collections.abc import Iterator

from handloom_codegen.read.summary import Node

_DECORATOR = re.compile(r"^[ \t\f]*@([\w. \t]*)", re.MULTILINE)
_DESCRIPTOR = re.compile(r"property|staticmethod|classmethod|\w+\.(?:setter|getter|deleter)")
_DECLARING_WORD = re.compile(r"\b(?:job|handler|service)\b")


class Origin(Node, frozen=True):
    """Where a decorator comes from: a module, relative or not, and the attributes after it."""

    module: str
    attributes: tuple[str, ...]


class Screening(Node, frozen=True):
    decorators: tuple[Origin, ...] | None
    """The module declares nothing unless one of these is ours. None if it must be read anyway."""


def screen(text: str) -> Screening:
    if "handloom" in text and _DECLARING_WORD.search(text):
        return Screening(None)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Screening(None)
    imports = _imports(tree)
    origins = []
    for decorator in dict.fromkeys([*_DECORATOR.findall(text), *_applied_by_call(tree)]):
        head, *rest = map(str.strip, decorator.split("."))
        if head not in imports and _DESCRIPTOR.fullmatch(decorator):
            continue
        is_rebound = re.search(rf"^[ \t]*{head}[ \t]*[:=]|^[ \t]+from .*\b{head}\b", text, re.M)
        if head not in imports or is_rebound:
            return Screening(None)
        origins.append(Origin(imports[head].module, (*imports[head].attributes, *rest)))
    return Screening(tuple(origins))


def _applied_by_call(tree: ast.Module) -> Iterator[str]:
    """The `mark` of each `mark(Class)` and `mark(...)(Class)`, for a class of this module."""
    classes = {node.name for node in tree.body if isinstance(node, ast.ClassDef)}
    for node in tree.body:
        match getattr(node, "value", None):
            case ast.Call(callee, [ast.Name(argument)]) if argument in classes:
                written = ast.unparse(callee.func if isinstance(callee, ast.Call) else callee)
                if all(map(str.isidentifier, written.split("."))):
                    yield written


def _imports(tree: ast.Module) -> dict[str, Origin]:
    imports: dict[str, Origin] = {}
    for node in tree.body:
        if isinstance(node, ast.Import):
            for alias in node.names:
                module = alias.name if alias.asname else alias.name.partition(".")[0]
                imports[alias.asname or module] = Origin(module, ())
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            for alias in node.names:
                if alias.name == "*":
                    imports.clear()
                imports[alias.asname or alias.name] = Origin(module, (alias.name,))
    return imports
