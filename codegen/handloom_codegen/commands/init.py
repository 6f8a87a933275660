"""`handloom init`"""

from pathlib import Path

import click

from handloom.errors import ConfigError
from handloom_codegen.scaffold.django import app_module
from handloom_codegen.scaffold.git import check_not_ignored, ignore_default_store, mark_as_generated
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
    """Add Handloom's settings to the project's pyproject.toml, leaving the rest as it is.

    Also marks the output in .gitattributes, adds the default store to .gitignore and, in a Django
    project, writes the app's module.
    """
    root = find_root(Path.cwd())
    if is_configured(root):
        click.echo(f"{root / 'pyproject.toml'} already has [tool.handloom]; nothing was changed.")
        return
    project = detect_layout(root, packages, output)
    django = app_module(project)
    if django:
        project = project._replace(app=django.reference)
    try:
        notes = [*configure(project), mark_as_generated(project), ignore_default_store(project)]
        notes.append(check_not_ignored(project))
        if django:
            django.path.parent.mkdir(parents=True, exist_ok=True)
            django.path.write_text(django.text, "utf-8")
            notes += [f"Wrote the app, {django.path}.", django.advice]
    except OSError as error:
        raise ConfigError(f"cannot write {error.filename}: {error.strerror}") from None
    click.echo(f"Set up {root / 'pyproject.toml'} to scan {', '.join(project.packages)}.")
    for note in filter(None, notes):
        click.echo(note)
    module, name = (project.app or f"{project.output_package}:App").split(":")
    click.echo(
        "Next: decorate a function or a class with @job or @handler, run `handloom generate`, "
        f"and use `from {module} import {name}`."
    )
