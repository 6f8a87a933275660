"""Expressions, as far as they can be read without running them."""

from __future__ import annotations

from typing import TypeAlias, final

from msgspec import Struct

from handloom_codegen.model.refs import Ref


class Constant(Struct, frozen=True, gc=False):
    """A literal, negative numbers included."""

    value: str | bytes | int | float | bool | None


@final
class Name(Struct, frozen=True, gc=False):
    """A name or dotted name, followed through imports to where it is defined.

    A front end does not follow assignments; `classes.evaluate` does. An attribute of a class or
    variable extends the qualname: `Backoff.fixed`, `converter.register_structure_hook`.
    """

    ref: Ref
    args: tuple[Value, ...] = ()
    """Its subscript, as in `Repository[User]`."""


class Items(Struct, frozen=True, gc=False):
    """A tuple, list or set display."""

    items: tuple[Value, ...]


@final
class Starred(Struct, frozen=True, gc=False):
    """`*value` among arguments or items."""

    value: Value


@final
class Call(Struct, frozen=True, gc=False):
    """A call. `**mapping` is a keyword named "**"."""

    callee: Value
    args: tuple[Value, ...] = ()
    keywords: tuple[tuple[str, Value], ...] = ()

    def keyword(self, name: str) -> Value | None:
        return dict(self.keywords).get(name) if self.keywords else None


class Opaque(Struct, frozen=True, gc=False):
    """Any other expression, or a name that is not defined. `...` has the text "..."."""

    text: str = ""
    parts: tuple[str | Value, ...] = ()
    """Its operands, with the source between them. Only the generator gives these."""


Value: TypeAlias = Constant | Name | Items | Starred | Call | Opaque


def callee_key(value: Value | None) -> str | None:
    """The `Ref.key` of a name, used bare or called: "attrs.define" for `attrs.define(...)`."""
    name = value.callee if type(value) is Call else value
    return name.ref.key if type(name) is Name else None
