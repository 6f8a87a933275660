"""PostgreSQL plans from what a table held at its last vacuum, which for a queue may be nothing."""

import re
from pathlib import Path

import psycopg
import pytest

from handloom import stores
from handloom.stores.backends.postgres.connection import _SET_SESSION
from handloom.stores.engine.dialects import _compile
from handloom.stores.engine.queries import read_queries
from handloom.stores.operations import common
from handloom.stores.store import Store

GROWING = re.compile(
    r"handloom_(jobs|attempts|nodes|edges|graphs|batches|triggers|job_data|reminders"
    r"|steps|messages|waits)"
)
MEANT = {
    # Each stops at the first row.
    ("earliest", "handloom_triggers_due"),
    ("take", "handloom_job_data_pkey"),
}


def queries():
    for path in sorted(Path(stores.__file__).parent.glob("sql/*.sql")):
        for query in read_queries(path).values():
            text = query.text.get("postgres", "")
            if GROWING.search(text) and "{" not in text:
                yield query


def nodes(plan):
    yield plan
    for each in plan.get("Plans", []):
        yield from nodes(each)


def whole_scans(connection, query):
    """Name the tables and indexes that the query reads without a bound on their first column."""
    sql, names = _compile(query, "postgres", "$1", False)
    values = f"({', '.join(['NULL'] * len(names))})" if names else ""
    connection.execute(f"DEALLOCATE ALL; PREPARE it AS {sql}")
    [[plan]] = connection.execute(f"EXPLAIN (FORMAT JSON) EXECUTE it {values}").fetchone()
    for node in nodes(plan["Plan"]):
        if index := node.get("Index Name"):
            first = "SELECT pg_get_indexdef(CAST(%s AS regclass), 1, true)"
            [column] = connection.execute(first, [index]).fetchone()
            if not re.search(
                rf"(?<!\w){re.escape(column.split(',')[0])}\b", node.get("Index Cond", "")
            ):
                yield index
        elif node["Node Type"] == "Seq Scan":
            yield node["Relation Name"]


@pytest.mark.parametrize("chore", ["SELECT 1", "VACUUM ANALYZE"])
def test_no_query_reads_a_growing_table_whole(postgres_url, chore):
    store = Store(postgres_url)
    store.read_sync(common.now)
    store.close()
    with psycopg.connect(postgres_url, autocommit=True, prepare_threshold=None) as connection:
        connection.execute(chore)
        connection.execute(f"{_SET_SESSION} SET plan_cache_mode = force_generic_plan")
        found = {(query.name, it) for query in queries() for it in whole_scans(connection, query)}
    assert {(name, it) for name, it in found if GROWING.match(it)} == MEANT
