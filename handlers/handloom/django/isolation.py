"""Keeps the jobs of Django's tests out of the real database, and out of each other's way."""

import sys
from functools import partial
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from handloom.django import databases
from handloom.jobs.wiring import Wiring
from handloom.rollbacks import follow_transactions

_LEDGERS = ("handloom_migrations", "handloom_additions")
_real_names: dict[str, object] = {}
"""The name that each database had when Django started."""


def is_testing() -> bool:
    """Tell whether a test runner has called Django's `setup_test_environment`."""
    # The one public sign, `mail.outbox`, is also made by a site that keeps its mail in memory.
    state = getattr(sys.modules.get("django.test.utils"), "_TestState", None)
    return hasattr(state, "saved_data")


class _FromSettings(str):
    """A store's URL that came from `DATABASES`, and not from the app or the environment."""


class UnderTests:
    """Does nothing outside tests. Django sends no signal for what it needs to know in them."""

    def __init__(self, wiring: Wiring, alias: str) -> None:
        self._wiring = wiring
        self._storage = wiring.storage
        self._alias = alias
        self._database: Any = connections[alias]
        self._real_name = _real_names.setdefault(alias, self._database.settings_dict["NAME"])
        self._opened_url: str | None = None
        creation: Any = self._database.creation
        operations: Any = self._database.ops
        creation.destroy_test_db = partial(self._close_and_destroy, creation.destroy_test_db)
        operations.execute_sql_flush = partial(self._flush, operations.execute_sql_flush)

    def store_url(self) -> str:
        """Return the database as a store's URL, unless it is the real one and this is a test."""
        is_real = self._has_no_test_database()
        url = "memory://" if is_real and is_testing() else databases.store_url(self._alias)
        if not self._storage.is_open:
            self._opened_url = url
        return _FromSettings(url)

    def prepare(self) -> bool:
        """Get ready for an enqueue, and return whether it is a test's."""
        if self._wiring.storage.clock is not None:  # A harness has the app.
            return True
        if self._wiring.engine or not is_testing():
            return False
        if self._is_the_store() or self._storage.url != "memory://":
            # A test that may not use the database gets the error that a query would give it.
            with connections[self._alias].temporary_connection():
                pass
            if not self._is_the_store() and self._has_no_test_database():
                raise ImproperlyConfigured(
                    "this test has no test database, and the store that App(...) or HANDLOOM_STORE "
                    "names may be the real one; use a Harness, or a test that has a database"
                )
        if self._is_the_store() and self._opened_url != self.store_url():
            self._storage.close_sync()  # It was opened before the test database was made.
        if self._storage.store.in_memory:
            follow_transactions(self._storage.store)
        return True

    def _has_no_test_database(self) -> bool:
        return bool(connections[self._alias].settings_dict["NAME"] == self._real_name)

    def _is_the_store(self) -> bool:
        return isinstance(self._storage.url, _FromSettings)

    def _close_and_destroy(self, destroy: Any, *args: Any, **kwargs: Any) -> None:
        """PostgreSQL drops no database that the store is connected to."""
        self._wiring.app.close_sync()
        destroy(*args, **kwargs)

    def _flush(self, flush: Any, statements: list[str]) -> None:
        """A `TransactionTestCase` ends with a flush, which knows only the tables of models."""
        if is_testing() and self._is_the_store():
            if self.store_url() == "memory://":
                self._storage.close_sync()
            else:
                tables = self._database.introspection.table_names()
                ours = [name for name in tables if name.startswith("handloom_")]
                statements = statements + [f"DELETE FROM {t}" for t in ours if t not in _LEDGERS]
        flush(statements)
