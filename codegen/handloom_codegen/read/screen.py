"""Skim a module's text, with no parser, for the few things that could lead to a declaration.

What a string or a comment holds may be taken for code. That only makes a module be read in full.
"""

import re
import unicodedata
from collections.abc import Iterator

from handloom_codegen.read.summary import Node

_IMPORT = re.compile(r"import\b(?=[ \t]*(\((?:[^()#]++|#.*+)*+\)|[^\n;#]*))")
_BEFORE_IMPORT = re.compile(r"(?:[^#]*[;:])?\s*+(?:lazy\s++)?(?:from\b([\w.\s]++))?")
_ALIAS = re.compile(r"#.*|(\*|\w[\w.]*)(?:\s+as\s+(\w+))?")
_DECORATOR = re.compile(r"\n[ \t\f]*+@[ \t(]*+([\w. \t]+)")
_CALL = re.compile(r"\n(?:\w+[ \t]*=[ \t]*)?([\w.]++)\(")
_ASSIGNMENT = re.compile(r"\n([ \t]*+)(\w++)[ \t]*+[:=]")
_HANDLE = re.compile(r"def[ \t]+handle\b")


class Origin(Node, frozen=True):
    """A module, relative or not, and the attributes that are looked up in it."""

    module: str
    attributes: tuple[str, ...] = ()


class Screening(Node, frozen=True):
    imports: dict[str, list[Origin]]
    """What each name may be imported from, in any scope. Star imports are under "*"."""
    assigned: tuple[str, ...] = ()
    """The names that are assigned at the top level, or anywhere if they are imported too."""
    applied: tuple[str, ...] = ()
    """The dotted names that are used as decorators, or called at the top level."""
    is_suspect: bool = False
    """Whether it must be read whatever those names are: it may hold a decorated handler."""


def screen(text: str) -> Screening:
    text = "\n" + unicodedata.normalize("NFKC", text).replace("\\\n", " ")
    imports: dict[str, list[Origin]] = {}
    for name, origin in _imports(text):
        imports.setdefault(name, []).append(origin)
    assignments = set(_ASSIGNMENT.findall(text))
    assigned = {name for indent, name in assignments if not indent or name in imports}
    decorators = set(_DECORATOR.findall(text))
    applied = {"".join(each.split()) for each in decorators.union(_CALL.findall(text))}
    is_suspect = bool(decorators and _HANDLE.search(text))
    return Screening(imports, tuple(sorted(assigned)), tuple(sorted(applied)), is_suspect)


def _imports(text: str) -> Iterator[tuple[str, Origin]]:
    # A pattern that starts with a literal is searched for many times faster, so look back from it.
    for found in _IMPORT.finditer(text):
        start = found.start()
        before = _BEFORE_IMPORT.fullmatch(text, text.rfind("\n", 0, start), start)
        module = "".join((before[1] or "").split()) if before else ""
        for name, alias in _ALIAS.findall(found[1]) if before else ():
            if name == "*":
                yield name, Origin(module)
            elif name and module:
                yield alias or name, Origin(module, (name,))
            elif name:
                yield alias or name, Origin(name)
                if not alias and (package := name.partition(".")[0]) != name:
                    yield package, Origin(package)
