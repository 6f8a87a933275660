"""What an exception means for a job: another attempt, a failure, or nothing spent."""

from handloom.declarations.policy import JobPolicy
from handloom.declarations.signals import RefireNow, Snooze, Unschedule
from handloom.errors import HandloomError
from handloom.jobs.outcome import Outcome
from handloom.worker.attempt import RunningAttempt
from handloom.worker.exceptions import members, unwrapped


def outcome_of(attempt: RunningAttempt, error: BaseException, max_refires: int) -> Outcome:
    """Of a group's members, a failure counts before a snooze, and a snooze before a refire."""
    error = unwrapped(error)
    if attempt.was_told_to_stop():
        return outcome_of_interruption(attempt, error)
    raised = members(error)
    failures = [each for each in raised if not isinstance(each, Snooze | RefireNow | Unschedule)]
    if failures:
        return _failure(attempt, error, failures)
    if snoozes := [each.after for each in raised if isinstance(each, Snooze)]:
        return Outcome("snoozed", error=error, delay=max(snoozes))
    if any(isinstance(each, RefireNow) for each in raised):
        if attempt.refire_count < max_refires:
            return Outcome("refired", error=error)
        capped = HandloomError(f"RefireNow was raised past the cap of {max_refires} refires")
        capped.__cause__, error = error, capped
    return _failure(attempt, error, [error])


def outcome_of_interruption(attempt: RunningAttempt, error: BaseException | None) -> Outcome:
    """Go by why the job was told to stop, whatever it raised in stopping."""
    reason = attempt.cancellation.reason
    if reason == "timeout":
        if attempt.overdue_step:
            return attempt.overdue_step()
        binding = attempt.binding
        timeout = TimeoutError(f"{binding.name} timed out after {binding.policy.timeout:g}s")
        timeout.__cause__ = error  # its traceback shows where the job was
        return _failure(attempt, timeout, [timeout])
    return Outcome("cancelled" if reason == "cancelled" else "released", error=error, reason=reason)


def retry_delay(
    policy: JobPolicy, number: int, error: BaseException, causes: list[BaseException]
) -> float | None:
    """Retry a job or a step only if every cause allows it, and as late as any of them asks."""
    named = (*policy.retry_on, *policy.no_retry_on)
    if any(issubclass(kind, BaseExceptionGroup) and isinstance(error, kind) for kind in named):
        causes = [error]
    delays = [policy.retry_delay(number, cause) for cause in causes]
    return None if None in delays else max(each or 0.0 for each in delays)


def _failure(attempt: RunningAttempt, error: BaseException, causes: list[BaseException]) -> Outcome:
    delay = retry_delay(attempt.binding.policy, attempt.job.attempt, error, causes)
    return Outcome("failed" if delay is None else "retrying", error=error, delay=delay or 0.0)
