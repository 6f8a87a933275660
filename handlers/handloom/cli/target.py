"""Which App and which store a verb works on: the `--app` and `--store` options."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from sysconfig import get_paths
from traceback import extract_tb
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from handloom._util.project import Project, find_project
from handloom._util.suggestions import did_you_mean
from handloom.errors import ConfigError, HandloomError

if TYPE_CHECKING:
    from handloom.admin import Admin
    from handloom.app import BaseApp


class Target(NamedTuple):
    app: str | None = None
    store: str | None = None

    def load_app(self) -> BaseApp:
        """Import the App named by `--app`, else by the project, else the generated one."""
        project = find_project(Path.cwd())
        roots = [*(project.import_roots if project else ()), Path.cwd()]
        sys.path[:0] = [str(root) for root in roots if str(root) not in sys.path]
        app = _import_app(self.app or _default_app(project))
        if self.store:
            app._wiring.storage.use(self.store)
        return app

    def store_url(self) -> str:
        """Find the store, without importing the application if that can be."""
        if self.store:
            return self.store
        # An App may name its own store, so the environment counts only where there is no App.
        if self.app or find_project(Path.cwd()):
            return self.load_app()._wiring.storage.url
        if url := os.environ.get("HANDLOOM_STORE"):
            return url
        raise click.UsageError(
            "This folder is in no Handloom project; pass --store URL or --app package.module:name."
        )

    @contextmanager
    def open_admin(self, *, migrate: bool = True) -> Iterator[Admin]:
        from handloom.admin import Admin
        from handloom.stores.store import Store

        store = Store(self.store_url(), migrate=migrate)
        try:
            yield Admin(store)
        finally:
            store.close()


def pass_target(verb: Callable[..., None]) -> Callable[..., None]:
    """Give a verb `--app` and `--store`, which it receives as `target`."""

    @click.option(
        "--app",
        metavar="MODULE:NAME",
        envvar="HANDLOOM_APP",
        help="The App to use. Default: $HANDLOOM_APP, else the project's.",
    )
    @click.option("--store", metavar="URL", help="The store to use. Default: the App's.")
    @functools.wraps(verb)
    def with_target(*, app: str | None, store: str | None, **options: Any) -> None:
        verb(target=Target(app, store), **options)

    return with_target


def _default_app(project: Project | None) -> str:
    if project is None:
        raise click.UsageError(
            "This folder is in no Handloom project; pass --app package.module:name."
        )
    if not project.output_dir.is_dir():
        raise ConfigError(f"{project.output_dir} does not exist yet; run `handloom generate`")
    return project.app or f"{project.output_package}:App"


def _import_app(reference: str) -> BaseApp:
    from handloom.app import BaseApp

    module_name, _, name = reference.partition(":")
    if not all(part.isidentifier() for part in (*module_name.split("."), name)):
        raise click.UsageError(f"Name the app as package.module:name, not {reference!r}.")
    try:
        module = import_module(module_name)
    except HandloomError:
        raise
    except Exception as error:
        raise ConfigError(f"cannot import the app {reference}: {_located(error)}") from error
    if not hasattr(module, name):
        raise ConfigError(f"{module_name} has no {name!r}{did_you_mean(name, vars(module))}")
    found = getattr(module, name)
    app = found() if isinstance(found, type) and issubclass(found, BaseApp) else found
    if not isinstance(app, BaseApp):
        raise ConfigError(f"{reference} is a {type(app).__name__}, not a Handloom App")
    return app


def _located(error: Exception) -> str:
    """Put a failed import in one line, with the place in the application where it happened."""
    cause = f"{type(error).__name__}: {error}"
    not_theirs = ("<", __file__, *map(get_paths().__getitem__, ("stdlib", "purelib")))
    frames = [f for f in extract_tb(error.__traceback__) if not f.filename.startswith(not_theirs)]
    if not frames or isinstance(error, SyntaxError):  # Which says where by itself.
        return cause
    return f"{cause} ({frames[-1].filename}, line {frames[-1].lineno})"
