"""Ids that a client makes before it writes, so that a repeated write can be recognised."""

import os
import time
from itertools import count

_last_millisecond = 0
_prefix = ""
_counter = count()


def _reseed() -> None:
    global _counter
    # The top bits mark a version 7 UUID's variant; the next is clear, so counting never overflows.
    _counter = count(1 << 63 | int.from_bytes(os.urandom(8)) >> 3)


def _current_prefix() -> str:
    global _last_millisecond, _prefix
    millisecond = time.time_ns() // 1_000_000
    if millisecond > _last_millisecond:
        _prefix = f"{millisecond:012x}7000"
        _last_millisecond = millisecond
    return _prefix


def new_id() -> str:
    """A version 7 UUID as 32 hex digits. Later ids sort later, strictly so within a process."""
    return f"{_current_prefix()}{next(_counter):x}"


def new_ids(how_many: int) -> list[str]:
    prefix, counter = _current_prefix(), _counter
    return [f"{prefix}{next(counter):x}" for _ in range(how_many)]


_reseed()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reseed)
