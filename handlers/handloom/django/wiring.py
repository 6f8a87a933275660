"""Ties an App to a Django project."""

import os
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import django
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connections
from django.utils.module_loading import import_string

from handloom._util.project import find_project
from handloom.app import BaseApp
from handloom.django import databases
from handloom.django.jobs import JobConnections
from handloom.jobs.middleware import Extension

App = TypeVar("App", bound=BaseApp)

connected: list[BaseApp] = []


def connect(app: App, *, database: str = DEFAULT_DB_ALIAS) -> App:
    """Keep the app's jobs in one of `DATABASES`, and enqueue them in its `atomic()` blocks.

    It sets Django up if nothing has, so that any program can import the app.
    """
    if database not in settings.DATABASES:
        raise ImproperlyConfigured(f"Handloom is to use {database!r}, which is not in DATABASES")
    connected.append(app)
    wiring = app._wiring
    wiring.storage.default_url = partial(databases.store_url, database)
    wiring.storage.default_connection = databases.OpenTransaction(wiring, database)
    jobs = JobConnections(wiring)
    app.include(Extension(around_sync=jobs.around_sync, around_async=jobs.around_async))
    _close_with_the_test_database(app, database)
    if not apps.loading:
        django.setup()
    return app


def app_reference() -> str:
    """Return the `module:name` of the project's App."""
    if reference := getattr(settings, "HANDLOOM_APP", os.environ.get("HANDLOOM_APP")):
        return str(reference)
    project = find_project(Path(getattr(settings, "BASE_DIR", ".")))
    if project and project.app:
        return project.app
    raise ImproperlyConfigured(
        'name your Handloom App in the settings, as in HANDLOOM_APP = "shop.main:app"'
    )


def project_app() -> BaseApp:
    """Return the App that requests have a scope of."""
    reference = app_reference()
    app: BaseApp = import_string(reference.replace(":", "."))
    if app not in connected:
        raise ImproperlyConfigured(
            f"{reference} is not connected to Django; write `app = connect(App())`, "
            "with `connect` from handloom.django"
        )
    return app


def _close_with_the_test_database(app: BaseApp, alias: str) -> None:
    """PostgreSQL drops no database that the store is connected to, and Django sends no signal."""
    creation = connections[alias].creation
    destroy = creation.destroy_test_db

    def close_and_destroy(*args: Any, **kwargs: Any) -> None:
        app.close_sync()
        destroy(*args, **kwargs)

    creation.destroy_test_db = close_and_destroy  # type: ignore[method-assign]
