"""How far a job says that it has come."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import msgspec

from handloom.errors import JobNotFoundError
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.records import ClaimedJob

sql = Queries("progress")

MESSAGE_CHARACTERS = 500
"""How much of a message is kept."""

Report: TypeAlias = tuple[float, float | None, str | None]


class Progress(NamedTuple):
    """What a job last gave to `execution.progress`."""

    done: float
    total: float | None = None
    message: str | None = None


def save(reports: Sequence[tuple[ClaimedJob, Report]]) -> Operation[None]:
    """Write each report whose claim still holds."""
    yield sql.save(reports=[(job.id, job.token, _encode(*report)) for job, report in reports])


def load(job_id: str) -> Operation[Progress | None]:
    for (text,) in (yield sql.load.alone(id=job_id)):
        return decode(text)
    raise JobNotFoundError(job_id)


def decode(text: str | None) -> Progress | None:
    """Read the column `progress` of a job's row."""
    return Progress(*msgspec.json.decode(text)) if text else None


def _encode(done: float, total: float | None, message: str | None) -> str:
    text = message and message[:MESSAGE_CHARACTERS].encode(errors="backslashreplace").decode()
    return msgspec.json.encode((done, total, text), enc_hook=float).decode()
