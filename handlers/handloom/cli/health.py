"""`handloom health`. It runs every few seconds, so it draws no tables and imports little."""

import json
from datetime import timedelta

import click

from handloom._util.text import inert, plural
from handloom._util.times_in_words import span
from handloom.admin.as_json import plain
from handloom.cli.params import DURATION, json_option
from handloom.cli.target import Target, pass_target
from handloom.stores.errors import StoreError


@click.command("health")
@click.option("--min-workers", type=click.IntRange(min=0), default=0, help="Fail with fewer live.")
@click.option("--max-wait", type=DURATION, help="Fail if a due job has waited longer, as in 5m.")
@json_option
@pass_target
def command(target: Target, min_workers: int, max_wait: timedelta | None, as_json: bool) -> None:
    """Exit with 0 if the store answers and its schema is current, and otherwise with 1.

    It creates and migrates nothing. With --store it imports none of your code.
    """
    problems, facts, summary = [], {}, ""
    with target.open_admin(migrate=False) as admin:
        try:
            health = admin.health_sync()
        except StoreError as error:
            problems.append(str(error))
        else:
            facts = plain(health)
            live = plural(health.workers, "live worker")
            wait = f"a job has been due for {span(health.longest_wait)}"
            summary = f"{live}, {wait if health.longest_wait else 'nothing is waiting'}"
            if health.workers < min_workers:
                problems.append(f"{live}, fewer than {min_workers}")
            if max_wait is not None and health.longest_wait > max_wait.total_seconds():
                problems.append(wait)
    store = admin.store.description
    if as_json:
        click.echo(json.dumps({"ok": not problems, "store": store, **facts, "problems": problems}))
    elif problems:
        click.echo(inert(f"unhealthy: {'; '.join(problems)}"), err=True)
    else:
        click.echo(inert(f"ok: {store}, {summary}"))
    raise SystemExit(1 if problems else 0)
