"""What the options of both libraries have in common."""

from collections.abc import Collection, Mapping

import libcst as cst

from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.syntax import code, last_name, literal, operand
from handloom_codegen.adopt.tasks import Obstacle, Task

_MOST_ATTEMPTS = 2**31 - 1


def check_known(
    task: Task, file: File, given: Mapping[str, cst.BaseExpression], known: Collection[str]
) -> None:
    for name, node in given.items():
        if name not in (*known, *task.choices.dropped_options):
            reason = f"{name}= has no counterpart; --drop-option {name} leaves it out"
            raise Obstacle(file, node, reason)


def attempts(task: Task, retries: cst.BaseExpression) -> str:
    """The code of `max_attempts`, which unlike `max_retries` counts the first try."""
    if task.codebase.value(task.file, retries) is None:
        return str(_MOST_ATTEMPTS)
    count = literal(retries)
    return str(count + 1) if isinstance(count, int) else f"{operand(retries)} + 1"


def seconds(milliseconds: cst.BaseExpression, factor: int = 1) -> str:
    value = literal(milliseconds)
    if isinstance(value, int | float):
        return str(value * factor / 1000).removesuffix(".0")
    return f"{operand(milliseconds)} / {1000 // factor}"


def delay_in_seconds(delay: cst.BaseExpression) -> str:
    """Dramatiq's delay, which may also be a `timedelta`, or None for no delay."""
    if last_name(delay) == "timedelta" or literal(delay) is None:
        return code(delay)
    is_variable = isinstance(delay, cst.Name | cst.Attribute | cst.Subscript | cst.IfExp)
    return f"{operand(delay)} and {seconds(delay)}" if is_variable else seconds(delay)
