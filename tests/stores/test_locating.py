"""Which store a URL leads to, and what happens when it is not the one that was there."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from handloom.errors import ConfigError
from handloom.stores.errors import StoreError
from handloom.stores.operations import schema
from handloom.stores.store import Store
from tests.stores.driver import Driver


def query(url, sql):
    with Driver(Store(url)) as db:
        return db.query(sql)


def add(url, **options):
    with Driver(Store(url)) as db:
        db.add(**options)
        return db.count()


def test_sqlalchemys_urls_for_one_file_lead_to_that_file(tmp_path):
    urls = [
        "sqlite:///{}/shop.db?timeout=30",
        "sqlite+aiosqlite:///{}/shop.db",
        "sqlite+pysqlite:///{}/shop.db?check_same_thread=false&patience=1&timeout=2.5",
    ]
    assert [add(url.format(tmp_path)) for url in urls] == [1, 2, 3]
    assert [path.name for path in tmp_path.iterdir()] == ["shop.db"]
    assert query(urls[0].format(tmp_path), "PRAGMA fullfsync") == [(1,)]


def test_a_file_that_has_the_query_in_its_name_keeps_its_jobs(tmp_path):
    add(f"sqlite:///{tmp_path}/shop.db")
    (tmp_path / "shop.db").rename(tmp_path / "shop.db?timeout=30")
    assert add(f"sqlite:///{tmp_path}/shop.db?timeout=30") == 2


@pytest.mark.parametrize("url", ["sqlite:///shop.db?colour=red", "postgres://db/shop?colour=red"])
def test_an_unknown_parameter_is_named(url):
    with pytest.raises(ConfigError, match="unknown parameter `colour`"):
        Store(url)


def test_asyncpgs_parameters_are_understood(postgres_url):
    url = postgres_url.replace(":", "+asyncpg:", 1)
    options = "ssl=disable&prepared_statement_cache_size=0&options=-c+work_mem%3D7MB"
    assert query(f"{url}?{options}", "SHOW work_mem") == [("7MB",)]
    for ssl in ("require", "true"):
        with pytest.raises(StoreError, match="SSL was required"):
            add(f"{url}?ssl={ssl}")


def test_libpqs_environment_wins_over_our_defaults_but_not_over_the_url(postgres_url, monkeypatch):
    show = "SHOW application_name"
    assert query(postgres_url, show) == [("handloom",)]
    monkeypatch.setenv("PGAPPNAME", "shop")
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "33")
    assert query(postgres_url, show) == [("shop",)]
    assert query(f"{postgres_url}?application_name=mail", show) == [("mail",)]
    with closing(Store(postgres_url)) as store, store.executor.hold() as connection:
        assert connection.wire._connection.info.get_parameters()["connect_timeout"] == "33"


def test_two_schemas_of_one_search_path_never_share_jobs(postgres_url):
    staging = f"{postgres_url}?options=-csearch_path%3Dstaging,public"
    add(postgres_url)
    query(postgres_url, "CREATE SCHEMA staging")
    with pytest.raises(StoreError, match="the later schema public has one"):
        add(staging)
    assert add(f"{postgres_url}?search_path=staging") == 1
    assert (add(staging), add(staging), add(postgres_url)) == (2, 3, 2)


def test_a_store_that_lost_tables_says_so_until_the_rest_is_dropped(tmp_path):
    add(url := f"sqlite:///{tmp_path}/jobs.db")
    tables = {table for step in schema.steps().values() for table in step.tables}
    rest = tables | {"handloom_migrations", "handloom_additions", "handloom_payloads"}
    with closing(sqlite3.connect(tmp_path / "jobs.db")) as own:
        for dropped in ({"handloom_jobs"}, rest):
            for table in dropped:
                own.execute(f"DROP TABLE IF EXISTS {table}")
            with pytest.raises(StoreError, match=r"has lost the tables .*handloom_jobs"):
                add(url)
        own.execute("DROP VIEW handloom_marker")
    assert add(url) == 1


def test_postgres_lets_the_table_of_jobs_be_altered_but_not_dropped_by_mistake(postgres_url):
    add(postgres_url)
    with psycopg.connect(postgres_url, autocommit=True) as own:
        with pytest.raises(psycopg.errors.DependentObjectsStillExist):
            own.execute("DROP TABLE handloom_triggers; DROP TABLE handloom_jobs")
        own.execute("ALTER TABLE handloom_jobs ALTER losses TYPE bigint, DROP COLUMN progress")
        assert add(postgres_url) == 2
        own.execute("DROP TABLE handloom_jobs CASCADE")
    with pytest.raises(StoreError, match="has lost the tables handloom_jobs,"):
        add(postgres_url)


def test_a_database_that_is_not_utf8_refuses_only_text_that_it_cannot_hold(cluster):
    cluster.execute("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'")
    with pytest.raises(StoreError, match='no equivalent in encoding "LATIN1"'):
        add(cluster.url("latin"), payload='"5 €"')
    add(cluster.url("latin"), payload='"café"')
    assert query(cluster.url("latin"), "SELECT payload FROM handloom_jobs") == [('"café"',)]
    cluster.drop_database(cluster.url("latin"))
