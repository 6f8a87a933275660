"""`handloom worker`."""

import asyncio
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import click

from handloom._util.project import find_project
from handloom._util.text import inert
from handloom.cli.group import as_sentence
from handloom.cli.params import DURATION
from handloom.cli.target import Target, pass_target
from handloom.errors import ConfigError, HandloomError
from handloom.stores.errors import StoreUnavailableError
from handloom.supervision.messages import CannotServe, Orders
from handloom.supervision.supervised import Supervised
from handloom.supervision.supervisor import Supervisor
from handloom.worker import Worker
from handloom.worker.logs import enable_loggers
from handloom.worker.options import Settings, WorkerOptions
from handloom.worker.stop_signals import on_stop_signals

log = logging.getLogger("handloom.worker")

COUNT = click.IntRange(min=1)
NAMES_SHOWN = 20


def _size(text: str) -> int:
    """Read a number of bytes. As in Kubernetes, `M` is a million and `Mi` is 2 ** 20."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])(I?)B?", text.upper())
    if not found or not float(found[1]):
        raise ValueError(f"{text!r} is not a size; write one such as 500MB or 2GiB")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** ("KMGT".index(found[2]) + 1))


@click.command("worker")
@pass_target
@click.option("--concurrency", type=COUNT, help="Jobs at once, in each process. Default: 10.")
@click.option("--queue", "queues", multiple=True, help="Serve only this queue. May be repeated.")
@click.option(
    "--tag", "tags", multiple=True, help="Serve only jobs with this tag. May be repeated."
)
@click.option(
    "--processes",
    type=click.IntRange(min=0),
    default=1,
    help="Supervised processes to run. With 0, jobs run in this one. Default: 1.",
)
@click.option("--max-jobs", type=COUNT, help="Replace a process once it has started this many.")
@click.option("--max-memory", type=_size, metavar="SIZE", help="Replace a process past this size.")
@click.option("--port", type=click.IntRange(1, 65535), help="Serve /health and /metrics here.")
@click.option("--host", help="The address that --port listens on. Default: 127.0.0.1.")
@click.option("--lease", type=DURATION, help="How long a silent worker keeps jobs. Default: 30s.")
@click.option("--grace", type=DURATION, help="How long jobs may finish at a stop. Default: 25s.")
@click.option("--poll", type=DURATION, help="How often to look for work unprompted. Default: 1s.")
@click.option("--keep-succeeded", type=DURATION, help="How long to keep successes. Default: 1d.")
@click.option("--keep-others", type=DURATION, help="How long to keep the rest. Default: 7d.")
@click.option("--drain", is_flag=True, help="Exit once nothing is due or running.")
@click.option("--reload", is_flag=True, help="Restart when the source changes, for development.")
def command(
    target: Target,
    processes: int,
    max_jobs: int | None,
    max_memory: int | None,
    port: int | None,
    host: str | None,
    drain: bool,
    reload: bool,
    **given: Any,
) -> None:
    """Run jobs. SIGTERM or Ctrl-C lets running jobs finish, and a second one hands them back."""
    options: Any = {name: value for name, value in given.items() if value is not None}
    try:
        settings = Settings(**options)
    except ConfigError as error:
        raise click.UsageError(str(error)) from None
    if drain and reload:
        raise click.UsageError("--drain exits and --reload keeps running; give one of them.")
    if host and not port:
        raise click.UsageError("--host says where --port listens; give --port too.")
    if not processes:
        if max_jobs or max_memory or port or reload:
            raise click.UsageError(
                "--max-jobs, --max-memory, --port and --reload need --processes 1 or more."
            )
        _serve_unsupervised(_ready_worker(target, options), drain)
        return
    _log_to_terminal()
    orders = Orders(drain, max_jobs, max_memory, reports_attempts=port is not None)
    main = partial(_serve, target, options, os.getpid(), processes)
    supervisor = Supervisor(main, processes, orders, settings)
    with ExitStack() as stack:
        stack.callback(_drop_unwritable_output)
        if port:
            from handloom.supervision.monitor import monitoring

            stack.enter_context(monitoring(supervisor, host or "127.0.0.1", port))
        sys.exit(supervisor.run(_source_changes() if reload else None))


def _ready_worker(target: Target, options: WorkerOptions) -> Worker:
    app = target.load_app()
    worker = app.worker(**options)
    _log_to_terminal()
    _ = worker.jobs  # Stale code or a wrong tag is refused before the store is touched.
    app._wiring.storage.store.migrate_sync()
    return worker


def _serve_unsupervised(worker: Worker, drain: bool) -> None:
    async def serve() -> None:
        async with worker._wiring.app:
            await worker.serve(drain=drain)

    with on_stop_signals(worker.stop):
        click.echo(_banner(worker, os.getpid(), 0))
        asyncio.run(serve())


def _serve(
    target: Target, options: WorkerOptions, supervisor: int, processes: int, process: Supervised
) -> None:
    """Be one of the worker's processes. Only these import the app."""
    try:
        worker = _ready_worker(target, options)
        process.serve(worker, lambda: click.echo(_banner(worker, supervisor, processes)))
    except click.ClickException as error:
        process.send(CannotServe(error.exit_code))
        error.show()
    except Exception as error:
        # A replacement that meets an outage is itself replaced, until the store is back.
        if process.orders.announces or not isinstance(error, StoreUnavailableError):
            process.send(CannotServe(1))
        if not isinstance(error, HandloomError):
            raise
        as_sentence(error).show()
        sys.exit(1)
    finally:
        _drop_unwritable_output()


def _drop_unwritable_output() -> None:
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


def _log_to_terminal() -> None:
    """This adds no handler where the application has set up logging itself."""
    enable_loggers()
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", datefmt="%F %T"
    )


def _source_changes() -> Iterator[object]:
    """Yield what has changed, or something false, about every tenth of a second."""
    from watchfiles import PythonFilter, watch

    logging.getLogger("watchfiles").setLevel(logging.WARNING)
    project = find_project(Path.cwd())
    folders = [project.root, *project.import_roots] if project else [Path.cwd()]
    return watch(
        *filter(Path.is_dir, folders),
        watch_filter=PythonFilter(extra_extensions=["pyproject.toml"]),
        rust_timeout=100,
        yield_on_timeout=True,
        raise_interrupt=False,
    )
