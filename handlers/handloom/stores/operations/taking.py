"""Marking a claim's shares as running, and reading their jobs."""

import re
from collections.abc import Mapping
from io import BytesIO
from itertools import starmap

import msgspec

from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations.sharing import Strand
from handloom.stores.records import ClaimedJob

sql = Queries("taking")

# Not strict, because SQLite has no booleans.
_decode_jobs = msgspec.json.Decoder(list[ClaimedJob], strict=False).decode


def take(
    quotas: Mapping[Strand, int], worker: str, token: int, *, in_one_statement: bool
) -> Operation[list[ClaimedJob]]:
    """Take up to so many jobs from each strand."""
    claim = {"token": token, "worker": worker}
    if in_one_statement:
        rows = (yield sql.take.alone(**_shares(quotas), **claim)) if quotas else []
        return list(starmap(ClaimedJob, rows))
    jobs: list[ClaimedJob] = []
    # SQLite cannot vary a subquery's LIMIT, so it needs a statement for each size.
    for size in set(quotas.values()):
        alike = {strand: size for strand, quota in quotas.items() if quota == size}
        [(batch, picks)] = yield sql.pick(**_shares(alike), each=size, **claim)
        jobs += _read_batch(batch)
        yield sql.mark(picks=picks, **claim)
    yield from _add_long_payloads(jobs)
    return jobs


def _shares(quotas: Mapping[Strand, int]) -> dict[str, object]:
    whole = [(strand, size) for strand, size in quotas.items() if not strand.head]
    return {
        "plain": [(s.name, s.queue, s.oldest, s.first_id, size) for s, size in whole if not s.lane],
        "ranked": [(*s.id, s.oldest, size) for s, size in whole if s.lane],
        "heads": [strand.head for strand in quotas if strand.head],
    }


def _add_long_payloads(jobs: list[ClaimedJob]) -> Operation[None]:
    """Fetch the payloads that SQLite keeps in a table of their own."""
    if lacking := {job.id: job for job in jobs if job.payload is None}:
        [(sizes, joined)] = yield sql.long_payloads(ids=list(lacking))
        payloads = BytesIO(joined or b"")
        for id, size in msgspec.json.decode(sizes).items():
            # Only a damaged job will fail, since `\xff` cannot pass for JSON.
            lacking[id].payload = payloads.read(size).decode(errors="backslashreplace")


def _read_batch(batch: bytes) -> list[ClaimedJob]:
    try:
        return _decode_jobs(batch)
    except (msgspec.DecodeError, UnicodeDecodeError):
        # SQLite keeps any bytes as text. No JSON holds a NUL, so only the damaged job will fail.
        text = batch.decode(errors="surrogateescape")
        return _decode_jobs(re.sub("[\udc80-\udcff]", r"\\u0000", text))
