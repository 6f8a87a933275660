"""Undoing any write to a SQLite store, from copies of the rows as they were before it."""

from typing import NamedTuple, TypeVar

from handloom.stores.engine.queries import Operation, composed

T = TypeVar("T")

_IS_SET_UP = composed("SELECT 1 FROM sqlite_temp_master WHERE name = 'recording'")
_COLUMNS = composed("""
    SELECT t.name, group_concat(c.name), group_concat(CASE WHEN c.pk THEN c.name END)
    FROM sqlite_master t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND t.name LIKE 'handloom%' GROUP BY t.name ORDER BY t.name DESC
""")


class _Table(NamedTuple):
    name: str
    columns: str
    key: str


def recorded(number: int, operation: Operation[T]) -> Operation[T]:
    """Run an operation so that `undo(number)` can take it back."""
    if not (yield _IS_SET_UP()):
        yield composed("CREATE TEMP TABLE recording (write)")()
        for table in (yield from _tables()):
            for statement in _copying(table):
                yield composed(statement)()
    yield composed("INSERT INTO recording VALUES (:write)")(write=number)
    result = yield from operation
    yield composed("DELETE FROM recording")()
    return result


def undo(number: int) -> Operation[None]:
    tables = yield from _tables()
    for name, _, key in tables:
        touched = f"SELECT {key} FROM before_{name} WHERE write = :write"
        yield composed(f"DELETE FROM {name} WHERE ({key}) IN ({touched})")(write=number)
    for name, columns, _ in tables:
        existed = f"SELECT {columns} FROM before_{name} WHERE write = :write AND existed"
        yield composed(f"REPLACE INTO {name} ({columns}) {existed}")(write=number)


def _tables() -> Operation[list[_Table]]:
    return [_Table(name, columns, key or columns) for name, columns, key in (yield _COLUMNS())]


def _copying(table: _Table) -> list[str]:
    """Return the statements that make a table keep each row's first state within a write."""
    name, columns, key = table
    statements = [
        f"CREATE TEMP TABLE before_{name} (write, existed, {columns})",
        f"CREATE INDEX before_{name}_key ON before_{name} (write, {key})",
    ]
    for change, row in [("INSERT", "new"), ("UPDATE", "old"), ("DELETE", "old")]:
        values = ", ".join(f"{row}.{column}" for column in columns.split(","))
        same = " AND ".join(f"{column} IS {row}.{column}" for column in key.split(","))
        statements.append(f"""
            CREATE TEMP TRIGGER copy_{name}_{change} AFTER {change} ON {name} BEGIN
                INSERT INTO before_{name} SELECT write, {row == "old"}, {values} FROM recording r
                WHERE NOT EXISTS (SELECT 1 FROM before_{name} WHERE write = r.write AND {same});
            END
        """)
    return statements
