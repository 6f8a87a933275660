"""A store's database as an application reaches it, through the database's own driver."""

import sqlite3
from contextlib import closing

import psycopg


def kind_of(url):
    return "sqlite" if url.startswith("sqlite") else "postgres"


def open_connection(url, *, autocommit=False):
    if kind_of(url) == "postgres":
        return psycopg.connect(url, autocommit=autocommit)
    path = url.removeprefix("sqlite:///")
    return sqlite3.connect(path, 30, isolation_level=None if autocommit else "")


def connect(url, *, autocommit=False):
    """For a `with` block, whose end closes the connection and commits nothing."""
    return closing(open_connection(url, autocommit=autocommit))


def query(url, sql):
    with connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else []
