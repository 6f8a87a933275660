"""What a process of `handloom worker` does: load the app, print the banner and serve."""

import asyncio
import logging
import os
import sys

import click

from handloom._util.text import inert
from handloom.cli.group import as_sentence
from handloom.cli.target import Target
from handloom.errors import HandloomError
from handloom.stores.errors import StoreUnavailableError
from handloom.supervision.messages import CannotServe
from handloom.supervision.supervised import Supervised
from handloom.worker import Worker
from handloom.worker.logs import enable_loggers
from handloom.worker.options import WorkerOptions
from handloom.worker.stop_signals import on_stop_signals

NAMES_SHOWN = 20


def ready_worker(target: Target, options: WorkerOptions) -> Worker:
    app = target.load_app()
    worker = app.worker(**options)
    log_to_terminal()
    _ = worker.jobs  # Stale code or a wrong tag is refused before the store is touched.
    app._wiring.storage.store.migrate_sync()
    return worker


def serve_unsupervised(worker: Worker, drain: bool) -> None:
    async def serve() -> None:
        async with worker._wiring.app:
            await worker.serve(drain=drain)

    with on_stop_signals(worker.stop):
        click.echo(_banner(worker, os.getpid(), 0))
        asyncio.run(serve())


def serve_supervised(
    target: Target, options: WorkerOptions, supervisor: int, processes: int, process: Supervised
) -> None:
    """Be one of the worker's processes. Only these import the app."""
    try:
        worker = ready_worker(target, options)
        process.serve(worker, lambda: click.echo(_banner(worker, supervisor, processes)))
    except click.ClickException as error:
        process.send(CannotServe(error.exit_code))
        error.show()
    except Exception as error:
        # A replacement that meets an outage is itself replaced, until the store is back.
        if process.config.announces or not isinstance(error, StoreUnavailableError):
            process.send(CannotServe(1))
        if not isinstance(error, HandloomError):
            raise
        as_sentence(error).show()
        sys.exit(1)
    finally:
        drop_unwritable_output()


def drop_unwritable_output() -> None:
    """Python would exit with status 120 over lines that a closed pipe did not take."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _banner(worker: Worker, supervisor: int, processes: int) -> str:
    settings = worker.settings
    declared = sorted({job.policy.queue.name for job in worker.jobs})
    queues = settings.queues or declared
    names = sorted(job.name for job in worker.jobs if job.policy.queue.name in queues)
    if len(names) > NAMES_SHOWN:
        names[NAMES_SHOWN:] = [f"and {len(names) - NAMES_SHOWN} more"]
    facts = {
        "store": worker._wiring.storage.store.description,
        "jobs": ", ".join(names) or "only those that are enqueued with queue=",
        "queues": ", ".join(q if q in declared else f"{q} (no job declares it)" for q in queues),
        "concurrency": f"{settings.concurrency}"
        + (f" in each of {processes} processes" if processes > 1 else ""),
    }
    lines = [f"  {label:<12} {inert(value)}" for label, value in facts.items()]
    return "\n".join([f"Handloom worker, process {supervisor}", *lines])


def log_to_terminal() -> None:
    """This adds no handler where the application has set up logging itself."""
    enable_loggers()
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", datefmt="%F %T"
    )
