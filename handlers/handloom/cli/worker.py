"""`handloom worker`."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import click

from handloom._util.project import find_project
from handloom.cli import serving
from handloom.cli.params import DURATION, SIZE
from handloom.cli.target import Target, pass_target
from handloom.errors import ConfigError
from handloom.supervision.messages import ChildConfig
from handloom.supervision.supervisor import Supervisor
from handloom.worker.options import Settings

COUNT = click.IntRange(min=1)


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
@click.option("--max-memory", type=SIZE, help="Replace a process past this size.")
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
        serving.serve_unsupervised(serving.ready_worker(target, options), drain)
        return
    serving.log_to_terminal()
    config = ChildConfig(drain, max_jobs, max_memory, reports_attempts=port is not None)
    main = partial(serving.serve_supervised, target, options, os.getpid(), processes)
    supervisor = Supervisor(main, processes, config, settings)
    with ExitStack() as stack:
        stack.callback(serving.drop_unwritable_output)
        if port:
            from handloom.supervision.monitor import monitoring

            stack.enter_context(monitoring(supervisor, host or "127.0.0.1", port))
        sys.exit(supervisor.run(_source_changes() if reload else None))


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
