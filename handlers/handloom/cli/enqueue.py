"""`handloom enqueue`."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import msgspec

from handloom._util.text import plural
from handloom.app import BaseApp
from handloom.cli import output, payloads
from handloom.cli.params import DURATION, MOMENT, json_option
from handloom.cli.target import Target, pass_target
from handloom.dispatch import envelope
from handloom.dispatch.bindings import JobBinding
from handloom.errors import HandloomError
from handloom.jobs.data.job_data import JobData
from handloom.jobs.scheduler import NoPayloadScheduler, Scheduler


def _json_object(ctx: click.Context, param: click.Parameter, text: str | None) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text or "{}", type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"should be a JSON object: {error}") from None


def _job_names(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    with suppress(HandloomError, click.ClickException):
        names = Target(ctx.params.get("app")).load_app()._wiring.registry.job_names
        return [name for name in names if name.startswith(start)]
    return []


@click.command("enqueue")
@click.argument("name", shell_complete=_job_names)
@click.argument("payload", required=False)
@click.option(
    "-f",
    "--file",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    help="A JSON Lines file with one payload a line; - for standard input.",
)
@click.option("--delay", type=DURATION, help="Run after this long, as in 10m.")
@click.option("--at", type=MOMENT, help="Run at this time, as in 2027-03-01T09:00+01:00.")
@click.option("--priority", type=int, help="Higher runs first. Default: the job's.")
@click.option("--queue", help="The queue to put it in. Default: the job's.")
@click.option("--group", help="Whose work it is, such as a tenant.")
@click.option("--instance", help="Which of the job's configurations to use.")
@click.option("--unique", metavar="KEY", help="Store nothing if a job with this key is queued.")
@click.option(
    "--debounce", type=DURATION, help="With --unique: replace that job, and run it after this."
)
@click.option("--debounce-max", type=DURATION, help="The longest that duplicates put the job off.")
@click.option(
    "--expires", type=DURATION, help="Skip it unless it starts this soon after it is due."
)
@click.option("--data", metavar="JSON", callback=_json_object, help="Job data, as an object.")
@click.option(
    "--context",
    metavar="JSON",
    callback=_json_object,
    help='Snapshots by key, as in {"tenant": "acme"}.',
)
@json_option
@pass_target
def command(
    target: Target,
    name: str,
    payload: str | None,
    file: str | None,
    data: dict[str, Any],
    context: dict[str, Any],
    as_json: bool,
    **options: Any,
) -> None:
    """Enqueue the job NAME with a JSON PAYLOAD, and print its id.

    With --file, every line is checked first, and then all are stored or none.
    """
    if file and (payload is not None or options["unique"] is not None):
        raise click.UsageError("--file goes with neither a PAYLOAD nor --unique.")
    if options["delay"] is not None and options["at"] is not None:
        raise click.UsageError("Give --delay or --at, not both.")
    app = target.load_app()
    job = app._wiring.registry.job(name)
    snapshots = _snapshots(job, context)
    values = _payloads(job, payload, file, app._wiring.storage.max_job_bytes)
    options["data"] = JobData(data) if data else None
    with output.progress() as bar:
        bar.add_task("Storing", total=None)
        ids = asyncio.run(_enqueue(app, job, values, snapshots, options))
    sentence = f"Enqueued {plural(len(ids), f'{job.name} job')}." if file else ids[0]
    output.report(sentence, {"ids": ids}, as_json)


def _payloads(job: JobBinding, payload: str | None, file: str | None, max_bytes: int) -> list[Any]:
    if job.payload is None:
        if payload is not None or file:
            raise click.UsageError(f"{job.name} takes no payload.")
        return []
    if payload is not None:
        if payload.endswith((".jsonl", ".ndjson", ".json")):
            raise click.UsageError(f"PAYLOAD is JSON itself; for a file, pass --file {payload!r}.")
        return [payloads.load(payload, job.payload, max_bytes)]
    if file is None:
        raise click.UsageError(
            f"{job.name} needs a PAYLOAD or --file; `handloom schema {job.name}` shows its shape."
        )
    if file == "-":
        return payloads.read_payloads(sys.stdin.buffer, "stdin", job.payload, max_bytes)
    with output.progress() as bar, open(file, "rb") as source:
        watched = bar.wrap_file(source, Path(file).stat().st_size, description="Checking")
        return payloads.read_payloads(watched, file, job.payload, max_bytes)


def _snapshots(job: JobBinding, given: dict[str, Any]) -> envelope.Snapshots:
    return [
        (context, context.snapshot.loads(msgspec.json.encode(value), f"context.{key}"))
        for key, value in given.items()
        for context in [job.context_of(key)]
    ]


async def _enqueue(
    app: BaseApp,
    job: JobBinding,
    values: list[Any],
    snapshots: envelope.Snapshots,
    options: dict[str, Any],
) -> list[str]:
    kind = NoPayloadScheduler if job.payload is None else Scheduler
    async with app, app._wiring.new_scope() as scope:
        await envelope.restore(snapshots, scope)
        scheduler = type(kind.__name__, (kind,), {"job_name": job.name})(app._wiring, scope)
        if job.payload is None or len(values) == 1:
            return [(await scheduler.enqueue(*values, **options)).id]
        return [handle.id for handle in await scheduler.enqueue_many(values, **options)]
