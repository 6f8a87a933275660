"""`handloom check`"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from traceback import walk_tb

import click

from handloom._util.project import Project, find_project, require_project
from handloom._util.text import plural
from handloom.cli.target import Target
from handloom.declarations.policy import declared_queues
from handloom.errors import HandloomError, StaleCodeError
from handloom_codegen.alembic_scan import dropped_tables
from handloom_codegen.commands.compat import ACCEPT, AGAINST, compare, require_revision
from handloom_codegen.commands.reporting import (
    reporting_findings,
    show_error,
    show_note,
    show_stale,
)
from handloom_codegen.diagnostics import BuildError
from handloom_codegen.generate import generate
from handloom_codegen.output import Output


@click.command("check")
@AGAINST
@ACCEPT
@click.option(
    "--app",
    metavar="MODULE:NAME",
    envvar="HANDLOOM_APP",
    help="The App to load. Default: $HANDLOOM_APP, else the project's.",
)
def command(against: str | None, accept: tuple[str, ...], app: str | None) -> None:
    """Check that the output is up to date, and that a worker would start. Made for CI.

    Imports the app and loads every declaration, but opens no store and runs no job. It also
    refuses an Alembic migration that drops Handloom's tables. With --against, it checks that
    queued jobs would survive a deploy. Exits 1 on any finding.
    """
    require_revision(against, accept)
    project = require_project(Path.cwd())
    problems = _check_migrations(project)
    with reporting_findings(project):
        changes = generate(project.root, check=True, note=show_note)
    if changes:
        show_stale(project, changes)
    else:
        problems += _check_loading(project, Target(app))
    if against:
        problems += compare(against, accept)
    if changes or problems:
        raise SystemExit(1)
    click.echo("The output is up to date, and every declaration loads.")


def _check_migrations(project: Project) -> int:
    drops = sorted(set(dropped_tables(project.root)))
    for path, line, table in drops:
        show_error(
            path,
            line,
            f"this migration drops {table}, which holds Handloom's data; take that out, and pass "
            "include_name=handloom.alembic.include_name to context.configure() in env.py",
        )
    return len(drops)


def _check_loading(project: Project, target: Target) -> int:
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
            module = path.removesuffix(".py").removesuffix("__init__").replace("/", ".")
            yield partial(import_module, f"{project.output_package}.{module}".rstrip("."))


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
        module = f"{frame.f_globals.get('__name__')}."
        is_generated = module.startswith(f"{project.output_package}.")
        if module.partition(".")[0] in packages and not is_generated:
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
