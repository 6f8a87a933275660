"""What a front end says about definitions: only what is written, with names resolved.

Nothing here is inherited, synthesised or interpreted, so that libcst and mypy cannot disagree about
meaning. Facts hold no positions and no parser nodes, and compare by value.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Protocol, TypeAlias

from msgspec import Struct

from handloom_codegen.model.refs import Location, Ref, Site
from handloom_codegen.model.types import Instance, Type, TypeVariable, Unresolved
from handloom_codegen.model.values import Constant, Value


class Attribute(Struct, frozen=True, gc=False):
    """An annotation, an assignment to one name, or both, in the body of a class."""

    name: str
    type: Type | None
    """The annotation without its qualifiers; None if there is none, or only a bare qualifier."""
    value: Value | None = None
    qualifiers: frozenset[str] = frozenset()
    """Any of ClassVar, Final, InitVar, KW_ONLY, NotRequired, ReadOnly and Required."""
    varies: bool = False
    """Whether a branch, such as the `else` of `TYPE_CHECKING`, may give it another type."""


class ClassFacts(Struct, frozen=True, gc=False):
    """A class statement, or the functional spelling of a NamedTuple, TypedDict or enum."""

    ref: Ref
    bases: tuple[Instance | Unresolved, ...] = ()
    """As written, aliases expanded; `typing.Protocol`, `NamedTuple` and `TypedDict` included."""
    type_parameters: tuple[TypeVariable, ...] = ()
    """In order, whether from PEP 695 syntax, `Generic[...]` or the arguments of the bases."""
    keywords: tuple[tuple[str, Value], ...] = ()
    decorators: tuple[Value, ...] = ()
    """From the top down."""
    attributes: tuple[Attribute, ...] = ()
    methods: tuple[str, ...] = ()
    """Names only: `lookup(ref.member(name))` resolves a signature when one is needed."""
    assigned: tuple[str, ...] = ()
    """The names that its methods assign on `self`, which can satisfy a protocol."""
    is_stub: bool = False
    """Whether another branch binds its name, so that the live class may have other members."""
    bases_vary: bool = False
    """Whether a branch may give its bases other type arguments. See `Attribute`."""


class ParameterKind(Enum):
    POSITIONAL_ONLY = auto()
    ORDINARY = auto()
    KEYWORD_ONLY = auto()
    VAR_POSITIONAL = auto()
    VAR_KEYWORD = auto()


class Parameter(Struct, frozen=True, gc=False):
    name: str
    type: Type | None
    kind: ParameterKind = ParameterKind.ORDINARY
    has_default: bool = False
    literal: Constant | None = None
    """Its default, if that is written as a literal. Only the generator gives this."""


class FunctionFacts(Struct, frozen=True, gc=False):
    """A function or method; of overloads, the last definition."""

    ref: Ref
    parameters: tuple[Parameter, ...]
    """`self` included."""
    returns: Type | None
    """As written: not wrapped in `Coroutine` for an `async def`."""
    is_async: bool = False
    is_generator: bool = False
    decorators: tuple[Value, ...] = ()
    doc: str | None = None
    """The docstring of a decorated function. Only the generator gives this."""
    varying: frozenset[str] = frozenset()
    """The parameters, and "return", that another branch may give another type. See `Attribute`."""


class VariableFacts(Struct, frozen=True, gc=False):
    """A module-level assignment: a constant, a marker, a `Queue`, another name for a class."""

    ref: Ref
    value: Value


class AliasFacts(Struct, frozen=True, gc=False):
    """The definition behind an `AliasType`."""

    ref: Ref
    type_parameters: tuple[TypeVariable, ...]
    target: Type


Facts: TypeAlias = ClassFacts | FunctionFacts | VariableFacts | AliasFacts


class Catalog(Protocol):
    """A front end, asked lazily. It remembers its answers: the rules ask again and again."""

    ancestries: dict[Ref, Sequence[Instance]]
    """Where `classes.ancestors` keeps what it has worked out from these facts."""

    def lookup(self, ref: Ref) -> Facts | None:
        """The facts about a definition, or None if its source is not at hand.

        None is always a fine answer for the standard library and for `Ref.is_known_library`.
        """

    def is_installed(self, ref: Ref) -> bool:
        """Whether a definition belongs to a library, so that the user cannot change it."""

    def public_path(self, ref: Ref) -> Ref:
        """Where generated code imports a module's top-level definition from."""

    def locate(self, site: Site) -> Location:
        """Find a site. Asked only for diagnostics."""
