"""Work is counted in what the database reads, never in time."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from handloom import Every
from handloom.stores.engine.queries import composed, single
from handloom.stores.operations import triggers

COPY = """
WITH RECURSIVE numbers (n) AS (
    SELECT CAST(:first AS bigint) UNION ALL SELECT n + 1 FROM numbers WHERE n < :last
)
INSERT INTO handloom_triggers (
    job, name, timetable, after_completion, misfire, overlap, queue, max_attempts, contract,
    priority, added_at, paused, next_at, due_at
)
SELECT
    CASE WHEN n % 3 = 0 THEN 'unknown' ELSE job END, name || n, timetable, after_completion,
    misfire, overlap, queue, max_attempts, contract, priority, added_at, n % 3 = 1, next_at,
    CASE n % 3 WHEN 0 THEN 0 WHEN 2 THEN due_at + n END
FROM numbers, handloom_triggers WHERE job = 'tick' AND name = 't'
"""
"""A third each: overdue for a job that nobody serves, paused, and not yet due."""


def sqlite_steps(url, sql, values):
    steps = []
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        connection.execute(sql, values).fetchall()
        connection.set_progress_handler(lambda: steps.append(1), 1)
        connection.execute(sql, values).fetchall()
    return len(steps)


def postgres_rows(url, sql, values):
    def rows(node):
        own = (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
        return own + sum(map(rows, node.get("Plans", [])))

    with psycopg.connect(
        url, options="-c enable_seqscan=off -c enable_bitmapscan=off"
    ) as connection:
        [[plan]] = connection.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}", values).fetchone()
    return rows(plan["Plan"])


@pytest.fixture
def work_of(app, store_url):
    style, count = ("?1", sqlite_steps) if store_url.startswith("sqlite") else ("%s", postgres_rows)
    return lambda operation: count(
        store_url, *app._wiring.storage.store.dialect.render(next(operation), style)
    )


async def test_100_000_triggers_cost_an_idle_worker_no_more_than_100(app, after, work_of):
    await app.jobs.tick.add_trigger("t", Every("1h"))
    costs = []
    for first, last in ((1, 99), (100, 99_999)):
        await app._wiring.storage.store.run(single, composed(COPY)(first=first, last=last))
        assert await after("1m") == []
        costs.append(work_of(triggers.outlook()))
    assert 0 < costs[1] <= costs[0]
