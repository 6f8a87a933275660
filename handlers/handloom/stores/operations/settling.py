"""Recording how attempts ended. Every write is fenced by the token of its claim."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from handloom._util.micros import micros
from handloom.declarations.policy import Backoff
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common, graphs, transitions
from handloom.stores.operations.transitions import Event
from handloom.stores.records import ClaimedJob, Failure, ServedJob, Settlement, Verdict

sql = Queries("settling")

_WORTH_A_COMMIT = 200
"""Successes. So many gain more from starting at once than from sharing the claim's commit."""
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
        # Before any row, as everyone else takes it.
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
    yield from transitions.apply(events)
    return lost


def _with_effects(
    settlements: list[Settlement], served: Mapping[str, ServedJob]
) -> Operation[list[Settlement]]:
    """Write what the attempts leave behind. One whose writes are refused fails by itself."""
    busy = [each for each in settlements if each.effects or each.follow_ups]
    if not busy or (yield from common.attempt(_effects(busy))) is None:
        return settlements
    failed: dict[str, Settlement] = {}
    for each in busy:
        if error := (yield from common.attempt(_effects([each]))):
            job = each.job
            spent = job.attempt >= served[job.name].policy.max_attempts
            verdict: Verdict = "failed" if spent else "retried"
            failure = Failure(type(error).__name__, str(error))
            delay = micros(Backoff.exponential()(job.attempt))
            failed[job.id] = Settlement(job, verdict, failure=failure, delay=delay)
    return [failed.get(each.job.id, each) for each in settlements]


def _effects(settlements: list[Settlement]) -> Operation[None]:
    for each in settlements:
        for effect in each.effects:
            yield from effect()
    successes = [each for each in settlements if each.verdict == "succeeded"]
    if follow_ups := [follow_up for each in successes for follow_up in each.follow_ups]:
        yield from graphs.follow(follow_ups)
