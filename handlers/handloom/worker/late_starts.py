"""Makes rates count a job when it starts, which a busy event loop can put well past its claim."""

import logging
from collections.abc import Mapping
from concurrent.futures import Future
from time import monotonic

from handloom.dispatch.bindings import JobBinding
from handloom.stores.records import ClaimedJob
from handloom.stores.session import Session
from handloom.worker.quarantine import SUSPECT_AFTER

log = logging.getLogger("handloom.worker")

LONGEST_COMMIT = 0.25
"""Seconds that a start may always follow its count by, or a short period could admit no job."""


def may_start(session: Session, bindings: Mapping[str, JobBinding], job: ClaimedJob) -> bool:
    """Move the job's count to now, unless it may run out first and other jobs take its place."""
    policy = bindings[job.name].policy
    period = min(rate.period for rate in (policy.rate, policy.group_rate) if rate)
    assert job.counted_start
    late = monotonic() - job.counted_start.at
    # A suspect is always late, as it waits for a process of its own.
    if late > max(period / 2, LONGEST_COMMIT) and job.losses < SUSPECT_AFTER:
        return False
    if late > 0:
        session.recount_start(job).add_done_callback(_log_any_error)
    return True


def _log_any_error(recount: Future[None]) -> None:
    if error := recount.exception():
        log.warning("A late start counts against its rate from its claim: %s", error)
