"""Keeps the jobs of Django's tests out of the real store, and out of each other's way."""

import sys
from functools import partial
from typing import Any

from django.db import connections

from handloom.django import databases
from handloom.jobs.storage import Storage
from handloom.jobs.wiring import Wiring
from handloom.rollbacks import follow_transactions
from handloom.stores.store import Store

_MEMORY = "memory://"
_LEDGERS = ("handloom_migrations", "handloom_additions")
_real_names: dict[str, object] = {}
"""The name that each database had when Django started."""


def is_testing() -> bool:
    """Tell whether a test runner has called Django's `setup_test_environment`."""
    # The one public sign, `mail.outbox`, is also made by a site that keeps its mail in memory.
    state = getattr(sys.modules.get("django.test.utils"), "_TestState", None)
    return hasattr(state, "saved_data")


class SiteStorage(Storage):
    """An app's storage with one of `DATABASES` as its default, and a stand-in under tests."""

    def __init__(self, wiring: Wiring, alias: str) -> None:
        vars(self).update(vars(wiring.storage))
        self.default_url = partial(databases.store_url, alias)
        self.default_connection = databases.OpenTransaction(wiring, alias, self._prepare_for_test)
        self._wiring = wiring
        self._alias = alias
        self._opened_url: str | None = None
        self._is_chosen = False
        """Whether the store was named for the occasion, as by `--store`."""
        database: Any = connections[alias]
        self._real_name = _real_names.setdefault(alias, database.settings_dict["NAME"])
        # Django sends no signal for either.
        creation, operations = database.creation, database.ops
        creation.destroy_test_db = partial(self._close_and_destroy, creation.destroy_test_db)
        operations.execute_sql_flush = partial(self._flush, operations.execute_sql_flush)

    @property
    def url(self) -> str:
        """A test gets the test database, or memory in place of any store that may be real."""
        if self._is_chosen or not is_testing():
            return super().url
        is_real = connections[self._alias].settings_dict["NAME"] == self._real_name
        return _MEMORY if is_real or self.named_url else self.default_url()

    @property
    def store(self) -> Store:
        if not is_testing():
            return super().store
        if self.is_open and self._opened_url != self.url:
            self.close_sync()  # It was opened before the tests began, or their database was made.
        if (store := super().store).in_memory:
            follow_transactions(store)
        return store

    def use(self, url: str) -> None:
        self._is_chosen = True
        super().use(url)

    def _open(self) -> Store:
        self._opened_url = self.url
        return super()._open()

    def _prepare_for_test(self) -> bool:
        """Get ready for an enqueue, and return whether it is a test's."""
        if self._wiring.storage.clock is not None:  # A harness has the app.
            return True
        if not is_testing():
            return False
        if self.named_url != _MEMORY and not self._wiring.engine:
            # A test that may not use the database gets the error that a query would give it.
            with connections[self._alias].temporary_connection():
                pass
        return True

    def _close_and_destroy(self, destroy: Any, *args: Any, **kwargs: Any) -> None:
        """PostgreSQL drops no database that the store is connected to."""
        self._wiring.app.close_sync()
        destroy(*args, **kwargs)

    def _flush(self, flush: Any, statements: list[str]) -> None:
        """A `TransactionTestCase` ends with a flush, which knows only the tables of models."""
        if is_testing() and self.url == _MEMORY:
            self.close_sync()
        elif is_testing():
            tables = connections[self._alias].introspection.table_names()
            ours = [name for name in tables if name.startswith("handloom_")]
            statements = statements + [f"DELETE FROM {t}" for t in ours if t not in _LEDGERS]
        flush(statements)
