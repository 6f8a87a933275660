"""Job graphs: batches, continuations and follow-ups.

`policy` says when a job runs or is skipped, `edit` applies that to stored rows, and the other
modules are the operations that the rest of the store calls.

One lock orders all changes to stored graphs. It makes release exact however many parents finish
at once, and it lets graphs merge with no lock order to get wrong. Its holder never waits for a
running job's row, and the application's transaction never holds it: an edge that would need either
is stored *loose*, which holds its child back, and a worker ties it a moment later. A job that
the application's transaction cancels leaves a loose *ending* in the same way.
"""

from handloom.stores.operations.graphs.edit import lock as lock
from handloom.stores.operations.graphs.growing import (
    Addition as Addition,
    ParentGoneError as ParentGoneError,
    add as add,
    follow as follow,
    require as require,
)
from handloom.stores.operations.graphs.settling import (
    cancelled_loosely as cancelled_loosely,
    changed as changed,
)
from handloom.stores.operations.graphs.upkeep import (
    awaited_since as awaited_since,
    needs_sweep as needs_sweep,
    purge as purge,
    sweep as sweep,
)
