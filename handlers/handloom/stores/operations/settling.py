"""Recording how attempts ended. Every write is fenced by the token of its claim."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from handloom._util.micros import micros
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common, graphs, lifecycle, transitions
from handloom.stores.operations.transitions import Event
from handloom.stores.records import ClaimedJob, Failure, ServedJob, Settlement, Verdict

sql = Queries("settling")

_WORTH_A_COMMIT = 200
"""From this many successes on, they are committed at once rather than with the claim after them."""
_is_linked = attrgetter("linked")


def settle(
    succeeded: Sequence[ClaimedJob],
    settlements: Sequence[Settlement],
    served: Mapping[str, ServedJob],
) -> Operation[list[str]]:
    """Return the ids of the jobs that were no longer held. Settling twice changes nothing."""
    if any(each.follow_ups or each.job.linked for each in settlements) or any(
        map(_is_linked, succeeded)
    ):
        # Everyone takes the graph lock before any row's, which rules out a deadlock.
        yield from graphs.lock()
    if succeeded:
        # Most attempts are plain successes that nobody watches, and need not be read first.
        tokens = [str(token) for token in {job.token for job in succeeded}]
        succeed = sql.succeed.alone if len(succeeded) >= _WORTH_A_COMMIT else sql.succeed
        [(count,)] = yield succeed(ids=[job.id for job in succeeded], tokens=tokens)
        if count < len(succeeded):
            settlements = [*settlements, *(Settlement(job, "succeeded") for job in succeeded)]
    if not settlements:
        return []

    locked = yield from transitions.lock_rows(each.job.id for each in settlements)
    rows = {(row.id, row.token): row for row in locked}
    held, lost = [], []
    for each in settlements:
        row = rows.get((each.job.id, each.job.token))
        if row is None:
            lost.append(each.job.id)
        elif row.state == "running":
            held.append(each)
    held = yield from _with_effects(held, served)
    events = [
        Event(
            rows[each.job.id, each.job.token],
            each.verdict,
            each.failure,
            each.delay,
            each.result,
            served[each.job.name].contract if each.verdict == "refused" else "",
        )
        for each in held
    ]
    yield from lifecycle.apply(events)
    return lost


def _with_effects(
    settlements: list[Settlement], served: Mapping[str, ServedJob]
) -> Operation[list[Settlement]]:
    """Write what the attempts leave behind. One whose writes are refused fails by itself."""
    busy = [each for each in settlements if each.effects or each.follow_ups]
    if not busy or (yield from common.isolated(_effects(busy))) is None:
        return settlements
    failed: dict[str, Settlement] = {}
    for each in busy:
        if error := (yield from common.isolated(_effects([each]))):
            job = each.job
            delay = served[job.name].policy.retry_delay(job.attempt, error)
            verdict: Verdict = "failed" if delay is None else "retried"
            failure = Failure(type(error).__name__, str(error))
            failed[job.id] = Settlement(job, verdict, failure=failure, delay=micros(delay or 0))
    return [failed.get(each.job.id, each) for each in settlements]


def _effects(settlements: list[Settlement]) -> Operation[None]:
    for each in settlements:
        for effect in each.effects:
            yield from effect()
    successes = [each for each in settlements if each.verdict == "succeeded"]
    if follow_ups := [follow_up for each in successes for follow_up in each.follow_ups]:
        unwanted = yield from graphs.follow(follow_ups)
        if unwanted:
            yield from lifecycle.cancel(unwanted)
