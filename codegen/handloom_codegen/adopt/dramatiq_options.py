"""The options of a Dramatiq actor, as those of `@job`. The defaults here are Dramatiq's."""

import libcst as cst

from handloom_codegen.adopt.options import attempts, check_known, seconds
from handloom_codegen.adopt.schedules import convert_periodic
from handloom_codegen.adopt.settings import Settings
from handloom_codegen.adopt.syntax import UNKNOWN, code, literal, operand
from handloom_codegen.adopt.tasks import Task

_DEFAULTS = {
    "max_retries": 20,
    "min_backoff": 15_000,
    "max_backoff": 604_800_000,
    "time_limit": 600_000,
    "max_age": None,
}
_KNOWN = (*_DEFAULTS, "actor_name", "queue_name", "priority", "throws", "store_results", "broker")


def convert_options(task: Task, settings: Settings) -> None:
    given, options = task.options, task.job_options

    def setting(name: str) -> cst.BaseExpression:
        if name in given:
            return given[name]
        value = settings.get(name, _DEFAULTS[name])
        text = settings.code_for(task, name) if value is UNKNOWN else repr(value)
        if not text:
            reason = f"the broker's {name} is computed; give the actor its own"
            raise task.obstacle(task.decorator, reason)
        return cst.parse_expression(text)

    if settings.get("retry_when", None):
        raise task.obstacle(task.decorator, "the broker's retry_when= has no counterpart")
    if "queue_name" in given:
        options["queue"] = code(given["queue_name"])
    if priority := task.option("priority", 0):  # Dramatiq runs the lowest number first.
        is_literal = isinstance(priority, int) and literal(given["priority"]) is not UNKNOWN
        negated = f"-{operand(given['priority'])}"
        options["priority"] = (
            str(-priority) if isinstance(priority, int) and is_literal else negated
        )
    options["max_attempts"] = attempts(task, setting("max_retries"))
    if options["max_attempts"] != "1":
        if "throws" in given:
            options["no_retry_on"] = code(given["throws"])
        # Dramatiq waits between once and twice its minimum, and our jitter only shortens a wait.
        base, cap = seconds(setting("min_backoff"), factor=2), seconds(setting("max_backoff"))
        options["backoff"] = f"{task.ours('Backoff')}.exponential({base}, cap={cap}, jitter=0.5)"
    if not _is_endless(limit := setting("time_limit")):
        options["timeout"] = seconds(limit)
    if literal(age := setting("max_age")):
        options["expires"] = seconds(age)
    check_known(task, task.file, given, (*_KNOWN, *convert_periodic(task)))


def _is_endless(limit: cst.BaseExpression) -> bool:
    return code(limit).replace("'", '"') in ("None", 'float("inf")', "math.inf", "inf")
