"""Limits on what an enqueue or a trigger may store."""

from typing import Any

from handloom.errors import ConfigError, PayloadError
from handloom.serialization import Serializer

MAX_JOB_BYTES = 1024 * 1024
"""The default of `App(max_job_bytes=)`."""

MAX_NAME_BYTES = 500
"""Several names share one index entry, and PostgreSQL takes 2,700 bytes in each."""


def is_name(value: object) -> bool:
    return (
        isinstance(value, str) and value.isprintable() and 0 < len(value.encode()) <= MAX_NAME_BYTES
    )


def check_names(**names: str | None) -> None:
    for what, name in names.items():
        if name is not None and not is_name(name):
            raise ConfigError(
                f"{what} should be printable text of 1 to {MAX_NAME_BYTES} bytes, "
                f"found {name!r:.80}"
            )


def size_of(*texts: str | None) -> int:
    return sum(len(text.encode()) for text in texts if text)


def check_size(limit: int, size: int) -> None:
    if size > limit:
        raise PayloadError(
            f"is too large: the job would store {size:,} bytes, and the limit is {limit:,}; "
            "keep the content elsewhere and pass an id, or raise App(max_job_bytes=)",
            "payload",
        )


def stored_text(serializer: Serializer[Any], value: object, what: str, limit: int) -> str:
    """Encode a value that is stored by itself, such as a result."""
    stored = serializer.dumps(value, what, limit)
    if len(stored) > limit:
        advice = "return an id" if what == "result" else "pass an id"
        problem = f"takes {len(stored):,} bytes, past the limit of {limit:,}; {advice}"
        raise PayloadError(problem, what)
    return stored.decode()
