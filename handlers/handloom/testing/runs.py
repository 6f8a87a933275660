"""The attempts that a harness has made, and what their failures mean for the test."""

from collections.abc import Sequence
from types import TracebackType
from typing import NamedTuple, TypeAlias

from handloom.declarations.signals import Retry
from handloom.jobs.execution import Execution, JobDetails
from handloom.jobs.middleware import JobListener
from handloom.jobs.outcome import Outcome
from handloom.jobs.steps import StepRun

Expected: TypeAlias = type[BaseException] | tuple[type[BaseException], ...]


class Run(NamedTuple):
    """One attempt at one job."""

    details: JobDetails
    outcome: Outcome

    def __str__(self) -> str:
        details = self.details
        return f"attempt {details.attempt} of {details.job_name} {details.job_id}"


class Recorder(JobListener):
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.steps: list[StepRun] = []

    def before(self, execution: Execution) -> None:
        execution.step_runs = self.steps

    def after(self, execution: Execution, outcome: Outcome) -> None:
        self.runs.append(Run(execution.details, outcome))


def raise_unexpected(runs: Sequence[Run], expect: Expected) -> None:
    """Raise the job's own exception for the first failure, and note any others on it."""
    __tracebackhide__ = True
    failures = [
        (run, error)
        for run in runs
        if run.outcome.failed
        and (error := run.outcome.error) is not None
        and not isinstance(error, expect)
        # A job that asks for another attempt, and gets one, is working as it was written to.
        and not (isinstance(error, Retry) and run.outcome.kind == "retrying")
    ]
    if not failures:
        return
    (first_run, first), *others = failures
    first.add_note(f"Raised in {first_run}. If it should be, pass expect={type(first).__name__}.")
    for run, error in others[:10]:
        first.add_note(f"Also, {run} raised {error!r}")
    raise first.with_traceback(_from_the_job_on(first.__traceback__))


def _from_the_job_on(whole: TracebackType | None) -> TracebackType | None:
    """Leave out the worker's frames, which stand before the application's."""
    rest = whole
    while rest and rest.tb_frame.f_globals.get("__name__", "").startswith("handloom."):
        rest = rest.tb_next
    return rest or whole


def require_expected(runs: Sequence[Run], steps: Sequence[StepRun], expect: Expected) -> None:
    __tracebackhide__ = True
    errors = [run.outcome.error for run in runs] + [step.error for step in steps]
    if expect and not any(isinstance(error, expect) for error in errors):
        ran = "".join(f"\n  {run}: {run.outcome.kind}" for run in runs) or " nothing"
        raise AssertionError(f"expected a job to raise {expect!r}, but none did. Ran:{ran}")
