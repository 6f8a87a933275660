"""The stages in order: read, resolve, check, wire, emit, write."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from handloom._util.project import Project, require_project
from handloom_codegen.cache import Cache, digest
from handloom_codegen.output import Change, Output
from handloom_codegen.read.sources import Question, Sources

if TYPE_CHECKING:
    from handloom_codegen.wiring import Plan


class _LastRun(msgspec.Struct, array_like=True):
    """What the last successful run depended on, and the digest of what it produced."""

    answers: dict[tuple[Question, str], bytes]
    output: bytes
    is_empty: bool


def generate(
    project_root: Path, *, check: bool = False, note: Callable[[str], None] = lambda _: None
) -> list[Change]:
    """Bring a project's output up to date, and return what that changed.

    With `check`, return what it would change and write nothing, not even to the cache. Raises
    `BuildError` with every finding, and then leaves the output alone. `note` is told of what is
    no error, but likely a mistake.
    """
    project = require_project(project_root)
    cache = Cache(project.root)
    sources = Sources(project, cache)
    output = Output(project.output_dir)
    key = digest(ascii(project).encode())
    is_complete = False  # Only a run through every stage shows which entries are still of use.
    try:
        with _collector_paused():
            if stored := cache.get(key):
                last = msgspec.msgpack.decode(stored, type=_LastRun)
                if sources.would_give(last.answers) and last.output == _fingerprint(output.files):
                    if not check:
                        output.apply([])
                    if last.is_empty:
                        note(_nothing_found(project))
                    return []

            # Importing these stages takes longer than the whole of a run that has nothing to do.
            from handloom_codegen.emit.package import emit_package
            from handloom_codegen.resolve.program import analyse

            plan = analyse(sources)
            files = emit_package(plan, project, cache)
            changes = output.changes_to(files)
            if not check:
                output.apply(changes)
            program = plan.program
            if is_empty := not (program.handlers or program.services or program.django_tasks):
                note(_nothing_found(project))
            last = _LastRun(sources.answers, _fingerprint(files), is_empty)
            cache.put(key, msgspec.msgpack.encode(last))
            is_complete = True
            return changes
    finally:
        if not check:
            cache.save(prune=is_complete)


def load_plan(project_root: Path) -> "Plan":
    """Read, check and wire a project, writing nothing. Raises `BuildError` with every finding."""
    from handloom_codegen.resolve.program import analyse

    project = require_project(project_root)
    with _collector_paused():
        return analyse(Sources(project, Cache(project.root)))


def _nothing_found(project: Project) -> str:
    return (
        f"Found no declaration in {', '.join(project.packages)}: no @job, @handler or @service. "
        "If yours are elsewhere, add their package to [tool.handloom] packages."
    )


def _fingerprint(files: Mapping[str, str]) -> bytes:
    digests = {path: digest(text.encode()) for path, text in files.items()}
    return digest(msgspec.msgpack.encode(digests, order="sorted"))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Nearly all that a run builds lives to its end, so looking for cycles is wasted time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # This ages the new objects at no cost; the next allocation would search them all.
            gc.freeze()
            gc.unfreeze()
            gc.enable()
