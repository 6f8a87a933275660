"""Keeps Alembic's autogenerate away from a store that shares the application's database."""

__all__ = ["include_name"]


def include_name(name: str | None, type_: str, parent_names: object) -> bool:
    """Hide Handloom's tables, which Alembic would drop because no model describes them.

    Pass it to `context.configure` in `env.py`, or call it from your own `include_name`.
    """
    return not (type_ == "table" and name is not None and name.startswith("handloom_"))
