"""Making an operator's change once, however often it is asked for."""

from typing import TypeVar

import msgspec

from handloom._util.micros import micros
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common

T = TypeVar("T")
sql = Queries("actions")

_KEPT = micros(3600)
"""How long a key is remembered: far longer than anyone takes to try again."""


def once(key: str | None, change: Operation[T], result_type: type[T]) -> Operation[T]:
    """Make the change, or return its result if one with this key has been made already."""
    if key is None:
        return (yield from change)
    yield from common.lock(f"action {key}")
    for [stored] in (yield sql.recall(id=key)):
        return msgspec.json.decode(stored, type=result_type)
    result = yield from change
    yield sql.forget(kept=_KEPT)
    yield sql.remember(id=key, result=msgspec.json.encode(result).decode())
    return result
