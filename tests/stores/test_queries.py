"""The SQL files, and the queries that only one database has."""

from pathlib import Path

import pytest

from handloom import stores
from handloom.stores.engine.queries import DIALECTS, read_queries, single


def test_a_query_that_the_database_lacks_is_an_error(db, tmp_path):
    [other] = set(DIALECTS) - {db.store.dialect.name}
    (tmp_path / "topic.sql").write_text(f"-- name: answer {other}\nSELECT 42;\n")
    with pytest.raises(NotImplementedError, match="'answer' is not written for"):
        db.run(single, read_queries(tmp_path / "topic.sql")["answer"]())


@pytest.mark.parametrize("text", ["-- name: empty\n", "-- name: full noop\nSELECT 1;\n"])
def test_a_query_has_either_sql_or_the_noop_flag(tmp_path, text):
    (tmp_path / "topic.sql").write_text(text)
    with pytest.raises(ValueError, match="either SQL or the flag `noop`"):
        read_queries(tmp_path / "topic.sql")


def test_only_queries_behind_a_capability_or_in_a_backend_lack_a_dialect():
    files = Path(stores.__file__).parent.glob("sql/*.sql")
    paths = [path for path in files if path.stem != "connections"]  # PostgreSQL's backend's own
    queries = [query for path in paths for query in read_queries(path).values()]
    lacking = {query.name for query in queries if len(query.text) < len(DIALECTS)}
    of_backends = {
        "needs_vacuum",
        "horizon",
        "data_version",
        "checkpoint_later",
        "allow_idling",
        "index_is_valid",
        "take_index_turn",
        "own_schema",
        "one_if_store",
    }
    assert lacking == {"take", "pick", "mark", "long_payloads"} | of_backends
