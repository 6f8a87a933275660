"""Outcomes as the store records them and as the log tells of them."""

import logging
import traceback
from functools import partial

from handloom._util.micros import micros
from handloom.jobs.outcome import Outcome, OutcomeKind
from handloom.stores.operations import endings
from handloom.stores.records import Failure, Settlement, Verdict
from handloom.worker.attempt import RunningAttempt
from handloom.worker.failures import describe, describe_reason, log_line, log_line_of_attempt
from handloom.worker.logs import enable_loggers

log = logging.getLogger("handloom.worker")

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
        failure = describe_reason(outcome.reason)
    if failure and not unreported:
        try:
            _log(attempt, outcome, failure)
        except Exception:  # From a filter of the app's. The outcome must still reach the store.
            traceback.print_exc()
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


def _log(attempt: RunningAttempt, outcome: Outcome, failure: Failure) -> None:
    enable_loggers()  # The app may have configured its logging since the worker started.
    binding, job = attempt.binding, attempt.job
    if outcome.kind in ("refused", "released"):
        why = "is left for other code" if outcome.kind == "refused" else "is handed back"
        log.warning("%s %s %s: %s", binding.name, job.id, why, log_line(failure))
    elif outcome.failed:
        delay = outcome.delay if outcome.kind == "retrying" else None
        line = log_line_of_attempt(failure, job.attempt, binding.policy.max_attempts, delay)
        level = logging.ERROR if delay is None else logging.WARNING
        log.log(level, "%s %s %s", binding.name, job.id, line)
