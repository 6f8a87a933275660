"""The options that pick jobs."""

import functools
from collections.abc import Callable
from typing import Any

import click

from handloom._util.suggestions import did_you_mean
from handloom.admin import Admin
from handloom.cli import output
from handloom.cli.params import PAST
from handloom.stores.operations.inspecting.filters import JobFilter
from handloom.stores.records import STATES

_OPTIONS = (
    click.option("--state", type=click.Choice(STATES), multiple=True, help="May be repeated."),
    click.option("--name", help="The job's name."),
    click.option("--queue", help="The queue's name."),
    click.option("--group", help="The group that the job was enqueued in."),
    click.option("--batch", metavar="ID", help="Members of this batch."),
    click.option("--error-type", metavar="CLASS", help="Failed with this type of error."),
    click.option("--text", help="Part of the name, payload, data or error."),
    click.option(
        "--since", type=PAST, help="Finished, or else due, since: 2h (ago) or 2027-03-01T09:00Z."
    ),
    click.option("--until", type=PAST, help="Finished, or else due, before."),
)


def pass_filters(verb: Callable[..., None]) -> Callable[..., None]:
    """Give a verb the filter options. It receives those that were used as `filters`."""

    @functools.wraps(verb)
    def with_filters(**options: Any) -> None:
        given = {key: options.pop(key) for key in JobFilter.__annotations__}
        verb(filters={k: v for k, v in given.items() if v not in (None, ())}, **options)

    for option in reversed(_OPTIONS):
        option(with_filters)
    return with_filters


def say_what_is_misspelt(admin: Admin, filters: JobFilter) -> None:
    """Where nothing matched, name a misspelt filter, or it would look as if all were well."""
    names = admin.names_sync()
    for what, given, known in (
        ("name", filters.get("name"), names.jobs),
        ("queue", filters.get("queue"), names.queues),
    ):
        if given is not None and given not in known:
            hint = did_you_mean(given, known) or "."
            output.say(f"No stored job has the {what} {given!r}{hint}", aside=True)
