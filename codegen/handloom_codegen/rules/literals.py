"""Check literal options by handing them to the code that will read them at run time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import handloom
from handloom._util.durations import to_seconds
from handloom.declarations.policy import Backoff, JobPolicy, Queue
from handloom.errors import HandloomError
from handloom_codegen.diagnostics import Code

UNKNOWN = object()
"""Stands for an argument that is not a literal."""


class Fault(NamedTuple):
    code: Code
    message: str


Check = Callable[[object], Fault | None]


def _check(code: Code, read: Callable[[Any], object]) -> Check:
    def check(value: object) -> Fault | None:
        try:
            if value is not UNKNOWN and value is not None:
                read(value)
        except (HandloomError, TypeError, ValueError) as error:
            return Fault(code, str(error.args[0]))
        return None

    return check


duration = _check(Code.DURATION, to_seconds)
# Through the package, which imports schedules only when asked. Any schedule checks its zone.
_zone = _check(Code.TIMEZONE, lambda tz: handloom.Cron("* * * * *", tz=tz))
_cron = _check(Code.CRON, lambda expr: handloom.Cron(expr))
_quartz = _check(Code.CRON, lambda expr: handloom.Cron.quartz(expr))

_CODES = {"timeout": Code.DURATION, "expires": Code.DURATION, "queue": Code.NAME}

_PARAMETERS: dict[str, dict[str, Check]] = {
    "handloom.Cron": {"expr": _cron, "tz": _zone},
    "handloom.Cron.quartz": {"expr": _quartz, "tz": _zone},
    "handloom.Every": {"interval": duration, "tz": _zone},
    "handloom.Backoff.fixed": {"delay": duration},
    "handloom.Backoff.exponential": {
        "base": duration,
        "cap": duration,
        "jitter": _check(Code.POLICY, lambda jitter: Backoff.exponential(jitter=jitter)),
    },
    "handloom.Queue": {
        "name": _check(Code.NAME, Queue),
        "concurrency": _check(Code.POLICY, lambda limit: Queue("any", concurrency=limit)),
    },
}


def check_of(callee: str, parameter: str) -> Check | None:
    """The check for a parameter of something of Handloom's, named by its `Ref.key`."""
    return _zone if parameter == "tz" else _PARAMETERS.get(callee, {}).get(parameter)


def call_faults(
    callee: str | None, args: Sequence[object], keywords: Mapping[str, object]
) -> Iterator[Fault]:
    """Check a call to one of Handloom's value classes, named by its `Ref.key`."""
    checks = _PARAMETERS.get(callee or "", {})
    given = {**dict(zip(checks, args, strict=False)), **keywords}
    for name, check in checks.items():
        if fault := check(given.get(name)):
            yield fault


@lru_cache(typed=True)
def option_fault(name: str, value: object) -> Fault | None:
    """Check one option of `@job`."""
    if check := {"cron": _cron, "tz": _zone}.get(name):
        return check(value)
    code = _CODES.get(name, Code.POLICY)
    return _check(code, lambda literal: JobPolicy(**{name: literal}))(value)
