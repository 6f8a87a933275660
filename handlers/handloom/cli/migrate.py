"""`handloom migrate`."""

import click

from handloom._util.text import inert
from handloom.cli.target import Target, pass_target


@click.command("migrate")
@pass_target
def command(target: Target) -> None:
    """Create the store's tables, or bring them up to date.

    An App does this by itself when it opens its store. Run it as a deploy step to do it before
    traffic arrives, or as a database user with more rights.
    """
    with target.open_admin() as admin:
        for name in admin.store.migrate_sync():
            click.echo(f"Applied {name}.")
        click.echo(inert(f"{admin.store.description} is up to date."))
