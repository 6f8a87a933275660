"""The list of the project's Django tasks, which are the only ones that a worker will run."""

from handloom_codegen.emit.source import Module, bracketed, literal
from handloom_codegen.wiring.plan import Plan


def emit_django_tasks(plan: Plan) -> dict[str, str]:
    if not plan.program.django_tasks:
        return {}
    module = Module(f"{plan.package}.django_tasks", "The functions that have Django's `@task`.")
    paths = sorted({ref.fullname for ref in plan.program.django_tasks})
    module.add(bracketed("TASKS = [", [literal(path) for path in paths], "]"))
    return {"django_tasks.py": module.render()}
