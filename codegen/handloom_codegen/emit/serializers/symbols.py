"""The names that generated code defines for each record, enum, alias and hooked type."""

from msgspec import Struct

from handloom.serialization.adapters.base import BuildStyle
from handloom_codegen.emit.source import Module
from handloom_codegen.emit.text import snake_case
from handloom_codegen.model.refs import Ref

_LONGEST_STEM = 60

MANY_LEVELS = 3
"""From this many levels of collections, a small value with shared parts may be vast as JSON."""


class Symbols(Struct, array_like=True):
    is_recursive: bool
    built_by: BuildStyle | None
    stored: Ref
    """Its `StoredClass`, `StoredEnum` or `HookedType`."""
    form: Ref
    write: Ref
    read: Ref
    serializer: Ref
    is_convertible: bool = False
    """Whether it is a record that msgspec would make from its wire form just as our reader does."""
    levels: int = 0
    """How many collections may stand inside one another in it, up to `MANY_LEVELS`."""

    @staticmethod
    def claim(
        module: Module, title: str, *, is_recursive: bool, built_by: BuildStyle | None
    ) -> "Symbols":
        def claim(name: str) -> Ref:
            return Ref(module.name, module.names.claim(name))

        stem = stem_of(title)
        return Symbols(
            is_recursive,
            built_by,
            stored=claim(stem.upper()),
            form=claim(f"{stem.title().replace('_', '')}Wire"),
            write=claim(f"write_{stem}"),
            read=claim(f"read_{stem}"),
            serializer=claim(f"{stem.upper()}_SERIALIZER"),
        )


def stem_of(text: str) -> str:
    """ASCII, since file systems disagree about how to spell anything else."""
    plain = snake_case(text.encode("ascii", "replace").decode())
    return plain[:_LONGEST_STEM].rstrip("_") or "value"
