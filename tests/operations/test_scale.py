"""What the pages ask for takes the same work in a store eight times the size.

Work is counted, not timed: SQLite's virtual machine steps, and the entries that PostgreSQL reads.
"""

import sqlite3
from datetime import timedelta
from functools import partial

import pytest

from handloom.stores.engine.queries import composed
from handloom.stores.operations.inspecting import failures, jobs, status
from tests.stores.driver import new_job

ENTRIES_READ = composed("""
    SELECT CAST(sum(pg_stat_get_xact_tuples_returned(oid)) AS bigint)
    FROM pg_class WHERE relname LIKE 'handloom%'
""")


@pytest.fixture
def work_of(monkeypatch, db):
    steps, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(1), 10)
        return connection

    def so_far():
        return len(steps) if db.store.dialect.name == "sqlite" else (yield ENTRIES_READ())[0][0]

    def measured(operation):
        before = yield from so_far()
        yield from operation()
        return (yield from so_far()) - before

    monkeypatch.setattr(sqlite3, "connect", counting)
    return partial(db.run, measured)


def grow(db, size):
    """Add jobs that nearly all share a name, a group, a batch and a moment, as bulk loads do."""
    db.store.insert_sync([new_job("bulk", group_key="big", batch_id="old") for _ in range(size)])
    db.add_many(size, "bulk", delay=10**9)
    for name, state, error_type in [("done", "succeeded", None), ("bulk", "failed", "OSError")]:
        db.query(
            "UPDATE handloom_jobs SET state = :state, finished_at = :now, error_type = :error_type"
            " WHERE id @in(:ids)",
            ids=db.add_many(size, name),
            state=state,
            error_type=error_type,
        )


@pytest.mark.parametrize("analyzed", [False, True])
def test_no_page_reads_more_as_the_store_grows(db, work_of, clock, monkeypatch, analyzed):
    monkeypatch.setattr(jobs.indexes, "PROBE", 50)
    rare = db.add("rare", group_key="big", queue="quiet")
    grow(db, 400)
    cursor = db.run(partial(jobs.page, limit=100, state="failed")).next
    selections = [
        {},
        {"state": "failed"},
        {"state": "failed", "cursor": cursor},
        {"state": "scheduled", "oldest_first": True},
        {"name": "rare"},
        {"queue": "quiet"},
        {"group": "big"},
        {"group": "nobody"},
        {"group": "big", "name": "rare"},
        {"group": "big", "name": "bulk", "state": "pending"},
        {"batch": "old"},
        {"batch": "old", "oldest_first": True},
        {"batch": "none"},
        {"batch": "old", "state": "failed"},
        {"error_type": "KeyError"},
        {"error_type": "OSError", "name": "bulk"},
        {"until": clock.now() - timedelta(days=1)},
        {"since": clock.now() + timedelta(days=1)},
        {"text": "nowhere"},
        {"text": "nowhere", "state": "succeeded"},
    ]
    operations = [
        *(partial(jobs.page, limit=20, reach=50, **selection) for selection in selections),
        *(
            partial(count, cap=50)
            for count in (jobs.counts, status.queues, status.stranded, failures.groups)
        ),
        # Nothing bounds these but the index: both filters match many jobs, and none matches both.
        partial(jobs.ids, limit=20, group="big", name="done"),
        partial(jobs.counts, cap=50, group="big", name="done"),
        partial(jobs.get, rare),
        jobs.names,
        status.health,
    ]

    def survey():
        if analyzed:
            db.query("ANALYZE")
        # The first read also steps over the entries that updates left behind, and clears them.
        return [min(work_of(operation), work_of(operation)) for operation in operations]

    small = survey()
    grow(db, 2800)
    large = survey()
    assert sum(small) > 1000
    grown = [
        (op, a, b) for op, a, b in zip(operations, small, large, strict=True) if b > a * 1.5 + 50
    ]
    assert not grown, "\n".join(map(str, grown))
