"""The Tasks framework that the site uses: Django's own, from 6.0, or else its backport."""

from importlib import import_module
from typing import TYPE_CHECKING

import django
from django.conf import settings

__all__ = ["BaseTaskBackend", "base", "exceptions", "normalize_json", "signals"]

if TYPE_CHECKING:
    from django.tasks import base, exceptions, signals
    from django.tasks.backends.base import BaseTaskBackend
    from django.utils.json import normalize_json
else:
    _is_backport = django.VERSION < (6,) or any(
        app.partition(".")[0] == "django_tasks" for app in settings.INSTALLED_APPS
    )
    _package = "django_tasks" if _is_backport else "django.tasks"
    base = import_module(f"{_package}.base")
    exceptions = import_module(f"{_package}.exceptions")
    signals = import_module(f"{_package}.signals")
    BaseTaskBackend = import_module(f"{_package}.backends.base").BaseTaskBackend
    normalize_json = base.normalize_json
