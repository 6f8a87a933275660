"""Ties an App to a Django project."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import django
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS
from django.utils.module_loading import import_string

from handloom._util.project import find_project
from handloom.app import BaseApp
from handloom.django import databases
from handloom.django.isolation import SiteStorage
from handloom.django.jobs import JobConnections
from handloom.django.tasks.registry import RegistryWithTasks
from handloom.jobs.middleware import Extension

App = TypeVar("App", bound=BaseApp)

connected: list[BaseApp] = []
setting_up: list[BaseApp] = []
"""The app whose `connect` is setting Django up, if one is."""


def connect(app: App, *, database: str = DEFAULT_DB_ALIAS) -> App:
    """Keep the app's jobs in one of `DATABASES`, and enqueue them in its `atomic()` blocks.

    It sets Django up if nothing has, so that any program can import the app.
    """
    if database not in settings.DATABASES:
        raise ImproperlyConfigured(f"Handloom is to use {database!r}, which is not in DATABASES")
    connected.append(app)
    wiring = app._wiring
    wiring.registry = RegistryWithTasks(wiring.registry.manifest)
    wiring.storage = SiteStorage(wiring, database)
    jobs = JobConnections(wiring)
    app.include(Extension(around_sync=jobs.around_sync, around_async=jobs.around_async))
    databases.begin_with_the_write_lock(database)
    if not apps.loading:
        with _importable(app):
            django.setup()
    return app


@contextmanager
def _importable(app: BaseApp) -> Iterator[None]:
    """Let models import the app, although its module has yet to assign what `connect` returns."""
    try:
        module, _, name = app_reference().partition(":")
    except ImproperlyConfigured:
        module = name = ""
    names = vars(sys.modules[module]) if module in sys.modules else {}
    is_early = name not in names
    names.setdefault(name, app)
    setting_up.append(app)
    try:
        yield
    finally:
        setting_up.pop()
        if is_early:
            del names[name]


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
