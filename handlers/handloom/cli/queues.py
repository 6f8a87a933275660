"""`handloom queues`."""

from datetime import datetime

import click

from handloom._util.suggestions import did_you_mean
from handloom._util.times_in_words import span
from handloom.cli import output
from handloom.cli.params import json_option
from handloom.cli.target import Target, pass_target
from handloom.errors import ConfigError
from handloom.stores.operations.inspecting.records import QueueRecord


@click.group("queues")
def command() -> None:
    """See how deep each queue is, and pause or resume it."""


@command.command("list")
@json_option
@pass_target
def list_queues(target: Target, as_json: bool) -> None:
    """List queues with their depth and their longest wait."""
    with target.open_admin() as admin:
        queues, now = admin.queues.list_sync(), admin.now_sync()
    if as_json:
        output.print_json(queues)
    elif queues:
        output.print_table(
            ("QUEUE", "STATE", "DUE", "SCHEDULED", "RUNNING", "LONGEST WAIT", "WORKERS"),
            (_row(queue, now) for queue in queues),
        )
    else:
        output.say(f"No queues in {admin.store.description}.")


def _row(queue: QueueRecord, now: datetime) -> list[output.Cell]:
    counts = (queue.depth, queue.scheduled, queue.running)
    return [
        queue.name,
        output.state("paused" if queue.paused else "active"),
        *(f"{count:,}" for count in counts),
        span(queue.longest_wait(now)) if queue.oldest_due_at else "-",
        queue.workers,
    ]


@command.command()
@click.argument("name")
@json_option
@pass_target
def pause(target: Target, name: str, as_json: bool) -> None:
    """Stop workers from starting this queue's jobs. Running ones finish."""
    with target.open_admin() as admin:
        known = [queue.name for queue in admin.queues.list_sync(cap=1)]
        admin.queues.pause_sync(name)
    output.report(f"Paused the queue {name}.", {"name": name, "paused": True}, as_json)
    if name not in known:
        hint = did_you_mean(name, known) or "."
        output.say(f"No job or worker uses a queue of that name yet{hint}", aside=True)


@command.command()
@click.argument("name")
@json_option
@pass_target
def resume(target: Target, name: str, as_json: bool) -> None:
    """Let workers start this queue's jobs again."""
    with target.open_admin() as admin:
        known = [queue.name for queue in admin.queues.list_sync(cap=1)]
        if name not in known:
            raise ConfigError(f"there is no queue named {name!r}{did_you_mean(name, known)}")
        admin.queues.resume_sync(name)
    output.report(f"Resumed the queue {name}.", {"name": name, "paused": False}, as_json)
