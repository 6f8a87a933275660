"""Ids that a client makes before it writes, so that a repeated write can be recognised."""

import os
import time
from itertools import count, islice

_last_millisecond = 0
_prefix = ""
_counter = count()


def _reseed() -> None:
    global _counter
    # The top bits mark a version 7 UUID's variant; the next is clear, so counting never overflows.
    _counter = count(1 << 63 | int.from_bytes(os.urandom(8)) >> 3)


def new_id() -> str:
    """A version 7 UUID as 32 hex digits. Later ids sort later, strictly so within a process."""
    global _last_millisecond, _prefix
    millisecond = time.time_ns() // 1_000_000
    if millisecond > _last_millisecond:
        _prefix = f"{millisecond:012x}7000"
        _last_millisecond = millisecond
    return _prefix + next(_counter).to_bytes(8).hex()


def new_ids(how_many: int) -> list[str]:
    """Several ids, for which the clock is read only once."""
    ids = [new_id()] if how_many else []
    if how_many > 1:
        prefix = _prefix
        ids += [prefix + number.to_bytes(8).hex() for number in islice(_counter, how_many - 1)]
    return ids


_reseed()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reseed)
