"""Find Alembic migrations that drop the store's tables, as its autogenerate is apt to write."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from handloom.errors import ConfigError
from handloom_codegen.python_files import python_files

_IS_MIGRATION = re.compile(rb"^down_revision\b", re.MULTILINE)
_DROP_STATEMENT = re.compile(r"\bdrop\s+table\b([^;]*)", re.IGNORECASE)
_OUR_TABLE = re.compile(r"\bhandloom_\w+")


class Drop(NamedTuple):
    path: Path
    line: int
    table: str


def dropped_tables(root: Path) -> Iterator[Drop]:
    """What the migrations below a folder drop on the way up. Nothing of theirs is run."""
    for path in python_files(root):
        content = path.read_bytes()
        if b"handloom_" not in content or not _IS_MIGRATION.search(content):
            continue
        try:
            tree = ast.parse(content)
        except (SyntaxError, ValueError) as error:
            raise ConfigError(f"cannot read the migration {path}: {error}") from None
        for statement in tree.body:
            # With several databases there is a function for each, such as `downgrade_main`.
            if not getattr(statement, "name", "").startswith("downgrade"):
                calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
                yield from (Drop(path, x.lineno, table) for x in calls for table in _dropped_by(x))


def _dropped_by(call: ast.Call) -> Iterator[str]:
    drops_by_name = isinstance(call.func, ast.Attribute) and call.func.attr == "drop_table"
    named = (each.value for each in call.keywords if each.arg != "schema")
    for argument in (*call.args, *named):
        if isinstance(argument, ast.Constant) and isinstance(text := argument.value, str):
            for tables in [text] if drops_by_name else _DROP_STATEMENT.findall(text):
                yield from _OUR_TABLE.findall(tables)
