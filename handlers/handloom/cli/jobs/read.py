"""The `handloom jobs` verbs that change nothing."""

from datetime import datetime

import click

from handloom._util.times_in_words import absolute, relative, span
from handloom.admin import Attempt, JobFilter, JobSummary
from handloom.admin.as_json import contents, indented, plain
from handloom.admin.display import job_state, whole_error, with_ellipsis
from handloom.cli import output
from handloom.cli.jobs.filters import pass_filters, say_what_is_misspelt
from handloom.cli.jobs.steps import SHOWN_CHARACTERS, print_steps, progress_bar
from handloom.cli.output import Styled
from handloom.cli.params import json_option, limit_option
from handloom.cli.target import Target, pass_target
from handloom.stores.operations.inspecting.indexes import UNLIMITED

_REACH = 20_000
"""The most jobs that a table looks through for what no index answers. Starting up costs more."""


@click.command("list")
@pass_filters
@limit_option
@click.option("--oldest-first", is_flag=True, help="Start from the other end.")
@json_option
@pass_target
def list_jobs(
    target: Target, filters: JobFilter, limit: int, oldest_first: bool, as_json: bool
) -> None:
    """List jobs, the latest first."""
    with target.open_admin() as admin:
        if as_json:
            # A script could not tell a search that stopped early from one that found nothing.
            found = admin.list_sync(
                limit=limit + 1 if limit else None, oldest_first=oldest_first, **filters
            )
            output.print_json(found[: limit or None])
            if limit and len(found) > limit:
                output.say_there_are_more(limit)
            return
        reach = _REACH if limit else None
        page = admin.page_sync(
            limit=limit or UNLIMITED, reach=reach, oldest_first=oldest_first, **filters
        )
        if page.jobs:
            now = admin.now_sync()
            output.print_table(
                ("ID", "JOB", "STATE", "TRIES", "QUEUE", "WHEN", "ERROR OR PAYLOAD"),
                (_row(job, now) for job in page.jobs),
            )
        elif not page.next:
            output.say(f"No jobs {'match ' if filters else ''}in {admin.store.description}.")
            say_what_is_misspelt(admin, filters)
    if page.next and len(page.jobs) == limit:
        output.say_there_are_more(limit)
    elif page.next:
        advice = "No index covers this search, so it stopped early; --limit 0 reads every job."
        output.say(advice, aside=True)


def _row(job: JobSummary, now: datetime) -> list[output.Cell]:
    error = job.error if job.state != "succeeded" else None
    progress = job.progress if job.state == "running" else None
    about = progress_bar(progress) if progress else Styled(job.preview or "", "dim")
    return [
        job.id,
        job.name,
        output.state(job_state(job)),
        f"{job.attempt}/{job.max_attempts}",
        job.queue,
        relative(job.finished_at or job.scheduled_at, now),
        with_ellipsis(error) if error and not progress else about,
    ]


@click.command()
@click.argument("job_id", metavar="ID")
@click.option(
    "--from-step",
    type=click.IntRange(1),
    metavar="N",
    help="List its steps from the Nth, and not the latest.",
)
@limit_option
@json_option
@pass_target
def show(target: Target, job_id: str, from_step: int | None, limit: int, as_json: bool) -> None:
    """Show one job. That includes its payload, steps, attempts and tracebacks."""
    with target.open_admin() as admin:
        job, now = admin.get_sync(job_id), admin.now_sync()
        waits = admin.waiting_for_sync(job_id)
        characters = None if as_json else SHOWN_CHARACTERS
        steps = admin.steps_sync(
            job_id, start=from_step, limit=limit or UNLIMITED, characters=characters
        )
    if as_json:
        extras = {"waiting_for": waits, "steps": steps.total and steps}
        output.print_json(plain(job) | {key: value for key, value in extras.items() if value})
        return

    def when(moment: datetime | None) -> str | None:
        return f"{absolute(moment)} ({relative(moment, now)})" if moment else None

    awaited = (f"{x.text}, until {when(x.until)}" if x.until else x.text for x in waits)
    output.print_fields(
        {
            "Job": Styled(job.name, "bold"),
            "Id": job.id,
            "State": output.state(job.state if job.waiting_for_code else job_state(job)),
            "Waiting for": "; ".join(awaited) or None,
            "Progress": progress_bar(job.progress) if job.progress else None,
            "Error": whole_error(job) if job.state != "succeeded" else None,
            "Skipped by": ", ".join(f"{p.id} ({p.state})" for p in job.skipped_by) or None,
            "Retried by hand": ", ".join(absolute(each.at) for each in job.revivals) or None,
            "Attempts": f"{job.attempt} of {job.max_attempts}",
            "Queue": job.queue,
            "Priority": job.priority or None,
            "Group": job.group,
            "Instance": job.instance,
            "Unique key": job.unique,
            "Trigger": job.trigger,
            "Batch": job.batch_id,
            "Created": when(job.created_at),
            "Due": when(job.scheduled_at),
            "Expires": None if job.finished_at else when(job.expires_at),
            "Finished": when(job.finished_at),
        }
    )
    for part, text in contents(job).items():
        _print_section([Styled(part.capitalize(), "bold")], indented(text))
    if steps.total:
        print_steps(steps, now)
    for attempt in job.attempts:
        _print_section(_heading(attempt), attempt.traceback or attempt.error)


def _heading(attempt: Attempt) -> list[output.Cell]:
    detail = f" on {attempt.worker} at {absolute(attempt.started_at)}"
    if attempt.finished_at:
        detail += f", after {span((attempt.finished_at - attempt.started_at).total_seconds())}"
    number = Styled(f"Attempt {attempt.number}: ", "bold")
    return [number, output.state(attempt.outcome), Styled(detail, "dim")]


def _print_section(heading: list[output.Cell], body: str | None) -> None:
    output.say()
    output.say(*heading)
    for line in body.rstrip().split("\n") if body else ():
        output.say(f"  {line.expandtabs()}")


@click.command()
@pass_filters
@json_option
@pass_target
def counts(target: Target, filters: JobFilter, as_json: bool) -> None:
    """Count the jobs in each state."""
    with target.open_admin() as admin:
        found = admin.counts_sync(**filters)
    if as_json:
        output.print_json(found)
    else:
        rows = ((output.state(s), f"{n:,}") for s, n in found.items())
        output.print_table(("STATE", "JOBS"), rows)


@click.command()
@json_option
@pass_target
def failures(target: Target, as_json: bool) -> None:
    """Group the failed jobs by error."""
    with target.open_admin() as admin:
        groups, now = admin.failures_sync(), admin.now_sync()
    if as_json:
        output.print_json(groups)
    elif groups:
        rows = (
            [
                f"{group.count:,}",
                group.name,
                relative(group.last_failed_at, now),
                group.last_job_id,
                with_ellipsis(group.messages[0]) if group.messages else group.error_type,
            ]
            for group in groups
        )
        output.print_table(("FAILED", "JOB", "LAST", "LAST ID", "ERROR"), rows)
    else:
        output.say(f"No failed jobs in {admin.store.description}.")
