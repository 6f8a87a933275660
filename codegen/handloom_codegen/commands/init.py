"""`handloom init`"""

from pathlib import Path

import click

from handloom_codegen.scaffold.layout import detect_layout, find_root
from handloom_codegen.scaffold.pyproject import configure, is_configured


@click.command("init")
@click.option(
    "--package",
    "packages",
    multiple=True,
    metavar="NAME",
    help="A package to scan, by name or path; the first holds the output.  [default: detected]",
)
@click.option("--output", metavar="DIR", help="Where to generate.  [default: PACKAGE/generated]")
def command(packages: tuple[str, ...], output: str | None) -> None:
    """Add Handloom's settings to the project's pyproject.toml, leaving the rest as it is."""
    root = find_root(Path.cwd())
    if is_configured(root):
        click.echo(f"{root / 'pyproject.toml'} already has [tool.handloom]; nothing was changed.")
        return
    project = detect_layout(root, packages, output)
    notes = configure(project)
    click.echo(f"Set up {root / 'pyproject.toml'} to scan {', '.join(project.packages)}.")
    for note in notes:
        click.echo(note)
    click.echo(
        "Next: decorate a class with @job or @handler, run `handloom generate`, "
        f"and use `from {project.output_package} import App`."
    )
