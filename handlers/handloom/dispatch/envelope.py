"""The context envelope: a JSON object of snapshots by key, stored beside the payload."""

import logging
from collections.abc import Iterable, Mapping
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


async def capture(job: JobBinding, scope: ScopeState) -> str | None:
    """Return the envelope of a job enqueued in this scope, or `None` if it would be empty."""
    return _seal(job, [await context.extractor.provide(scope) for context in job.context])


def capture_sync(job: JobBinding, scope: ScopeState) -> str | None:
    return _seal(job, [context.extractor.provide_sync(scope) for context in job.context])


def _seal(job: JobBinding, extractors: Iterable[Any]) -> str | None:
    slices: dict[str, object] = {}
    for context, extractor in zip(job.context, extractors, strict=True):
        if (snapshot := extractor.capture()) is not None:
            text = context.snapshot.dumps(snapshot, f"context.{context.key}")
            slices[context.key] = msgspec.Raw(text)
    _check_required(job, slices, "nothing was captured for it in this scope")
    if required := [context.key for context in job.context if context.required]:
        slices[REQUIRED] = required
    return msgspec.json.encode(slices).decode() if slices else None


def read(job: JobBinding, envelope: str | bytes | None) -> Snapshots:
    """Decode a stored envelope whole, so that a bad snapshot is found before any is restored."""
    try:
        slices = _decode(envelope) if envelope else {}
        required = _decode_keys(slices.pop(REQUIRED)) if REQUIRED in slices else []
    except msgspec.DecodeError as error:
        raise PayloadError(f"is not an envelope: {error}", "context") from None
    _check_required(job, slices, "it was stored without it")
    snapshots = [
        (context, context.snapshot.loads(bytes(slices.pop(context.key)), f"context.{context.key}"))
        for context in job.context
        if context.key in slices
    ]
    for key in slices:
        if key in required:
            raise PayloadError(f"requires {key!r}, which {job.name} does not restore", "context")
        log.warning("%s no longer uses the context %r; skipping its snapshot", job.name, key)
    return snapshots


def readable(envelope: str) -> str:
    """Return the snapshots alone as JSON, for people and other programs."""
    slices = _decode(envelope)
    slices.pop(REQUIRED, None)
    return msgspec.json.encode(slices).decode()


async def restore(snapshots: Snapshots, scope: ScopeState) -> None:
    for context, snapshot in snapshots:
        restoring = (await context.extractor.provide(scope)).restore(snapshot)
        if restoring is not None and isawaitable(restoring):
            await restoring


def restore_sync(snapshots: Snapshots, scope: ScopeState) -> None:
    for context, snapshot in snapshots:
        context.extractor.provide_sync(scope).restore(snapshot)


def _check_required(job: JobBinding, slices: Mapping[str, object], reason: str) -> None:
    for context in job.context:
        if context.required and context.key not in slices:
            raise MissingContextError(
                f"{job.name} requires the context {context.key!r}, but {reason}"
            )
