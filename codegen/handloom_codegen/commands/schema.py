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
from handloom_codegen.generate import load_plan


@click.command("schema")
@click.argument("name")
@click.option("--result", is_flag=True, help="Describe the result instead.")
@click.option("--inbox", metavar="NAME", help="Describe the messages of this inbox instead.")
def command(name: str, result: bool, inbox: str | None) -> None:
    """Print the JSON Schema of a job's payload or a step's request, for other languages."""
    if result and inbox:
        raise click.UsageError("Pass --result or --inbox, not both.")
    project = require_project(Path.cwd())
    with reporting_findings(project):
        contracts = Contracts.of(load_plan(project.root))
    jobs = {each: job for own, job in contracts.jobs.items() for each in (own, *job.aliases)}
    steps = {each: step for own, step in contracts.steps.items() for each in (own, *step.aliases)}
    if job := jobs.get(name):
        parts = {"payload": job.payload, "result": job.result}
        parts |= {f"inbox {each.name}": each.shape for each in job.inboxes}
    elif step := steps.get(name):
        parts = {"request": step.request, "result": step.result}
    else:
        known = [*jobs, *steps]
        raise UnknownJobError(f"there is no job or step named {name!r}{did_you_mean(name, known)}")
    part = f"inbox {inbox}" if inbox else "result" if result else "payload" if job else "request"
    if (shape := parts.get(part)) is None:
        advice = "" if part in parts else did_you_mean(part, parts)
        raise HandloomError(f"{name} has no {part}{advice}")
    click.echo(json.dumps(json_schema(f"{name} {part}", shape, contracts.types), indent=2))
