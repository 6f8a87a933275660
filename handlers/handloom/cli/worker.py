"""`handloom worker`."""

import logging
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from handloom._util.project import find_project
from handloom._util.text import inert
from handloom.cli.params import DURATION
from handloom.cli.target import Target, pass_target
from handloom.errors import ConfigError, HandloomError
from handloom.stores.errors import StoreUnavailableError
from handloom.worker import Worker
from handloom.worker.options import Settings, WorkerOptions
from handloom.worker.process import CANNOT_SERVE, give_up, on_stop_signals, run_to_the_end
from handloom.worker.supervisor import Supervisor

log = logging.getLogger("handloom.worker")

COUNT = click.IntRange(min=1)
NAMES_SHOWN = 20


@click.command("worker")
@pass_target
@click.option("--concurrency", type=COUNT, help="Jobs at once, in each process. Default: 10.")
@click.option("--queue", "queues", multiple=True, help="Serve only this queue. May be repeated.")
@click.option(
    "--tag", "tags", multiple=True, help="Serve only jobs with this tag. May be repeated."
)
@click.option("--processes", type=COUNT, help="Run this many processes, and replace any that die.")
@click.option("--lease", type=DURATION, help="How long a silent worker keeps jobs. Default: 30s.")
@click.option("--grace", type=DURATION, help="How long jobs may finish at a stop. Default: 25s.")
@click.option("--poll", type=DURATION, help="How often to look for work unprompted. Default: 1s.")
@click.option("--keep-succeeded", type=DURATION, help="How long to keep successes. Default: 1d.")
@click.option("--keep-others", type=DURATION, help="How long to keep the rest. Default: 7d.")
@click.option("--drain", is_flag=True, help="Exit once nothing is due or running.")
@click.option("--reload", is_flag=True, help="Restart when the source changes, for development.")
def command(target: Target, processes: int | None, drain: bool, reload: bool, **given: Any) -> None:
    """Run jobs. SIGTERM or Ctrl-C lets running jobs finish, and a second one hands them back."""
    options: Any = {name: value for name, value in given.items() if value is not None}
    try:
        settings = Settings(**options)
    except ConfigError as error:
        raise click.UsageError(str(error)) from None
    if drain and reload:
        raise click.UsageError("--drain exits and --reload keeps running; give one of them.")
    if processes is None and not reload:
        _serve(_ready_worker(target, options), drain=drain, supervised=False, announce=True)
        return

    serve = partial(_serve_supervised, target, options, drain, reload)
    supervisor = Supervisor(serve, processes or 1, draining=drain, lease=settings.lease)
    if reload:
        _log_to_terminal()
        sys.exit(supervisor.run_reloading(_source_changes()))
    # What is wrong with the app or the store is said once, here, and not by every process.
    worker = _ready_worker(target, options)
    worker._wiring.close_sync()
    sys.exit(supervisor.run(on_ready=lambda: click.echo(_banner(worker, processes))))


def _ready_worker(target: Target, options: WorkerOptions) -> Worker:
    app = target.load_app()
    worker = app.worker(**options)
    _log_to_terminal()
    _ = worker.jobs  # Stale code or a wrong tag is refused before the store is touched.
    app._wiring.storage.store.migrate_sync()
    return worker


def _serve(worker: Worker, *, drain: bool, supervised: bool, announce: bool) -> None:
    def stop() -> None:
        if not supervised:
            os.write(2, b"Stopping\n")  # logging takes locks, which a signal handler must not
        worker.stop()

    async def serve() -> None:
        # A supervised process that ends for a stuck job has not finished draining.
        end_process = partial(give_up, worker._wiring.storage.url, int(supervised))
        async with worker._wiring.app:
            await worker.serve(drain=drain, give_up=end_process, replaceable=supervised)

    with on_stop_signals(stop):
        if announce:  # only now, as whoever waits for the banner may send a signal at once
            click.echo(_banner(worker))
        run_to_the_end(serve())


def _serve_supervised(
    target: Target, options: WorkerOptions, drain: bool, announce: bool, index: int
) -> None:
    try:
        worker = _ready_worker(target, options)
        _serve(worker, drain=drain, supervised=True, announce=announce and index == 0)
    except Exception as error:
        _log_to_terminal()
        log.error(
            "%s",
            inert(str(error)),
            exc_info=not isinstance(error, HandloomError | click.ClickException),
        )
        sys.exit(1 if isinstance(error, StoreUnavailableError) else CANNOT_SERVE)


def _banner(worker: Worker, processes: int | None = None) -> str:
    settings = worker.settings
    declared = sorted({job.policy.queue.name for job in worker.jobs})
    queues = settings.queues or declared
    names = sorted(job.name for job in worker.jobs if job.policy.queue.name in queues)
    if len(names) > NAMES_SHOWN:
        names[NAMES_SHOWN:] = [f"and {len(names) - NAMES_SHOWN} more"]
    facts = {
        "store": worker._wiring.storage.store.description,
        "jobs": ", ".join(names) or "none",
        "queues": ", ".join(q if q in declared else f"{q} (no job declares it)" for q in queues),
        "concurrency": f"{settings.concurrency}"
        + (f" in each of {processes} processes" if processes else ""),
    }
    lines = [f"  {label:<12} {inert(value)}" for label, value in facts.items()]
    return "\n".join([f"Handloom worker, process {os.getpid()}", *lines])


def _log_to_terminal() -> None:
    """This does nothing where the application has set up logging itself."""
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
