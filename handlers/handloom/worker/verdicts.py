"""What an exception means for a job: another attempt, a failure, or nothing spent."""

import logging

from handloom._util.durations import LONGEST, to_seconds
from handloom.declarations.policy import Backoff
from handloom.errors import HandloomError
from handloom.jobs.outcome import Outcome
from handloom.jobs.signals import Abort, RefireNow, Retry, Snooze
from handloom.worker.attempt import Attempt

log = logging.getLogger("handloom.worker")


def judge(attempt: Attempt, error: BaseException, max_refires: int) -> Outcome:
    if attempt.interrupted_at:
        return judge_interrupted(attempt, error)
    if isinstance(error, Snooze):
        return Outcome("snoozed", error=error, delay=error.after)
    if isinstance(error, RefireNow):
        if attempt.refire_count < max_refires:
            return Outcome("refired", error=error)
        capped = HandloomError(f"RefireNow was raised past the cap of {max_refires} refires")
        capped.__cause__, error = error, capped
    return _failure(attempt, error)


def judge_interrupted(attempt: Attempt, error: BaseException | None) -> Outcome:
    """Go by why the job was told to stop, whatever it raised in stopping."""
    reason = attempt.cancellation.reason
    if reason == "timeout":
        binding = attempt.binding
        timeout = TimeoutError(f"{binding.name} timed out after {binding.policy.timeout:g}s")
        timeout.__cause__ = error  # its traceback shows where the job was
        return _failure(attempt, timeout)
    return Outcome("cancelled" if reason == "cancelled" else "released", error=error, reason=reason)


def _failure(attempt: Attempt, error: BaseException) -> Outcome:
    policy = attempt.binding.policy
    hopeless = isinstance(error, (Abort, *policy.no_retry_on)) and not isinstance(error, Retry)
    if hopeless or attempt.job.attempt >= policy.max_attempts:
        return Outcome("failed", error=error)
    if isinstance(error, Retry) and error.after is not None:
        return Outcome("retrying", error=error, delay=error.after)
    return Outcome("retrying", error=error, delay=_backoff(attempt, error))


def _backoff(attempt: Attempt, error: BaseException) -> float:
    number, binding = attempt.job.attempt, attempt.binding
    try:
        delay = binding.policy.backoff(number, error)
        return to_seconds(min(delay, LONGEST) if isinstance(delay, int | float) else delay)
    except BaseException as problem:
        log.error("The backoff of %s raised %r; using the default", binding.name, problem)
        return Backoff.exponential()(number)
