"""Keeps Alembic's autogenerate away from a store that shares the application's database."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any, Self

__all__ = ["include_name"]


def include_name(name: str | None, type_: str, parent_names: object) -> bool:
    """Hide Handloom's tables, which Alembic would drop because no model describes them.

    Alembic 1.18 and later hide them unasked. With an older one, pass this to `context.configure`
    in `env.py`, or call it from your own `include_name`.
    """
    return not (type_ == "table" and name is not None and name.startswith("handloom_"))


def _hide_tables(context: Any, _operations: object) -> None:
    """Filter by name, since Alembic would log each table as removed before any later filter."""
    theirs = context.run_name_filters
    modelled = {table.name for table in context.sorted_tables}

    def run_name_filters(name: str | None, type_: str, parent_names: object) -> bool:
        is_wanted = name in modelled or include_name(name, type_, parent_names)
        return is_wanted and theirs(name, type_, parent_names)

    context.run_name_filters = run_name_filters


class _Plugin(ModuleType):
    """Alembic loads a plugin as a module, but up to 1.20.0 as a collection of modules."""

    def __iter__(self) -> Iterator[Self]:
        yield self

    def setup(self, registry: Any) -> None:
        from alembic.util import DispatchPriority

        registry.add_autogenerate_comparator(
            _hide_tables, "autogenerate", priority=DispatchPriority.FIRST
        )


plugin = _Plugin(__name__)
