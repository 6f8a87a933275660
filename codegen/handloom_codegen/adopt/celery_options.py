"""The options of a Celery task, as those of `@job`. The defaults here are Celery's."""

import re
from collections.abc import Sequence
from fractions import Fraction

import libcst as cst

from handloom_codegen.adopt.options import attempts, check_known
from handloom_codegen.adopt.settings import Settings
from handloom_codegen.adopt.syntax import UNKNOWN, code, entries, keywords, literal, quoted
from handloom_codegen.adopt.tasks import Task

_CONVERTED = """
    name base bind queue expires rate_limit time_limit soft_time_limit max_retries autoretry_for
    dont_autoretry_for retry_kwargs default_retry_delay retry_backoff retry_backoff_max retry_jitter
""".split()  # noqa: SIM905
_OF_THE_TRANSPORT = """
    acks_late reject_on_worker_lost ignore_result store_errors_even_if_ignored track_started throws
    serializer compression typing shared lazy trail send_events
""".split()  # noqa: SIM905
"""These say how Celery carries, stores or logs a task, and not what the task does."""

_STOCK_BASES = ("celery.Task", "celery.app.task.Task", "celery.contrib.django.task.DjangoTask")


def convert_options(task: Task, settings: Settings, retries: Sequence[cst.Call]) -> None:
    """`retries` are the task's calls of `self.retry`."""
    given, options = task.options, task.job_options
    _check_base(task, settings)
    check_known(task, task.file, given, (*_CONVERTED, *_OF_THE_TRANSPORT))
    if queue := given.get("queue") or settings.queue_of(task.message_name):
        options["queue"] = code(queue)
    _convert_retries(task, retries)
    if timeout := _timeout(task, settings):
        options["timeout"] = timeout
        if task.choices.on_celery:
            text = "on Celery, timeout= cannot stop a sync job; set the workers' task_time_limit"
            task.note(task.file, task.decorator, text)
    if task.option("expires", None) is not None:
        options["expires"] = code(given["expires"])
    if task.option("rate_limit", None):
        options["rate"] = _rate(task, given["rate_limit"])


def retry_delay(task: Task) -> str:
    return code(task.options.get("default_retry_delay", cst.Integer("180")))


def _check_base(task: Task, settings: Settings) -> None:
    own = task.options.get("base")
    for base in [task.codebase.name_of(task.file, own) or code(own)] if own else settings.bases():
        if base not in _STOCK_BASES and not task.choices.assumes(base):
            name = base.rpartition(".")[2]
            reason = f"it has the base class {name}; --assume-base {name} drops it"
            raise task.obstacle(own or task.decorator, reason)


def _convert_retries(task: Task, calls: Sequence[cst.Call]) -> None:
    given, options = task.options, task.job_options
    is_automatic = bool(task.option("autoretry_for", ()))
    if not (is_automatic or calls):
        options["max_attempts"] = "1"
        return
    extra = entries(given["retry_kwargs"]) if is_automatic and "retry_kwargs" in given else {}
    if extra is None:
        raise task.obstacle(given["retry_kwargs"], "retry_kwargs= is not written out")
    check_known(task, task.file, extra, ("max_retries", "countdown"))

    # In a call of `retry`, None stands for the task's own limit, and not for no limit.
    usual = given.get("max_retries", cst.Integer("3"))
    ways = [*map(keywords, calls), *([extra] if is_automatic else [])]
    written = (each.get("max_retries") for each in ways)
    limits = [each if each and literal(each) is not None else usual for each in written]
    if len({attempts(task, each) for each in limits}) > 1:
        raise task.obstacle(task.decorator, "its retries have different values of max_retries")
    options["max_attempts"] = attempts(task, limits[0])
    options["retry_on"] = code(given["autoretry_for"]) if is_automatic else "()"
    if is_automatic:
        if "dont_autoretry_for" in given:
            options["no_retry_on"] = code(given["dont_autoretry_for"])
        options["backoff"] = _backoff(task, extra.get("countdown"))


def _backoff(task: Task, countdown: cst.BaseExpression | None) -> str:
    given, backoff = task.options, task.ours("Backoff")
    factor, jitter = task.option("retry_backoff", False), task.option("retry_jitter", True)
    if not factor:
        return f"{backoff}.fixed({code(countdown) if countdown else retry_delay(task)})"
    if not isinstance(factor, int | float) or jitter is UNKNOWN:
        raise task.obstacle(task.decorator, "retry_backoff= or retry_jitter= is computed")
    is_as_written = type(factor) is int and factor >= 1
    base = code(given["retry_backoff"]) if is_as_written else int(max(1, factor))
    cap = code(given.get("retry_backoff_max", cst.Integer("600")))
    return f"{backoff}.exponential({base}, cap={cap}, jitter={int(bool(jitter))})"


def _timeout(task: Task, settings: Settings) -> str | None:
    """The first of the two limits that the task would reach."""
    limits: list[tuple[object, str]] = []
    for name in ("soft_time_limit", "time_limit"):
        if value := task.option(name, None):
            limits.append((value, code(task.options[name])))
        elif not task.choices.on_celery:  # Celery's workers go on applying their own settings.
            value = settings.get(f"task_{name}", None)
            limits += [(value, str(value))] if value and value is not UNKNOWN else []
    known = [(value, text) for value, text in limits if isinstance(value, int | float)]
    if limits and len(known) == len(limits):
        return min(known)[1]
    return limits[0][1] if limits else None


def _rate(task: Task, node: cst.BaseExpression) -> str:
    if task.choices.on_celery:
        reason = "the Celery engine refuses rate=; convert it for a store, without --engine celery"
        raise task.obstacle(node, reason)
    written = re.fullmatch(r"(\d*\.?\d+)(?:/([smh]))?", str(task.option("rate_limit", None)))
    if not written:
        raise task.obstacle(node, "rate_limit= is not a literal rate")
    count, unit = Fraction(written[1]), written[2] or "s"
    text = "rate= counts all workers together, not each alone, and the Celery engine refuses it"
    task.note(task.file, node, text)
    return quoted(f"{count}{unit}" if count.denominator > 1 else f"{count}/{unit}")
