"""`handloom generate`"""

import atexit
import gc
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from handloom._util.project import Project, require_project
from handloom._util.text import inert
from handloom.errors import HandloomError
from handloom_codegen.commands.reporting import (
    reporting_findings,
    show_note,
    show_stale,
    show_written,
)
from handloom_codegen.generate import generate

_WATCHED_SUFFIXES = (".py", ".pyi", ".toml", "")
_WAKE_MILLISECONDS = 250


@click.command("generate")
@click.option("--check", is_flag=True, help="Write nothing; print a diff and exit 1 if stale.")
@click.option("--watch", is_flag=True, help="Keep running, and generate after every edit.")
def command(check: bool, watch: bool) -> None:
    """Write the App, invokers, schedulers and serializers for the project's declarations.

    Source is read, never imported. If anything is wrong, every finding is printed and the output
    is left as it was.
    """
    if check and watch:
        raise click.UsageError("--check and --watch cannot be used together.")
    project = require_project(Path.cwd())
    if watch:
        _watch(project)
        return
    with reporting_findings(project):
        changes = generate(project.root, check=check, note=show_note)
    atexit.register(gc.freeze)  # Spares the exiting interpreter a search of all that was built.
    if check and changes:
        show_stale(project, changes)
        raise SystemExit(1)
    show_written(project.output_dir, changes)


def _watch(project: Project) -> None:
    is_sound = False
    with suppress(KeyboardInterrupt):
        for _ in _edits(project):
            was_sound, is_sound = is_sound, False
            # A project that is being edited is often broken; say so, and wait for the next save.
            try:
                with suppress(SystemExit), reporting_findings(project):
                    changes = generate(project.root)
                    if changes or not was_sound:
                        show_written(require_project(project.root).output_dir, changes)
                    is_sound = True
            except HandloomError as error:
                click.echo(f"Error: {inert(str(error), multiline=True)}", err=True)


def _edits(project: Project) -> Iterator[None]:
    """Yield once the watcher is in place, so that no edit slips past, and after each edit."""
    from watchfiles import watch

    outside = [root for root in project.import_roots if not root.is_relative_to(project.root)]
    folders = [project.root, *filter(Path.is_dir, outside)]

    def matters(_: object, name: str) -> bool:
        path = Path(name)
        inside = next((path.relative_to(f) for f in folders if path.is_relative_to(f)), path)
        is_hidden = any(part.startswith(".") or part == "__pycache__" for part in inside.parts)
        return path.suffix in _WATCHED_SUFFIXES and not is_hidden

    batches = watch(
        *folders,
        watch_filter=matters,
        rust_timeout=_WAKE_MILLISECONDS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    next(batches)
    click.echo("Watching for edits; press Ctrl+C to stop.")
    yield
    yield from (None for batch in batches if batch)
