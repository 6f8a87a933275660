"""`handloom adopt`"""

import json
from pathlib import Path
from typing import Any, Literal

import click

from handloom._util.project import Project, require_project
from handloom._util.text import inert
from handloom.errors import ConfigError
from handloom_codegen.adopt import report
from handloom_codegen.adopt.plan import Plan, plan
from handloom_codegen.adopt.tasks import Choices
from handloom_codegen.commands.reporting import reporting_findings
from handloom_codegen.dotted import module_at


@click.command("adopt")
@click.argument("library", type=click.Choice(["celery", "dramatiq"]))
@click.argument("only", nargs=-1, metavar="[MODULE]...")
@click.option(
    "--engine",
    type=click.Choice(["store", "celery"]),
    default="store",
    help="Where the jobs will run.  [default: celery if the app is connected to it, else store]",
)
@click.option("--assume-json", is_flag=True, help="Type what has no annotation as Json.")
@click.option(
    "--assume-base",
    "assumed_bases",
    multiple=True,
    metavar="NAME",
    help="Drop this base class, or this decorator of your own that makes tasks.",
)
@click.option(
    "--drop-option",
    "dropped_options",
    multiple=True,
    metavar="NAME",
    help="Leave out this option of a task or of a send, such as headers.",
)
@click.option(
    "--ignore-names", is_flag=True, help="Convert tasks that strings name, and list those."
)
@click.option(
    "--ignore-tests", is_flag=True, help="Convert though tests need edits, and list those."
)
@click.option("--diff", is_flag=True, help="Print the changes, and write nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(
    library: Literal["celery", "dramatiq"],
    only: tuple[str, ...],
    engine: str,
    diff: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Rewrite tasks as jobs, with their call sites, without running any of your code.

    A task is converted with all its uses, or left as it is and listed. Each MODULE, a dotted name
    or a path, limits which tasks are converted.
    """
    if (library, engine) == ("dramatiq", "celery"):
        raise click.UsageError("--engine celery is for Celery's tasks")
    project = require_project(Path.cwd())
    modules = tuple(_module(project, each) for each in only)
    with reporting_findings(project):
        made = plan(project, Choices(library, modules, on_celery=engine == "celery", **options))
    # The report is made first, since it tells a new file by its absence.
    lines = [*(report.as_diff(made) if diff else ()), *report.as_lines(made, is_written=not diff)]
    text = json.dumps(report.as_data(made), indent=2) if as_json else "\n".join(lines)
    if not diff:
        _write(made)
    click.echo(inert(text, multiline=True))


def _module(project: Project, given: str) -> str:
    path = Path(given).resolve()
    root = next((each for each in path.parents if each in project.import_roots), None)
    if not (root and path.exists()):
        return given
    return module_at(path.relative_to(root))


def _write(made: Plan) -> None:
    """Write every file or none, since a task without its call sites would not run."""
    written = []
    try:
        for file, content in made.files.items():
            existed = file.path.exists()
            with file.path.open("wb") as stream:
                written.append((file, existed))
                stream.write(content)
    except OSError as error:
        for each, existed in written:
            if existed:
                each.path.write_bytes(each.content)
            else:
                each.path.unlink()
        raise ConfigError(f"cannot write {file.shown}: {error.strerror}; nothing changed") from None
