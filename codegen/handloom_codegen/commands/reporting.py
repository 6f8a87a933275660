"""Findings and stale files, as a terminal and GitHub Actions want them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from handloom._util.project import Project
from handloom._util.text import inert, plural
from handloom_codegen.output import Change

if TYPE_CHECKING:
    from handloom_codegen.diagnostics import Finding

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@contextmanager
def reporting_findings(project: Project) -> Iterator[None]:
    """Print the findings of a failed build, and exit with status 1."""
    try:
        yield
    except Exception as error:
        from handloom_codegen.diagnostics import BuildError  # It imports the whole model.

        if not isinstance(error, BuildError):
            raise
        show_findings(project, error.findings)
        raise SystemExit(1) from None


def show_findings(project: Project, findings: Sequence["Finding"]) -> None:
    for finding in findings:
        name, line, column = finding.location
        path = project.root / name
        click.echo(inert(_from_here(path) + str(finding).removeprefix(name), multiline=True))
        place = {"line": line, "col": column} if line else {}
        _annotate(path, finding.message, **place, title=finding.code)
    click.echo(f"Found {plural(len(findings), 'error')}; nothing was written.", err=True)


def show_error(path: Path | None, line: int, message: str) -> None:
    place = f"{_from_here(path)}:{line}: " if path else ""
    click.echo(inert(f"{place}error: {message}", multiline=True))
    if path:
        _annotate(path, message, line=line)


def show_note(message: str) -> None:
    click.echo(inert(message), err=True)


def show_stale(project: Project, changes: Sequence[Change]) -> None:
    folder = _from_here(project.output_dir)
    for change in changes:
        lines = (inert(line, multiline=True) for line in change.diff(f"{folder}/"))
        click.echo("\n".join(click.style(line, fg=_DIFF_COLOURS.get(line[0])) for line in lines))
        state = "missing" if change.old is None else "left over" if change.new is None else "stale"
        message = f"This file is {state}; run `handloom generate`"
        _annotate(project.output_dir / change.path, message, title="handloom-stale")
    summary = f"{folder} is out of date in {plural(len(changes), 'file')}; run `handloom generate`."
    click.echo(summary, err=True)


def show_written(output: Path, changes: Sequence[Change]) -> None:
    folder = _from_here(output)
    removed = sum(change.new is None for change in changes)
    if not changes:
        click.echo(f"{folder} is up to date.")
    else:
        also = f" and removed {removed}" if removed else ""
        click.echo(f"Wrote {plural(len(changes) - removed, 'file')}{also} in {folder}.")


def _from_here(path: Path) -> str:
    """A path that an editor or a terminal can follow from the working directory."""
    here = Path.cwd()
    return Path(os.path.relpath(path, here) if path.anchor == here.anchor else path).as_posix()


def _annotate(path: Path, message: str, **properties: object) -> None:
    """Under GitHub Actions, print the workflow command that marks a line of a pull request."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    file = Path(os.path.relpath(path, Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()))
    fields = {"file": file.as_posix(), **properties}
    listed = ",".join(f"{key}={_escape(str(value), ':,')}" for key, value in fields.items())
    click.echo(inert(f"::error {listed}::{_escape(message)}"))


def _escape(text: str, also: str = "") -> str:
    return text.translate({ord(each): f"%{ord(each):02X}" for each in f"%\r\n{also}"})
