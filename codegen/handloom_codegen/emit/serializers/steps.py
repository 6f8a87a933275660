"""What steps and inboxes add to the types that are stored, and to their jobs' fingerprints."""

import hashlib

from handloom_codegen.contracts import document
from handloom_codegen.contracts.model import Contracts, JobContract
from handloom_codegen.model.types import Type
from handloom_codegen.shapes.model import Definitions
from handloom_codegen.wiring.plan import Plan


def with_steps(plan: Plan, jobs: Contracts) -> tuple[dict[str, str], Definitions]:
    """Return the fingerprint of each job and step, and every stored type.

    A job may call any step, so all of them count towards its fingerprint. A worker that refuses a
    run thus leaves it to every worker whose steps differ from its own.
    """
    program, shapes = plan.program, plan.program.shapes

    def contract(request: Type | None, result: Type | None = None) -> JobContract:
        stored = (shapes.of(each) if each else None for each in (request, result))
        return JobContract("", (), next(stored), next(stored), (), (), None, None)

    entries = {step.name: contract(step.request, step.response) for step in program.steps}
    users = {job.name: plan.inboxes(job) for job in program.jobs if plan.step_sources(job)}
    for name, inboxes in users.items():
        entries |= {f"{name} {each.name}": contract(each.message) for each in inboxes}
    others = Contracts(entries, shapes.definitions).only(*entries)
    fingerprints = document.fingerprints(jobs) | document.fingerprints(others)
    of_steps = [f"{fingerprints[step.name]} {sorted(step.aliases)!a}" for step in program.steps]
    for name, inboxes in users.items():
        of_inboxes = sorted(fingerprints[f"{name} {each.name}"] for each in inboxes)
        parts = " ".join([fingerprints[name], *of_steps, *of_inboxes])
        fingerprints[name] = hashlib.sha256(parts.encode()).hexdigest()[:16]
    return fingerprints, dict(sorted({**jobs.types, **others.types}.items()))
