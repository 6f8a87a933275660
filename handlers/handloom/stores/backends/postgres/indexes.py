"""Building an index while others write to its table."""

import re
import time

from handloom.stores.backends.postgres.connection import PostgresConnection
from handloom.stores.operations.schema import sql

_HEAD = re.compile(r"(CREATE\s+(?:UNIQUE\s+)?INDEX)\s+(\w+)", re.IGNORECASE)
_PAUSE = 0.1
"""Seconds between tries for the turn to build."""


def build_concurrently(
    create: str, builder: PostgresConnection, guard: PostgresConnection, patience: float
) -> None:
    """Run a CREATE INDEX outside any transaction, unless the index is there and valid.

    One process builds at a time. Its turn is a lock in a transaction of `guard`, since a pooler
    keeps no session's locks. A build waits for every older snapshot, so the others must not block
    in a statement while they wait for their turn.
    """
    [(_, name)] = _HEAD.findall(create)
    while guard.execute(sql.take_index_turn(), write=True) != [(True,)]:
        guard.rollback()
        time.sleep(_PAUSE)
    found = guard.execute(sql.index_is_valid(name=name), write=True)
    # As the last statement, this also releases the snapshot of the one before.
    guard.execute(sql.allow_idling(), write=True)
    if found == [(False,)]:  # An earlier build was interrupted.
        builder.execute_outside_transaction(f"DROP INDEX CONCURRENTLY {name}", patience)
    if found != [(True,)]:
        builder.execute_outside_transaction(_HEAD.sub(r"\1 CONCURRENTLY \2", create), patience)
