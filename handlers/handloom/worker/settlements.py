"""Outcomes as the store records them and as the log tells of them."""

import logging
import os
import traceback
from functools import partial
from itertools import filterfalse
from pathlib import Path

from handloom._util.micros import micros
from handloom._util.text import inert
from handloom.jobs.outcome import Outcome, OutcomeKind
from handloom.stores.operations import endings
from handloom.stores.records import Failure, Settlement, Verdict
from handloom.worker.attempt import RunningAttempt
from handloom.worker.logs import enable_loggers

log = logging.getLogger("handloom.worker")

MESSAGE_LIMIT = 4_000
TRACEBACK_LIMIT = 32_000
LOG_LIMIT = 300

_OUR_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"

_VERDICTS: dict[OutcomeKind, Verdict] = {
    "succeeded": "succeeded",
    "retrying": "retried",
    "failed": "failed",
    "snoozed": "snoozed",
    "suspended": "suspended",
    "skipped": "skipped",
    "cancelled": "cancelled",
    "released": "released",
    "refused": "refused",
}


def settlement_of(
    attempt: RunningAttempt, outcome: Outcome, unreported: bool = False
) -> Settlement:
    """Also log what went wrong, unless that is left `unreported` for another worker to tell."""
    failure = None
    if outcome.failed and outcome.error is not None:
        failure = describe(outcome.error)
    elif outcome.reason is not None:
        failure = Failure(None, _storable(str(outcome.reason), MESSAGE_LIMIT))
    if failure and not unreported:
        _log(attempt, outcome, failure)
    effects, delay = attempt.effects, micros(outcome.delay)
    if unreported:
        ending = attempt.job.id, attempt.job.attempt, outcome.kind
        effects += (partial(endings.record, [ending], failure or Failure(None, ""), delay),)
    succeeded = outcome.succeeded
    return Settlement(
        attempt.job,
        _VERDICTS[outcome.kind],
        attempt.stored_result if succeeded else None,
        failure,
        delay,
        effects,
        attempt.follow_ups if succeeded else (),
        attempt.wait if outcome.kind == "suspended" else None,
    )


def describe(error: BaseException) -> Failure:
    """Put any exception into words that every store can hold."""
    try:
        report = traceback.TracebackException.from_exception(error)
        message = str(report)
        # Whoever reads it wants the job's frames, not the worker's around them.
        report.stack[:] = list(filterfalse(_is_ours, report.stack)) or report.stack
        # Each part is clipped first, so that a huge message cannot crowd out the frames.
        text = "".join(_clipped(part, MESSAGE_LIMIT) for part in report.format())
    except BaseException:
        message = "<the exception could not be formatted>"
        text = "".join(traceback.format_tb(error.__traceback__))
    name = _storable(type(error).__name__, LOG_LIMIT)
    return Failure(name, _storable(message, MESSAGE_LIMIT), _storable(text, TRACEBACK_LIMIT))


def _is_ours(frame: traceback.FrameSummary) -> bool:
    return frame.filename.startswith(_OUR_FOLDER)


def _clipped(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [{len(text) - 2 * half:,} characters left out] {text[-half:]}"


def _storable(text: str, limit: int) -> str:
    return _clipped(text, limit).encode(errors="backslashreplace").decode().replace("\0", r"\x00")


def _line(failure: Failure) -> str:
    return inert(": ".join(filter(None, [failure.type, _clipped(failure.message, LOG_LIMIT)])))


def _log(attempt: RunningAttempt, outcome: Outcome, failure: Failure) -> None:
    enable_loggers()  # The app may have configured its logging since the worker started.
    if outcome.kind in ("refused", "released"):
        why = "is left for other code" if outcome.kind == "refused" else "is handed back"
        log.warning("%s %s %s: %s", attempt.binding.name, attempt.job.id, why, _line(failure))
    if not outcome.failed:
        return
    retrying = outcome.kind == "retrying"
    log.log(
        logging.WARNING if retrying else logging.ERROR,
        "%s %s failed on attempt %d of %d, %s: %s",
        attempt.binding.name,
        attempt.job.id,
        attempt.job.attempt,
        attempt.binding.policy.max_attempts,
        f"retrying in {outcome.delay:.1f}s" if retrying else "giving up",
        _line(failure),
    )
