"""The words and figures in which the command line and the dashboard both show a job."""

from datetime import datetime

from handloom.stores.operations.inspecting.records import JobRecord, JobSummary
from handloom.stores.operations.inspecting.steps import Call
from handloom.stores.operations.progress import Progress
from handloom.stores.operations.transitions import SUMMARY_CHARACTERS


def with_ellipsis(error: str) -> str:
    """Show that a job's row holds only the start of a long error."""
    return error + "…" if len(error) == SUMMARY_CHARACTERS else error


def whole_error(job: JobRecord) -> str | None:
    """The latest error, from the job's history if its row has only the start."""
    if job.error and job.errors and job.errors[-1].startswith(job.error):
        return job.errors[-1]
    return job.error and with_ellipsis(job.error)


def job_state(job: JobSummary) -> str:
    """A job's state, or what is more telling."""
    if job.waiting_for_code:
        return "waiting for other code"
    if job.abandoned:
        return "worker lost"
    return "stopping" if job.cancel_requested and job.state == "running" else job.state


def share_done(progress: Progress) -> float | None:
    """How full a job's bar is, from 0 to 1. With no total there is no bar."""
    done, total, _ = progress
    return min(done / total, 1) if total else None


def in_numbers(progress: Progress) -> str:
    """For example, `1,200 of 50,000`."""
    amounts = [progress.done, *([] if progress.total is None else [progress.total])]
    return " of ".join(f"{each:,.2f}".rstrip("0").rstrip(".") for each in amounts)


def call_title(call: Call) -> str:
    return call.name if call.kind == "step" else f"{call.kind} {call.name}".strip()


def call_seconds(call: Call, now: datetime) -> float | None:
    """How long a call took, with all its tries, or has waited so far."""
    end = now if call.state == "waiting" else call.finished_at
    return (end - call.started_at).total_seconds() if end else None
