"""What flow control adds to a job's rows, whether an enqueue or a trigger makes them."""

from typing import Any

from handloom._util.micros import micros
from handloom.declarations.policy import JobPolicy


def flow_columns(policy: JobPolicy) -> dict[str, Any]:
    """Return the fields of `NewJob` that a job's own flow control sets."""
    return {"ordered": policy.ordered, "expires_after": policy.expires and micros(policy.expires)}
