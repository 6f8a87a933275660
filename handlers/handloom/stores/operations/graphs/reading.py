"""What a running job reads from its graph."""

from collections.abc import Container

from handloom.stores.engine.queries import Operation, Queries

sql = Queries("graphs")


def parent_results(job_id: str, names: Container[str]) -> Operation[list[str | None]]:
    """Return the results of a job's successful parents that have one of these names."""
    results = {}
    for parent, gate, *job in (yield sql.parents(id=job_id)):
        members = (yield sql.parents(id=parent)) if gate == "batch" else [(parent, gate, *job)]
        for member, _, name, state, result in members:
            if state == "succeeded" and name in names:
                results[member] = result
    return list(results.values())
