"""Where the code for each definition lives.

Each gets a module of its own, so that a job imports only the classes that it stores. Those that
refer to each other share one, so that the modules import each other in no cycle. So do those
at the top of a very long chain, whose imports would exhaust the stack.
"""

from msgspec import Struct

from handloom_codegen.emit.source import Module, snake_case
from handloom_codegen.model.refs import Ref

_LONGEST_STEM = 60


class Home(Struct, array_like=True):
    is_recursive: bool
    table: Ref
    """Its `Record`, `Members` or `Hooked`."""
    form: Ref
    write: Ref
    read: Ref
    serializer: Ref
    shortcut: Ref | None = None
    """A record's `Shortcut`, once it is known to have one."""

    @staticmethod
    def claim(module: Module, title: str, *, is_recursive: bool) -> "Home":
        def claim(name: str) -> Ref:
            return Ref(module.name, module.names.claim(name))

        stem = stem_of(title)
        return Home(
            is_recursive,
            table=claim(stem.upper()),
            form=claim(f"{stem.title().replace('_', '')}Wire"),
            write=claim(f"write_{stem}"),
            read=claim(f"read_{stem}"),
            serializer=claim(f"{stem.upper()}_SERIALIZER"),
        )


def stem_of(text: str) -> str:
    """ASCII, since file systems disagree about how to spell anything else."""
    plain = snake_case(text.encode("ascii", "replace").decode())
    return plain[:_LONGEST_STEM].rstrip("_") or "value"
