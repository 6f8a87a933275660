"""The list of the project's Django tasks, which are the only ones that a worker will run."""

from handloom_codegen.emit.source import Module
from handloom_codegen.emit.text import bracketed, literal
from handloom_codegen.wiring.plan import Plan


def emit_django_tasks(plan: Plan) -> dict[str, str]:
    if not plan.program.django_tasks:
        return {}
    module = Module(f"{plan.package}.django_tasks", "The functions that have Django's `@task`.")
    module.add(bracketed("TASKS = [", [*map(literal, plan.program.django_tasks)], "]"))
    return {"django_tasks.py": module.render()}
