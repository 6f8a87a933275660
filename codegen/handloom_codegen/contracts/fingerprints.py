"""A digest of what each job stores, by which a worker knows a job that other code wrote.

Stored jobs hold theirs, so the same contract must give the same digest in every release.
"""

import hashlib
import json
from typing import Any

from msgspec.structs import replace

from handloom_codegen.contracts.entries import (
    JOB_DEFAULTS,
    job_entry,
    step_entry,
    type_entry,
)
from handloom_codegen.contracts.model import Contracts
from handloom_codegen.shapes import model as sh

_NOT_HASHED = ("queue", "queue_from", "aliases", "checks", "flow", *JOB_DEFAULTS)
_SORTED = json.JSONEncoder(sort_keys=True)


def fingerprints(contracts: Contracts) -> dict[str, str]:
    """Return a digest of what each job and each step stores. A job's options do not count."""
    # Many jobs may share a large graph of types, so each type is spelt and searched only once.
    types = contracts.types
    texts = {name: _entry(name, type_entry(_fingerprinted(each))) for name, each in types.items()}
    edges = {name: sh.names_in(each) for name, each in types.items()}

    def fingerprint(name: str, stored: dict[str, Any], shapes: list[sh.Shape]) -> str:
        used = ", ".join(map(texts.__getitem__, sorted(sh.follow(shapes, edges.__getitem__))))
        document = f'{{"jobs": {{{_entry(name, stored)}}}, "types": {{{used}}}}}'
        return hashlib.sha256(document.encode()).hexdigest()[:16]

    found = {
        name: fingerprint(name, step_entry(x), x.shapes) for name, x in contracts.steps.items()
    }
    for name, job in contracts.jobs.items():
        stored = {key: x for key, x in job_entry(job).items() if key not in _NOT_HASHED}
        found[name] = fingerprint(name, stored, job.shapes)
    return found


def _fingerprinted(definition: sh.Definition) -> sh.Definition:
    if not isinstance(definition, sh.Record):
        return definition
    fields = (replace(x, checks=()) for x in definition.fields if x.in_fingerprint)
    return replace(definition, fields=tuple(fields))


def _entry(name: str, data: object) -> str:
    return f"{json.dumps(name)}: {_SORTED.encode(data)}"
