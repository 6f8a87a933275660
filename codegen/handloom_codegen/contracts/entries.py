"""The entry of each job, step and type in contracts.json, as plain data."""

from typing import Any

from handloom_codegen.contracts.model import JobContract, StepContract
from handloom_codegen.shapes import model as sh

JOB_DEFAULTS = {"max_attempts": 3, "priority": 0}
"""What a job's entry means by leaving these out. A file of 0.1.0 does not tell."""


def _present(**entries: Any) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value}


def job_entry(job: JobContract) -> dict[str, Any]:
    return _present(
        queue=job.queue,
        queue_from=job.queue_from,
        aliases=job.aliases,
        payload=job.payload and _shape(job.payload),
        result=job.result and _shape(job.result),
        context=_fields(job.context),
        data=_fields(job.data),
        checks={place: dict(bounds) for place, bounds in job.checks.items()},
        flow=dict(job.flow),
        uses_steps=job.uses_steps,
        inboxes=_fields(job.inboxes),
    ) | {key: getattr(job, key) for key in JOB_DEFAULTS if getattr(job, key) != JOB_DEFAULTS[key]}


def read_job(data: Any) -> JobContract:
    return JobContract(
        queue=data["queue"],
        queue_from=data.get("queue_from", ""),
        aliases=tuple(data.get("aliases", ())),
        payload=_read_shape(data["payload"]) if "payload" in data else None,
        result=_read_shape(data["result"]) if "result" in data else None,
        context=_read_fields(data.get("context", {})),
        data=_read_fields(data.get("data", {})),
        max_attempts=data["max_attempts"],
        priority=data["priority"],
        checks=_read_checks(data),
        flow=tuple(data.get("flow", {}).items()),
        uses_steps="uses_steps" in data,
        inboxes=_read_fields(data.get("inboxes", {})),
    )


def step_entry(step: StepContract) -> dict[str, Any]:
    return _present(
        aliases=step.aliases,
        request=step.request and _shape(step.request),
        result=step.result and _shape(step.result),
        checks={place: dict(bounds) for place, bounds in step.checks.items()},
    )


def read_step(data: Any) -> StepContract:
    return StepContract(
        aliases=tuple(data.get("aliases", ())),
        request=_read_shape(data["request"]) if "request" in data else None,
        result=_read_shape(data["result"]) if "result" in data else None,
        checks=_read_checks(data),
    )


def _read_checks(data: Any) -> dict[str, tuple[sh.Limit, ...]]:
    return {place: tuple(x.items()) for place, x in data.get("checks", {}).items()}


def type_entry(definition: sh.Definition) -> dict[str, Any]:
    match definition:
        case sh.Record(fields, retired, is_dict):
            return {"typed_dict" if is_dict else "fields": _fields(fields)} | _present(
                retired=retired
            )
        case sh.Enumeration(members, is_flag):
            return {"flag" if is_flag else "enum": dict(members)}
        case sh.Alias(target):
            return {"alias": _shape(target)}
        case sh.Custom(target):
            return {"hooks": _shape(target)}


def read_type(data: Any) -> sh.Definition:
    match data:
        case {"fields": fields} | {"typed_dict": fields}:
            retired = tuple(data.get("retired", ()))
            return sh.Record(_read_fields(fields), retired, is_dict="typed_dict" in data)
        case {"enum": members} | {"flag": members}:
            return sh.Enumeration(dict(members), is_flag="flag" in data)
        case {"alias": target}:
            return sh.Alias(_read_shape(target))
    return sh.Custom(_read_shape(data["hooks"]))


def _qualified(shape: sh.Shape, **notes: Any) -> Any:
    """A shape alone, or beside what else there is to say about the field or member."""
    return {"type": _shape(shape), **notes} if notes else _shape(shape)


def _has_notes(data: Any) -> bool:
    return isinstance(data, dict) and "type" in data


def _fields(fields: tuple[sh.Field, ...]) -> dict[str, Any]:
    def notes(x: sh.Field) -> dict[str, Any]:
        bounds = {"limits": dict(x.limits), "checks": dict(x.checks)}
        unhashed = not x.in_fingerprint
        return _present(optional=x.optional, was=x.former_names, **bounds, unhashed=unhashed)

    return {x.name: _qualified(x.shape, **notes(x)) for x in fields}


def _read_fields(data: Any) -> tuple[sh.Field, ...]:
    return tuple([_read_field(name, each) for name, each in data.items()])


def _read_field(name: str, data: Any) -> sh.Field:
    if not _has_notes(data):
        return sh.Field(name, _read_shape(data))
    return sh.Field(
        name,
        _read_shape(data["type"]),
        optional="optional" in data,
        former_names=tuple(data.get("was", ())),
        limits=tuple(data.get("limits", {}).items()),
        checks=tuple(data.get("checks", {}).items()),
        in_fingerprint="unhashed" not in data,
    )


def _read_member(tag: str, data: Any) -> sh.Member:
    if not _has_notes(data):
        return sh.Member(tag, _read_shape(data))
    return sh.Member(tag, _read_shape(data["type"]), tuple(data.get("was", ())))


def _shape(shape: sh.Shape) -> Any:
    match shape:
        case sh.Scalar(name) | sh.Named(name):
            return name
        case sh.Literals():
            return {"literal": shape.values}
        case sh.Collection(kind, item):
            return {kind: _shape(item)}
        case sh.FixedTuple(items):
            return {"items": [_shape(item) for item in items]}
        case sh.Dictionary(key, value):
            return {"dict": [_shape(key), _shape(value)]}
        case sh.Union(members):
            tagged = {m.tag: _qualified(m.shape, **_present(was=m.former_tags)) for m in members}
            # Most tags are only the name of a scalar or the last part of a class's.
            if all(isinstance(x, str) and _own_tag(x) == tag for tag, x in tagged.items()):
                return {"union": list(tagged.values())}
            return {"union": tagged}


def _own_tag(name: str) -> str:
    return name.partition("[")[0].rpartition(".")[2]


def _read_shape(data: Any) -> sh.Shape:
    if isinstance(data, str):
        return sh.Scalar(data) if data in sh.SCALARS else sh.Named(data)
    match data:
        case {"literal": values}:
            return sh.Literals.of(values)
        case {"items": items}:
            return sh.FixedTuple(tuple(map(_read_shape, items)))
        case {"dict": [key, value]}:
            return sh.Dictionary(_read_shape(key), _read_shape(value))
        case {"union": list(names)}:
            return sh.Union(tuple(sh.Member(_own_tag(name), _read_shape(name)) for name in names))
        case {"union": dict(tagged)}:
            return sh.Union(tuple([_read_member(tag, each) for tag, each in tagged.items()]))
    ((kind, item),) = data.items()
    if kind not in ("list", "tuple", "set", "frozenset"):
        raise ValueError(f"{kind!r} is not a kind of type")
    return sh.Collection(kind, _read_shape(item))
