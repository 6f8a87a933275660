"""Recording how attempts ended. Every write is fenced by the token of its claim."""

import json
import re
from collections.abc import Mapping, Sequence
from operator import attrgetter

from msgspec.structs import replace

from handloom._util.micros import micros
from handloom.stores.engine.queries import Operation, Queries, Statement
from handloom.stores.errors import StoreUnavailableError
from handloom.stores.operations import common, graphs, inboxes, lifecycle, starts, transitions
from handloom.stores.operations.transitions import Event
from handloom.stores.records import ClaimedJob, Failure, ServedJob, Settlement, Verdict, successes

sql = Queries("settling")

_is_linked = attrgetter("linked")


def settle(
    succeeded: Sequence[ClaimedJob],
    settlements: Sequence[Settlement],
    served: Mapping[str, ServedJob],
) -> Operation[list[str]]:
    """Return the ids of the jobs that were no longer held. Settling twice changes nothing."""
    if any(map(_changes_graph, settlements)) or any(map(_is_linked, succeeded)):
        # Everyone takes the graph lock before any row's, which rules out a deadlock.
        yield from graphs.lock()
    if succeeded and not (yield from succeed(succeeded, alone=False)):
        settlements = [*settlements, *successes(succeeded)]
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
    yield from _effects(held)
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
    unstarted = [each.job for each, event in zip(held, events, strict=True) if event.is_unused]
    yield from starts.give_back(served, unstarted)
    # A supervisor, which settles for a process that it has ended, knows no job's policy.
    yield from lifecycle.apply(events, remind=not served)
    for each in held:
        if each.wait and each.wait.inboxes:
            yield from inboxes.park(each.job.id, each.wait)
    return lost


def succeed(jobs: Sequence[ClaimedJob], *, alone: bool) -> Operation[bool]:
    """Record the successes that nobody watches, with no read first. Return whether all were."""
    ids, tokens = [job.id for job in jobs], [str(token) for token in {job.token for job in jobs}]
    [(count,)] = yield Statement(sql.succeed, {"ids": ids, "tokens": tokens}, alone)
    return bool(count == len(jobs))


def settle_apart(
    settlements: Sequence[Settlement], served: Mapping[str, ServedJob]
) -> Operation[tuple[list[str], list[tuple[Settlement, Exception]]]]:
    """As `settle`, but one that is blocked or refused holds up no other.

    Also return those that must be sent again later, each with the reason.
    """
    lost: list[str] = []
    deferred: list[tuple[Settlement, Exception]] = []

    def write(part: Sequence[Settlement]) -> Operation[None]:
        lost.extend((yield from settle([], part, served)))

    def refused(part: Sequence[Settlement]) -> Operation[list[tuple[Settlement, Exception]]]:
        failures = yield from common.apart(part, write)
        deferred.extend(each for each in failures if isinstance(each[1], StoreUnavailableError))
        return [each for each in failures if not isinstance(each[1], StoreUnavailableError)]

    if any(map(_changes_graph, settlements)) and (
        busy := (yield from common.isolated(graphs.lock()))
    ):
        deferred += [(each, busy) for each in settlements if _changes_graph(each)]
        settlements = [each for each in settlements if not _changes_graph(each)]
    failures = yield from refused(settlements)
    failures = yield from refused([_in_ascii(each) for each, _ in failures])
    if served:  # A supervisor knows no job's policy, and hands these back as it leaves.
        failures = yield from refused([_in_ascii(_failed(*each, served)) for each in failures])
    return lost, deferred + failures


def _changes_graph(settlement: Settlement) -> bool:
    return bool(settlement.follow_ups or settlement.job.linked)


def _effects(settlements: list[Settlement]) -> Operation[None]:
    """Write what the attempts leave behind."""
    for each in settlements:
        for effect in each.effects:
            yield from effect()
    succeeded = [each for each in settlements if each.verdict == "succeeded"]
    if follow_ups := [follow_up for each in succeeded for follow_up in each.follow_ups]:
        unwanted = yield from graphs.follow(follow_ups)
        if unwanted:
            yield from lifecycle.cancel(unwanted)


def _in_ascii(settlement: Settlement) -> Settlement:
    """The same outcome in characters that every encoding has. The result reads back unchanged."""

    def escaped(text: str) -> str:
        return text.encode("ascii", "backslashreplace").decode().replace("\0", r"\x00")

    result, failure = settlement.result, settlement.failure
    if result is not None:
        result = re.sub(r"[^\0-\x7f]+", lambda found: json.dumps(found[0])[1:-1], result)
    if failure is not None:
        failure = Failure._make(text and escaped(text) for text in failure)
    return replace(settlement, result=result, failure=failure)


def _failed(
    settlement: Settlement, error: Exception, served: Mapping[str, ServedJob]
) -> Settlement:
    """An attempt whose outcome the database refuses has failed with that refusal."""
    job = settlement.job
    delay = served[job.name].policy.retry_delay(job.attempt, error)
    verdict: Verdict = "failed" if delay is None else "retried"
    failure = Failure(type(error).__name__, str(error))
    return Settlement(job, verdict, failure=failure, delay=micros(delay or 0))
