"""Load an app as a worker would, and say why that fails."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from traceback import walk_tb

import click

from handloom._util.project import Project, find_project
from handloom._util.text import plural
from handloom.cli.target import Target
from handloom.declarations.policy import declared_queues
from handloom.errors import HandloomError, StaleCodeError
from handloom_codegen.commands.reporting import (
    show_error,
)
from handloom_codegen.diagnostics import BuildError
from handloom_codegen.dotted import is_within, module_at
from handloom_codegen.generate import generate
from handloom_codegen.output import Output


def check_loading(project: Project, target: Target) -> int:
    """Load each part by itself, so that one run shows every failure. Return their number."""
    failures: dict[str, BaseException] = {}
    try:
        for load in _loaders(project, target):
            try:
                load()
            except (Exception, SystemExit) as error:
                failures.setdefault(str(error), error)
    except (HandloomError, SystemExit) as error:
        failures[str(error)] = error
    for failure in failures.values():
        _show_failure(project, failure)
    if failures:
        click.echo(f"A worker would not start: {plural(len(failures), 'error')}.", err=True)
    return len(failures)


def _loaders(project: Project, target: Target) -> Iterator[Callable[[], object]]:
    registry = target.load_app()._wiring.registry
    for name in (*registry.manifest.handlers, *registry.job_names):
        yield partial(registry.handler, name)
    yield lambda: declared_queues(job.policy.queue for job in registry.jobs())
    # The rest is what a running job may come to import: services, schedulers, serializers.
    for path in sorted(Output(project.output_dir).files):
        if path.endswith(".py"):
            yield partial(import_module, module_at(Path(project.output_package, path)))


def _show_failure(project: Project, error: BaseException) -> None:
    """Report an error at the last line of the project's own code that it passed through."""
    if isinstance(error, StaleCodeError):
        message = _beyond_regenerating(error)
    else:
        is_ours = isinstance(error, HandloomError)
        message = str(error) if is_ours else f"{type(error).__name__}: {error}"
    packages = {name.partition(".")[0] for name in project.packages}
    path, line = None, 0
    for frame, number in walk_tb((error.__cause__ or error).__traceback__):
        module = str(frame.f_globals.get("__name__"))
        if is_within(module, *packages) and not is_within(module, project.output_package):
            path, line = Path(frame.f_code.co_filename), number
    show_error(path, line, message)


def explain_stale(error: StaleCodeError) -> str:
    """The message for a command that met stale code. It advises regenerating only if that helps."""
    project = find_project(Path.cwd())
    # Source that cannot be generated from has findings of its own, which `generate` shows.
    with suppress(BuildError, HandloomError):
        if project and not generate(project.root, check=True):
            return _beyond_regenerating(error)
    return str(error)


def _beyond_regenerating(error: StaleCodeError) -> str:
    return (
        f"the code differs, once imported, from what its source says: {error.args[0]}. "
        "The output is up to date, so look for what changes it as it runs, such as a decorator, "
        "a condition, or another copy of the package on the import path"
    )
