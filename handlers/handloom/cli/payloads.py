"""Reads a JSON Lines file of payloads, checking all of it before anything is used."""

import io
from collections.abc import Iterator
from itertools import count
from typing import IO, Any

from handloom.errors import ConfigError, PayloadError
from handloom.jobs.limits import stored_text
from handloom.serialization import Serializer

_PROBLEMS_SHOWN = 20
_ESCAPE_GROWTH = 6
r"""JSON may spell a byte with this many characters, as in \u0041."""


def read_payloads(file: IO[bytes], name: str, serializer: Serializer[Any], limit: int) -> list[Any]:
    """Return a payload for each line that is not blank, or raise for every line that is none."""
    payloads, problems, bad = [], [], 0
    for number, line in _lines(file, name, limit):
        try:
            payloads.append(load(line, serializer, limit))
        except PayloadError as error:
            bad += 1
            if bad <= _PROBLEMS_SHOWN:
                problems.append(f"{name}, line {number}: {error}")
    if bad:
        rest = [f"and {bad - len(problems):,} more"] if bad > len(problems) else []
        summary = f"nothing was enqueued, as each line must be one JSON payload; {bad:,} failed:"
        raise ConfigError("\n".join([summary, *problems, *rest]))
    return payloads


def load(text: str, serializer: Serializer[Any], limit: int) -> Any:
    payload = serializer.loads(text)
    # Enqueueing would refuse the same, but could not say on which line.
    stored_text(serializer, payload, "payload", limit)
    return payload


def _lines(file: IO[bytes], name: str, limit: int) -> Iterator[tuple[int, str]]:
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    longest = limit * _ESCAPE_GROWTH
    for number in count(1):
        if not (line := text.readline(longest)):
            return
        if len(line) == longest:
            raise ConfigError(f"{name}, line {number}: far past a job's limit of {limit:,} bytes")
        try:
            line.encode()
        except UnicodeEncodeError:
            raise ConfigError(f"{name}, line {number}: not UTF-8; save the file as UTF-8") from None
        if line.strip():
            yield number, line
