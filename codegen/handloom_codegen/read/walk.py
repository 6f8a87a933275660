"""Walk a libcst tree at a fraction of a visitor's cost, by leaving out all punctuation."""

import re
from collections.abc import Iterator
from dataclasses import fields
from functools import cache

import libcst as cst

_SCOPES = (cst.FunctionDef, cst.ClassDef, cst.Lambda)
_TRIVIA = re.compile("whitespace|lines|[lr]par|[lr]brac|comma|semicolon|header|footer|^dot|^op")


def descendants(root: cst.CSTNode, *, into_scopes: bool) -> Iterator[object]:
    pending: list[object] = [root]
    while pending:
        node = pending.pop()
        kind: type = type(node)
        if isinstance(node, tuple | list):
            pending += node
        elif names := _child_fields(kind, into_scopes):
            yield node
            pending += [getattr(node, name) for name in names]


def children(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    kind: type = type(node)
    for name in _child_fields(kind, True):
        value = getattr(node, name)
        for each in value if isinstance(value, tuple | list) else (value,):
            if isinstance(each, cst.CSTNode):
                yield each


@cache
def _child_fields(kind: type, into_scopes: bool) -> tuple[str, ...]:
    if not issubclass(kind, cst.CSTNode) or (kind in _SCOPES and not into_scopes):
        return ()
    return tuple(field.name for field in fields(kind) if not _TRIVIA.search(field.name))
