"""What an exception means for a job: another attempt, a failure, or nothing spent."""

from handloom.declarations.signals import RefireNow, Snooze
from handloom.errors import HandloomError
from handloom.jobs.outcome import Outcome
from handloom.worker.attempt import RunningAttempt


def outcome_of(attempt: RunningAttempt, error: BaseException, max_refires: int) -> Outcome:
    if attempt.interrupted_at:
        return outcome_of_interruption(attempt, error)
    if isinstance(error, Snooze):
        return Outcome("snoozed", error=error, delay=error.after)
    if isinstance(error, RefireNow):
        if attempt.refire_count < max_refires:
            return Outcome("refired", error=error)
        capped = HandloomError(f"RefireNow was raised past the cap of {max_refires} refires")
        capped.__cause__, error = error, capped
    return _failure(attempt, error)


def outcome_of_interruption(attempt: RunningAttempt, error: BaseException | None) -> Outcome:
    """Go by why the job was told to stop, whatever it raised in stopping."""
    reason = attempt.cancellation.reason
    if reason == "timeout":
        binding = attempt.binding
        timeout = TimeoutError(f"{binding.name} timed out after {binding.policy.timeout:g}s")
        timeout.__cause__ = error  # its traceback shows where the job was
        return _failure(attempt, timeout)
    return Outcome("cancelled" if reason == "cancelled" else "released", error=error, reason=reason)


def _failure(attempt: RunningAttempt, error: BaseException) -> Outcome:
    delay = attempt.binding.policy.retry_delay(attempt.job.attempt, error)
    if delay is None:
        return Outcome("failed", error=error)
    return Outcome("retrying", error=error, delay=delay)
