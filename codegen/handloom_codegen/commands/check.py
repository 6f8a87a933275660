"""`handloom check`"""

from pathlib import Path

import click

from handloom._util.project import Project, require_project
from handloom.cli.target import Target
from handloom_codegen.alembic_scan import dropped_tables
from handloom_codegen.commands.compat import ACCEPT, AGAINST, compare, require_revision
from handloom_codegen.commands.loading import check_loading
from handloom_codegen.commands.reporting import (
    reporting_findings,
    show_error,
    show_note,
    show_stale,
)
from handloom_codegen.generate import generate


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
    live_queues = None
    if changes:
        show_stale(project, changes)
    elif failures := check_loading(project, Target(app)):
        problems += failures
    elif against:
        jobs = Target(app).load_app()._wiring.registry.jobs()
        live_queues = {job.name: job.policy.queue.name for job in jobs}
    if against:
        problems += compare(against, accept, live_queues)
    if changes or problems:
        raise SystemExit(1)
    click.echo("The output is up to date, and every declaration loads.")


def _check_migrations(project: Project) -> int:
    drops = sorted(set(dropped_tables(project.root)))
    for path, line, table in drops:
        show_error(
            path,
            line,
            f"this migration drops {table}, which holds Handloom's data; take that out, and "
            "upgrade Alembic to 1.18, or pass include_name=handloom.alembic.include_name to "
            "context.configure() in env.py",
        )
    return len(drops)
