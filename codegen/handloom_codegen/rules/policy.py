"""The options of `@job`."""

from collections.abc import Collection, Iterator

import attrs

from handloom.declarations.policy import FLOW_OPTIONS, JobPolicy
from handloom_codegen.diagnostics import Code
from handloom_codegen.model.classes import evaluate
from handloom_codegen.model.spelling import spell
from handloom_codegen.model.values import Call, Constant, Value, callee_key
from handloom_codegen.program import RUN_TIME_QUEUE, Job
from handloom_codegen.rules.literals import UNKNOWN, call_faults, option_fault
from handloom_codegen.rules.markers import Marker, check_known_options
from handloom_codegen.rules.review import Review

_OPTIONS = tuple(field.name for field in attrs.fields(JobPolicy) if field.init)
_DEFAULT_QUEUE = JobPolicy().queue.name


def job_of(review: Review, marker: Marker) -> Job:
    """Check the options that are literal, and read those that are persisted."""
    check_options(review, marker, _OPTIONS, ("name", "tags", "subscribe"))
    aliases = review.texts(marker.call.keyword("aliases"), marker.site, "aliases=")
    attempts, priority = (_number(review, marker, name) for name in ("max_attempts", "priority"))
    queue, queue_from = _queue(review, marker)
    job = Job(aliases, queue, attempts, priority, tuple(_flow(review, marker)), queue_from)
    for name in job.aliases:
        if not name.strip() or not name.isprintable():
            review.report(Code.NAME, marker.site, f"{name!r} cannot name a job; use visible text")
    return job


def check_options(
    review: Review, marker: Marker, of_policy: Collection[str], others: Collection[str]
) -> None:
    for name, value in marker.call.keywords:
        if name in of_policy:
            _check_option(review, marker, name, evaluate(review.catalog, value))
    check_known_options(review, marker, (*of_policy, *others), Code.POLICY)


def has_cron(review: Review, marker: Marker) -> bool:
    cron = marker.call.keyword("cron")
    return cron is not None and evaluate(review.catalog, cron) != Constant(None)


def _check_option(review: Review, marker: Marker, name: str, value: Value) -> None:
    def literal(argument: Value) -> object:
        known = evaluate(review.catalog, argument)
        return known.value if isinstance(known, Constant) else UNKNOWN

    faults = [option_fault(name, literal(value))]
    if isinstance(value, Call):
        keywords = {key: literal(argument) for key, argument in value.keywords}
        faults += call_faults(callee_key(value), [*map(literal, value.args)], keywords)
    for code, message in filter(None, faults):
        review.report(code, marker.site, f"in {name}=, {message[:1].lower()}{message[1:]}")


def _number(review: Review, marker: Marker, option: str) -> int | None:
    written = marker.call.keyword(option)
    value = evaluate(review.catalog, written) if written else Constant(getattr(JobPolicy(), option))
    return value.value if isinstance(value, Constant) and type(value.value) is int else None


def _flow(review: Review, marker: Marker) -> Iterator[tuple[str, object]]:
    for option in FLOW_OPTIONS:
        if written := marker.call.keyword(option):
            value = evaluate(review.catalog, written)
            if not isinstance(value, Constant):
                yield option, None
            elif value.value:
                yield option, value.value


def _queue(review: Review, marker: Marker) -> tuple[str, str]:
    """The queue's name and, if only running the code would show that, where it comes from."""
    queue = marker.call.keyword("queue")
    if queue is None:
        return _DEFAULT_QUEUE, ""
    known = evaluate(review.catalog, queue)
    if isinstance(known, Call) and callee_key(known) == "handloom.Queue":
        queue = known.args[0] if known.args else known.keyword("name") or known
    name = evaluate(review.catalog, queue)
    if not isinstance(name, Constant):
        return RUN_TIME_QUEUE, spell(review.catalog, queue, lambda ref: ref.fullname)
    return (name.value if isinstance(name.value, str) else _DEFAULT_QUEUE), ""
