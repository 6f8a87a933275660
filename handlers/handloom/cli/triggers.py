"""`handloom triggers`."""

import sys
from collections.abc import Callable
from datetime import datetime
from typing import TypeAlias

import click

from handloom._util.suggestions import did_you_mean
from handloom._util.times_in_words import absolute, relative
from handloom.admin import Admin
from handloom.admin.as_json import describe_trigger
from handloom.cli import output
from handloom.cli.params import json_option, limit_option
from handloom.cli.target import Target, pass_target
from handloom.errors import ConfigError
from handloom.jobs.triggers.records import TriggerRecord
from handloom.stores.operations.inspecting.filters import storable

_SUGGESTIONS_FROM = 1000

_Report: TypeAlias = tuple[str, dict[str, object]]
"""What to tell a person, and what to tell a script."""


@click.group("triggers")
def command() -> None:
    """See when triggers tick, pause them, or run one now."""


@command.command("list")
@click.argument("job", required=False)
@click.option(
    "--next",
    "count",
    type=click.IntRange(1, 100),
    default=3,
    show_default=True,
    help="How many fire times to show.",
)
@limit_option
@json_option
@pass_target
def list_triggers(target: Target, job: str | None, count: int, limit: int, as_json: bool) -> None:
    """List triggers and their next ticks. Name a job to list only its own."""
    with target.open_admin() as admin:
        only = storable("a job's name", job) if job else None
        found = admin.triggers.list_sync(only, limit=limit + 1 if limit else sys.maxsize // 2)
        if only and not found and not as_json:
            output.say(f"In {admin.store.description}, {_has_none(admin, only)}")
            return
        now = admin.now_sync()
    triggers = found[: limit or None]
    if as_json:
        output.print_json([describe_trigger(each, count) for each in triggers])
    elif triggers:
        output.print_table(
            ("JOB", "TRIGGER", "SCHEDULE", "STATE", "LAST", "NEXT"),
            (row for trigger in triggers for row in _rows(trigger, count, now)),
        )
    else:
        output.say(f"No triggers in {admin.store.description}.")
    if len(found) > len(triggers):
        output.say_there_are_more(limit)


def _rows(trigger: TriggerRecord, count: int, now: datetime) -> list[list[output.Cell]]:
    ticks = [f"{absolute(tick)} ({relative(tick, now)})" for tick in trigger.upcoming(count)]
    first, *later = [trigger.error] if trigger.error else ticks or ["-"]
    last = (
        f"{relative(trigger.last_at, now)} {trigger.last_state or ''}" if trigger.last_at else "-"
    )
    state = output.state("overdue" if trigger.overdue else trigger.state)
    rows: list[list[output.Cell]] = [
        [trigger.job_name, trigger.name, trigger.schedule, state, last, first]
    ]
    for tick in later:
        rows.append(["", "", "", "", "", output.Styled(tick, "dim")])
    return rows


def _verb(act: Callable[[Admin, str, str], _Report]) -> None:
    """Make a verb that acts on one trigger, and prints what the action returns."""

    @command.command(act.__name__, help=f"{act.__doc__}\n\nNAME is optional if JOB has only one.")
    @click.argument("job")
    @click.argument("name", required=False)
    @json_option
    @pass_target
    def verb(target: Target, job: str, name: str | None, as_json: bool) -> None:
        with target.open_admin() as admin:
            job = storable("a job's name", job)
            name = storable("a trigger's name", name) if name else _only_trigger(admin, job)
            sentence, facts = act(admin, job, name)
        output.report(sentence, {"job_name": job, "name": name, **facts}, as_json)


def _only_trigger(admin: Admin, job: str) -> str:
    match [trigger.name for trigger in admin.triggers.list_sync(job, limit=2)]:
        case [name]:
            return name
        case []:
            raise ConfigError(_has_none(admin, job))
        case names:
            raise click.UsageError(f"{job!r} has several triggers; name one, such as {names[0]!r}.")


def _has_none(admin: Admin, job: str) -> str:
    jobs = {each.job_name for each in admin.triggers.list_sync(limit=_SUGGESTIONS_FROM)}
    return f"no job named {job!r} has a trigger{did_you_mean(job, jobs)}"


@_verb
def pause(admin: Admin, job: str, name: str) -> _Report:
    """Stop a trigger from making jobs."""
    admin.triggers.pause_sync(job, name)
    return f"Paused {job} {name}.", {"paused": True}


@_verb
def resume(admin: Admin, job: str, name: str) -> _Report:
    """Go on with a trigger's next tick."""
    admin.triggers.resume_sync(job, name)
    return f"Resumed {job} {name}.", {"paused": False}


@_verb
def run(admin: Admin, job: str, name: str) -> _Report:
    """Run a trigger once, now, and print the job's id. Its schedule does not move."""
    job_id = admin.triggers.run_sync(job, name)
    return job_id, {"job_id": job_id}
