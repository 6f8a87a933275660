"""`handloom schema`"""

import json
from pathlib import Path

import click

from handloom._util.project import require_project
from handloom._util.suggestions import did_you_mean
from handloom.errors import HandloomError, UnknownJobError
from handloom_codegen.commands.reporting import reporting_findings
from handloom_codegen.contracts.json_schema import json_schema
from handloom_codegen.contracts.model import Contracts
from handloom_codegen.generate import load_program


@click.command("schema")
@click.argument("name")
@click.option("--result", is_flag=True, help="Describe the job's result instead.")
def command(name: str, result: bool) -> None:
    """Print the JSON Schema of a job's payload, for producers in other languages."""
    project = require_project(Path.cwd())
    with reporting_findings(project):
        contracts = Contracts.of_program(load_program(project.root))
    jobs = {each: job for own, job in contracts.jobs.items() for each in (own, *job.aliases)}
    if name not in jobs:
        raise UnknownJobError(f"there is no job named {name!r}{did_you_mean(name, jobs)}")
    part, shape = ("result", jobs[name].result) if result else ("payload", jobs[name].payload)
    if shape is None:
        raise HandloomError(f"{name} has no {part}")
    click.echo(json.dumps(json_schema(f"{name} {part}", shape, contracts.types), indent=2))
