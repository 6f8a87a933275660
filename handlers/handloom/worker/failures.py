"""Puts a failure into words, for the store and for the log."""

import os
import traceback
from itertools import filterfalse
from pathlib import Path

from handloom._util.text import inert
from handloom.stores.records import Failure

_MESSAGE_LIMIT = 4_000
_TRACEBACK_LIMIT = 32_000
_LOG_LIMIT = 300
_OUR_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"


def describe(error: BaseException) -> Failure:
    """Put any exception into words that every store can hold."""
    try:
        report = traceback.TracebackException.from_exception(error)
        message = str(report)
        # Whoever reads it wants the job's frames, not the worker's around them.
        report.stack[:] = list(filterfalse(_is_ours, report.stack)) or report.stack
        # Each part is clipped first, so that a huge message cannot crowd out the frames.
        text = "".join(_clipped(part, _MESSAGE_LIMIT) for part in report.format())
    except BaseException:
        message = "<the exception could not be formatted>"
        text = "".join(traceback.format_tb(error.__traceback__))
    name = _storable(type(error).__name__, _LOG_LIMIT)
    return Failure(name, _storable(message, _MESSAGE_LIMIT), _storable(text, _TRACEBACK_LIMIT))


def describe_reason(reason: object) -> Failure:
    return Failure(None, _storable(str(reason), _MESSAGE_LIMIT))


def log_line(failure: Failure) -> str:
    return inert(Failure(failure.type, _clipped(failure.message, _LOG_LIMIT)).summary)


def log_line_of_attempt(failure: Failure, number: int, most: int, delay: float | None) -> str:
    """Tell of a failed attempt at a job or a step. With no `delay`, it was the last."""
    then = "giving up" if delay is None else f"retrying in {delay:.1f}s"
    return f"failed on attempt {number} of {most}, {then}: {log_line(failure)}"


def _is_ours(frame: traceback.FrameSummary) -> bool:
    return frame.filename.startswith(_OUR_FOLDER)


def _clipped(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [{len(text) - 2 * half:,} characters left out] {text[-half:]}"


def _storable(text: str, limit: int) -> str:
    return _clipped(text, limit).encode(errors="backslashreplace").decode().replace("\0", r"\x00")
