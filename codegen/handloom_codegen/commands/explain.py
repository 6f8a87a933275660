"""`handloom explain`"""

from pathlib import Path

import click

from handloom._util.project import require_project
from handloom._util.suggestions import did_you_mean
from handloom._util.text import inert
from handloom.errors import HandloomError
from handloom_codegen.commands.reporting import reporting_findings
from handloom_codegen.explanation import explain, explain_event
from handloom_codegen.generate import load_plan
from handloom_codegen.program import Handler


@click.command("explain")
@click.argument("name")
def command(name: str) -> None:
    """Print a handler's pipeline, dependencies, context and wire shape, or an event's subscribers.

    NAME is the name of a handler, job or step, an alias, or that of its class or function. It may
    also be the name of an event's class.
    """
    project = require_project(Path.cwd())
    with reporting_findings(project):
        plan = load_plan(project.root)
    events = dict.fromkeys(event for each in plan.program.handlers for event in each.events)
    named = [each for each in events if name in (each.ref.qualname, each.ref.fullname)]
    lines = [line for each in named for line in explain_event(plan, each)]
    for line in lines or explain(plan, _find(name, plan.program.handlers)):
        click.echo(inert(line))


def _find(name: str, handlers: tuple[Handler, ...]) -> Handler:
    names = {each: (each.name, *each.aliases) for each in handlers}
    found = [each for each in handlers if name in names[each]] or [
        each for each in handlers if name in (each.attribute, each.ref.qualname, each.ref.fullname)
    ]
    if not found:
        known = (text for each in handlers for text in (each.name, each.ref.qualname))
        raise HandloomError(f"no handler or job is named {name!r}{did_you_mean(name, known)}")
    if len(found) > 1:
        raise HandloomError(f"{name!r} could be {' or '.join(each.name for each in found)}")
    return found[0]
