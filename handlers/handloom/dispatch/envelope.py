"""The context envelope: a JSON object of snapshots by key, stored beside the payload."""

import logging
from collections.abc import Mapping
from inspect import isawaitable
from typing import Any, TypeAlias

import msgspec

from handloom.dispatch.bindings import ContextBinding, JobBinding
from handloom.dispatch.scope import ScopeState
from handloom.errors import MissingContextError, PayloadError

log = logging.getLogger("handloom")

Snapshots: TypeAlias = list[tuple[ContextBinding, Any]]

REQUIRED = ""
"""Under this key, which no extractor can have, stand the keys that the producer required."""

_decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_keys = msgspec.json.Decoder(list[str]).decode


async def capture(job: JobBinding, scope: ScopeState, blocking: bool) -> str | None:
    """Return the envelope of a job enqueued in this scope, or `None` if it would be empty."""
    extractors = [
        each.extractor.provide_sync(scope) if blocking else await each.extractor.provide(scope)
        for each in job.context
    ]
    entries: dict[str, object] = {}
    for context, extractor in zip(job.context, extractors, strict=True):
        if (snapshot := extractor.capture()) is not None:
            text = context.snapshot.dumps(snapshot, f"context.{context.key}")
            entries[context.key] = msgspec.Raw(text)
    _check_required(job, entries, "nothing was captured for it in this scope")
    if required := [context.key for context in job.context if context.required]:
        entries[REQUIRED] = required
    return msgspec.json.encode(entries).decode() if entries else None


def read(job: JobBinding, envelope: str | bytes | None) -> Snapshots:
    """Decode a stored envelope whole, so that a bad snapshot is found before any is restored."""
    try:
        entries = _decode(envelope) if envelope else {}
        required = _decode_keys(entries.pop(REQUIRED)) if REQUIRED in entries else []
    except msgspec.DecodeError as error:
        raise PayloadError(f"is not an envelope: {error}", "context") from None
    _check_required(job, entries, "it was stored without it")
    snapshots = [
        (context, context.snapshot.loads(bytes(entries.pop(context.key)), f"context.{context.key}"))
        for context in job.context
        if context.key in entries
    ]
    for key in entries:
        if key in required:
            raise PayloadError(f"requires {key!r}, which {job.name} does not restore", "context")
        log.warning("%s no longer uses the context %r; skipping its snapshot", job.name, key)
    return snapshots


def readable(envelope: str) -> str:
    """Return the snapshots alone as JSON, for people and other programs."""
    entries = _decode(envelope)
    entries.pop(REQUIRED, None)
    return msgspec.json.encode(entries).decode()


async def restore(snapshots: Snapshots, scope: ScopeState) -> None:
    for context, snapshot in snapshots:
        restoring = (await context.extractor.provide(scope)).restore(snapshot)
        if restoring is not None and isawaitable(restoring):
            await restoring


def restore_sync(snapshots: Snapshots, scope: ScopeState) -> None:
    for context, snapshot in snapshots:
        context.extractor.provide_sync(scope).restore(snapshot)


def _check_required(job: JobBinding, entries: Mapping[str, object], reason: str) -> None:
    for context in job.context:
        if context.required and context.key not in entries:
            raise MissingContextError(
                f"{job.name} requires the context {context.key!r}, but {reason}"
            )
