"""The `handloom jobs` verbs that change jobs, picked by id or by filter."""

import click

from handloom._util.text import inert, plural
from handloom.admin import Admin, JobFilter
from handloom.admin.actions import CHANGES, Report, chunks, combined, in_words
from handloom.cli import output
from handloom.cli.jobs.filters import pass_filters, say_what_is_misspelt
from handloom.cli.params import json_option
from handloom.cli.target import Target, pass_target
from handloom.errors import ConfigError


def _verb(name: str, summary: str) -> click.Command:
    change = CHANGES[name]

    @click.command(name, help=f"{summary}\n\nGive ids, or filters. With filters it asks first.")
    @click.argument("ids", nargs=-1, metavar="[ID]...")
    @pass_filters
    @click.option("--all", "everything", is_flag=True, help="Use no filter.")
    @click.option("-y", "--yes", is_flag=True, help="Do not ask.")
    @json_option
    @pass_target
    def verb(
        target: Target,
        ids: tuple[str, ...],
        filters: JobFilter,
        everything: bool,
        yes: bool,
        as_json: bool,
    ) -> None:
        if bool(ids) == bool(filters or everything):
            raise click.UsageError("Give either ids, or filters such as --name (or --all).")
        try:
            narrowed = change.narrow(filters)
        except ConfigError as error:
            raise click.UsageError(str(error)) from None
        with target.open_admin() as admin:
            if ids:
                # Looking each one up first means that a mistyped id changes nothing.
                picked = list(dict.fromkeys(admin.get_sync(each).id for each in ids))
            else:
                picked = admin.ids_sync(oldest_first=True, **narrowed)
                if not picked:
                    say_what_is_misspelt(admin, filters)
                elif not yes:
                    action = f"{name.capitalize()} {plural(len(picked), 'job')}"
                    _ask(action, change.warning, narrowed, admin)
            report = _apply(name, admin, picked, {} if ids else narrowed)
            output.report(in_words(report.outcomes), {"changed": report.changed}, as_json)
            if ids and (left := set(picked) - set(report.changed)):
                for job_id in sorted(left):
                    output.say(f"Error: {change.explain(admin.get_sync(job_id))}", aside=True)
                raise SystemExit(1)

    return verb


def _ask(action: str, warning: str, filters: JobFilter, admin: Admin) -> None:
    states = ", ".join(filters.get("state") or ())
    question = inert(f"{action} ({states}) in {admin.store.description}? {warning}".strip())
    try:
        click.confirm(question, abort=True, err=True)
    except click.Abort:
        raise click.ClickException("nothing was changed; answer y, or pass --yes") from None


def _apply(name: str, admin: Admin, ids: list[str], filters: JobFilter) -> Report:
    with output.progress() as bar:
        reports = [admin.change_sync(name, each, **filters) for each in bar.track(chunks(ids))]
    return combined(name, reports)


retry = _verb("retry", "Give failed jobs fresh attempts.")
restart = _verb("restart", "Retry from the beginning: finished steps run again.")
run = _verb("run", "Make scheduled jobs due now.")
cancel = _verb("cancel", "Cancel jobs that are queued or running.")
delete = _verb("delete", "Delete finished jobs and their history.")
