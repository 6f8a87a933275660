"""`handloom client`"""

from pathlib import Path
from typing import BinaryIO

import click

from handloom._util.project import find_project
from handloom.errors import ConfigError
from handloom_codegen.client.package import CLIENT_HEADER, emit_client
from handloom_codegen.commands.reporting import show_written
from handloom_codegen.contracts.document import loads
from handloom_codegen.output import Output


@click.command("client")
@click.argument("contracts", type=click.File("rb"))
@click.option(
    "--output",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="The package to write.",
)
def command(contracts: BinaryIO, output: Path) -> None:
    """Write a typed package that enqueues another service's jobs, from its contracts.json.

    The package has an App with .jobs and no worker, and the payload classes in .types.
    """
    files = emit_client(loads(contracts.read(), contracts.name))
    folder = Output(output)
    project = find_project(output)
    is_shared = any(CLIENT_HEADER not in text for text in folder.files.values())
    if is_shared or (project and output.is_relative_to(project.output_dir)):
        raise ConfigError(
            f"`handloom generate` writes in {output}; give the client a folder of its own"
        )
    if not output.name.isidentifier():
        raise ConfigError(f"no import statement can name {output.name!r}; choose another --output")
    changes = folder.changes_to(files)
    folder.apply(changes)
    show_written(output, changes)
