"""How `handloom jobs` prints a job's progress and its steps."""

from datetime import datetime

from handloom._util.times_in_words import absolute, span
from handloom.admin.display import call_seconds, call_title, in_numbers, share_done
from handloom.cli import output
from handloom.cli.output import Styled
from handloom.stores.operations.inspecting.steps import Call, StepPage
from handloom.stores.operations.progress import Progress

SHOWN_CHARACTERS = 500
"""How much of a request or result is in the table. JSON has all of it."""

_BAR_WIDTH = 20


def progress_bar(progress: Progress) -> str:
    """For example, `[#####---------------] 25%  1 of 4  reading`."""
    parts = [in_numbers(progress), progress.message]
    if (share := share_done(progress)) is not None:
        filled = "#" * int(share * _BAR_WIDTH)
        parts.insert(0, f"[{filled:-<{_BAR_WIDTH}}] {int(round(share * 100, 6))}%")
    return "  ".join(filter(None, parts))


def print_steps(page: StepPage, now: datetime) -> None:
    output.say()
    output.say(Styled("Steps", "bold"))
    headings = ("#", "STEP", "STATE", "TRIES", "STARTED", "TOOK", "REQUEST AND RESULT OR ERROR")
    output.print_table(headings, (_row(call, now) for call in page.calls))
    if page.earlier or page.later:
        advice = "--from-step and --limit show others"
        if page.last_failed and all(call.position != page.last_failed for call in page.calls):
            advice += f", such as step {page.last_failed}, which failed"
        output.say(f"These are {len(page.calls)} of {page.total:,} steps; {advice}.", aside=True)


def _row(call: Call, now: datetime) -> list[output.Cell]:
    seconds = call_seconds(call, now)
    until = f"until {absolute(call.wakes_at)}" if call.wakes_at else None
    return [
        call.position,
        call_title(call),
        output.state(call.state),
        call.attempts or None,
        absolute(call.started_at),
        None if seconds is None else span(seconds),
        " -> ".join(filter(None, (call.request, call.error or call.result or until))),
    ]
