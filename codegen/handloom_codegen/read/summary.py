"""What one module says, without its function bodies and with no name resolved.

A summary depends on the module's text and the interpreter alone, so it is cached by content.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from msgspec import Struct

Position: TypeAlias = tuple[int, int]
"""A line and column, from 1. Finding them is slow, so they are `NOWHERE` unless asked for."""

NOWHERE = (0, 0)


class Node(Struct, frozen=True, array_like=True, tag=True, gc=False):
    pass


class Dotted(Node, frozen=True):
    parts: tuple[str, ...]

    def __str__(self) -> str:
        return ".".join(self.parts)


class Literal(Node, frozen=True):
    source: str
    """For `ast.literal_eval`: no cache format holds every int, str and bytes that Python does."""


class Subscript(Node, frozen=True):
    value: Expression
    items: tuple[Expression, ...]


class Alternatives(Node, frozen=True):
    """`a | b | c`"""

    items: tuple[Expression, ...]


class Display(Node, frozen=True):
    """A tuple, list or set."""

    items: tuple[Expression, ...]


class Mapping(Node, frozen=True):
    """A dict display."""

    entries: tuple[tuple[Expression, Expression], ...]


class Starred(Node, frozen=True):
    value: Expression


class Call(Node, frozen=True):
    callee: Expression
    args: tuple[Expression, ...]
    keywords: tuple[tuple[str, Expression], ...]

    def keyword(self, name: str) -> Expression | None:
        return next((value for key, value in self.keywords if key == name), None)


class Other(Node, frozen=True):
    """An expression whose value cannot be known without running it, or `...`."""

    text: str = ""
    mentions: tuple[Dotted, ...] = ()
    """The names in a lambda or a choice, in case one of our decorators hides there."""
    parts: tuple[str | Expression, ...] = ()
    """The operands of an operation or an f-string, with the source between them."""


Expression: TypeAlias = (
    Dotted | Literal | Subscript | Alternatives | Display | Mapping | Starred | Call | Other
)

ELLIPSIS = Other("...")


def names_in(expression: Expression | None) -> Iterator[Dotted]:
    """The names that an expression calls, passes on or chooses among."""
    parts: Iterable[Expression] = ()
    match expression:
        case Dotted():
            yield expression
        case Call(callee, args, keywords):
            parts = (callee, *args, *(value for _, value in keywords))
        case Display(parts) | Other(mentions=parts):
            pass
        case Mapping(entries):
            parts = (value for _, value in entries)
        case Subscript(value) | Starred(value):
            parts = (value,)
    for part in parts:
        yield from names_in(part)


class Decorator(Node, frozen=True):
    value: Expression
    at: Position


class Parameter(Node, frozen=True):
    name: str
    kind: str
    """The name of a `ParameterKind`."""
    annotation: Expression | None
    has_default: bool
    at: Position
    literal: Literal | None = None
    """Its default, if that is written as a literal."""


class TypeParameter(Node, frozen=True):
    name: str
    bound: Expression | None
    """A `Display` if these are constraints."""
    default: Expression | None


class Guard(Node, frozen=True):
    """The blocks around a statement. Branches that are known not to run are dropped."""

    is_conditional: bool = False
    """Whether importing the module may leave the statement unexecuted."""
    is_fallback: bool = False
    """Whether it is in an `except` or `else`, and so yields to the branch before it."""
    never_runs: bool = False
    """Whether only type checkers read it, as under `if TYPE_CHECKING:`."""


class Binding(Node, frozen=True):
    name: str
    guard: Guard
    at: Position


class Import(Binding, frozen=True):
    """`import module`, or `from module import attribute`. A star import is named "*"."""

    module: str
    """With its leading dots, if it is relative."""
    attribute: str | None


class Assignment(Binding, frozen=True):
    """An annotation or an assignment. A call that stands alone is one with no name."""

    annotation: Expression | None
    value: Expression | None


class TypeStatement(Binding, frozen=True):
    type_parameters: tuple[TypeParameter, ...]
    value: Expression


class Class(Binding, frozen=True):
    type_parameters: tuple[TypeParameter, ...]
    decorators: tuple[Decorator, ...]
    body: tuple[Statement, ...]
    bases: tuple[Expression, ...]
    keywords: tuple[tuple[str, Expression], ...]
    assigned: tuple[str, ...]
    """The attributes that its methods set on `self`."""


class Function(Binding, frozen=True):
    type_parameters: tuple[TypeParameter, ...]
    decorators: tuple[Decorator, ...]
    body: tuple[Statement, ...]
    """Only imports, unless something inside is decorated."""
    parameters: tuple[Parameter, ...]
    returns: Expression | None
    is_async: bool
    is_generator: bool
    uses: tuple[Dotted, ...]
    """The names that it calls or passes on, in case it is a decorator that applies ours."""
    doc: Literal | None = None
    """The docstring of a decorated function at the top level."""


Statement: TypeAlias = Import | Assignment | TypeStatement | Class | Function


class Summary(Node, frozen=True):
    body: tuple[Statement, ...]
    exports: tuple[str, ...] | None
    """`__all__`, if it is made of literals alone."""
    postpones_annotations: bool


class Unreadable(Node, frozen=True):
    """A module that is not valid Python, or cannot be opened."""

    message: str
    at: Position = NOWHERE
