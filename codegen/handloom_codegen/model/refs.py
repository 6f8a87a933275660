"""Names of definitions, and places in them."""

from functools import cache
from typing import NamedTuple

from msgspec import Struct

_LIBRARIES = {
    "attr": "attrs",
    "attrs": "attrs",
    "handloom": "handloom",
    "msgspec": "msgspec",
    "pydantic": "pydantic",
}

_PUBLIC_MODULES = {
    "_collections_abc": "collections.abc",
    "_contextvars": "contextvars",
    "_decimal": "decimal",
    "_io": "io",
    "pathlib._local": "pathlib",
    "typing_extensions": "typing",
}

_ABSTRACT_IN_TYPING = """
    AsyncGenerator AsyncIterable AsyncIterator Awaitable Callable Collection Container Coroutine
    Generator Hashable ItemsView Iterable Iterator KeysView Mapping MutableMapping MutableSequence
    MutableSet Reversible Sequence Sized ValuesView
"""

_TYPING_ALIASES = {
    **{name: ("collections.abc", name) for name in _ABSTRACT_IN_TYPING.split()},
    "AbstractSet": ("collections.abc", "Set"),
    "AsyncContextManager": ("contextlib", "AbstractAsyncContextManager"),
    "ChainMap": ("collections", "ChainMap"),
    "ContextManager": ("contextlib", "AbstractContextManager"),
    "Counter": ("collections", "Counter"),
    "DefaultDict": ("collections", "defaultdict"),
    "Deque": ("collections", "deque"),
    "Dict": ("builtins", "dict"),
    "FrozenSet": ("builtins", "frozenset"),
    "List": ("builtins", "list"),
    "OrderedDict": ("collections", "OrderedDict"),
    "Set": ("builtins", "set"),
    "Text": ("builtins", "str"),
    "Tuple": ("builtins", "tuple"),
    "Type": ("builtins", "type"),
}


class Ref(Struct, frozen=True, order=True, cache_hash=True, gc=False):
    """A definition, named by the module that holds it and its dotted name there."""

    module: str
    qualname: str

    @staticmethod
    def canonical(module: str, qualname: str) -> "Ref":
        """Give one spelling to the standard library's synonyms, such as `typing.List`."""
        module = _PUBLIC_MODULES.get(module, module)
        if module == "typing" and qualname in _TYPING_ALIASES:
            module, qualname = _TYPING_ALIASES[qualname]
        return Ref(module, qualname)

    @property
    def name(self) -> str:
        return self.qualname.rpartition(".")[2]

    @property
    def fullname(self) -> str:
        return f"{self.module}.{self.qualname}"

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    @cache  # noqa: B019  # As for `key`.
    def is_known_library(self) -> bool:
        """Whether the rules know this by its `key`, so that nobody need read its source."""
        return self.package in _LIBRARIES

    @property
    @cache  # noqa: B019  # There are few refs, and the rules ask each for its key many times.
    def key(self) -> str:
        """The name to recognise this by: "attrs.define" whichever of attrs' modules holds it."""
        return f"{_LIBRARIES.get(self.package, self.module)}.{self.qualname}"

    def member(self, name: str) -> "Ref":
        return Ref(self.module, f"{self.qualname}.{name}")


class Site(Struct, frozen=True, gc=False):
    """A place in the source, described and not yet found: finding positions is slow.

    With only `ref` it is the `class` or `def` keyword of a definition, or the start of an
    attribute's or variable's statement.
    """

    ref: Ref
    decorator: int | None = None
    """The expression of the definition's decorator with this index, counted from the top."""
    parameter: str | None = None
    """This parameter of a function."""


class Location(NamedTuple):
    """A found place. Lines and columns count from 1; line 0 stands for the whole file."""

    path: str
    line: int = 0
    column: int = 0
