"""`handloom compat`"""

from collections.abc import Mapping
from pathlib import Path

import click

from handloom._util.project import require_project
from handloom._util.text import inert, plural
from handloom.cli.target import Target, pass_target
from handloom_codegen.commands.reporting import reporting_findings

AGAINST = click.option("--against", metavar="GIT_REF", help="The revision that is deployed.")
ACCEPT = click.option(
    "--accept",
    metavar="NAME",
    multiple=True,
    help="Let a deliberate break pass: its name as printed, or a job's or step's name for all.",
)


@click.command("compat")
@AGAINST
@ACCEPT
@pass_target
def command(against: str | None, accept: tuple[str, ...], target: Target) -> None:
    """Check that queued jobs and runs in flight would survive a deploy of this code.

    With --against, compare the source with the contracts.json of a git revision. With --store,
    read that store's unfinished jobs and triggers, running none. Exits 1 on any finding.
    """
    if not (against or target.store or target.app):
        raise click.UsageError("Pass --against GIT_REF, --store URL, or both.")
    require_revision(against, accept)
    findings = compare(against, accept) if against else 0
    findings += _read_store(target) if target.store or target.app else 0
    if findings:
        raise SystemExit(1)


def require_revision(against: str | None, accept: tuple[str, ...]) -> None:
    if accept and not against:
        raise click.UsageError("--accept names a break that --against found; pass both.")


def compare(
    revision: str, accepted: tuple[str, ...], live_queues: Mapping[str, str] | None = None
) -> int:
    """Print each break since a revision, and return how many are not accepted."""
    from handloom_codegen.contracts.compat import breaks_between
    from handloom_codegen.contracts.history import UnknownRevisionError, contracts_at
    from handloom_codegen.contracts.model import Contracts
    from handloom_codegen.generate import load_plan

    project = require_project(Path.cwd())
    try:
        old = contracts_at(project, revision)
    except UnknownRevisionError as error:
        raise click.UsageError(inert(f"{error}.")) from None
    if old is None:
        click.echo(f"{revision} has no contracts.json, so there is nothing to compare with.")
        return 0
    # From the source, so that output which was not regenerated cannot hide a break.
    with reporting_findings(project):
        breaks = breaks_between(old, Contracts.of(load_plan(project.root)), live_queues)

    unaccepted = [each for each in breaks if not any(map(each.is_named, accepted))]
    for each in breaks:
        click.echo(
            inert(f"{each.name}: {each.change}{'' if each in unaccepted else ' (accepted)'}")
        )
        if each in unaccepted:
            click.echo(inert(f"  To make it safe, {each.remedy}."))
    for name in accepted:
        if not any(each.is_named(name) for each in breaks):
            click.echo(inert(f"--accept {name} matches no break."), err=True)
    if unaccepted:
        click.echo(
            f"Found {plural(len(unaccepted), 'break')} since {revision}. "
            "Pass --accept NAME for any that is deliberate."
        )
    else:
        click.echo(f"No {'other ' if breaks else ''}change since {revision} breaks a queued job.")
    return len(unaccepted)


def _read_store(target: Target) -> int:
    from handloom_codegen.contracts.stored import try_reading

    app = target.load_app()
    read = failing = 0
    with target.open_admin(migrate=False) as admin:
        for result in try_reading(app, admin.store):
            read += 1
            if result.error:
                failing += 1
                click.echo(inert(f"{result.subject}: {result.error}"))
    click.echo(f"{failing} of {read} unfinished jobs and triggers would fail.")
    return failing
