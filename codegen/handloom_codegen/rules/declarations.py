"""Check one decorated definition: the step that the generator and the plugin share."""

from collections.abc import Sequence

from handloom_codegen.diagnostics import Code
from handloom_codegen.model.facts import ClassFacts, FunctionFacts
from handloom_codegen.model.refs import Ref
from handloom_codegen.program import Handler, Service
from handloom_codegen.rules.behaviors import Pattern
from handloom_codegen.rules.handlers import handler_of
from handloom_codegen.rules.markers import (
    DECLARING,
    HANDLING,
    UNREADABLE,
    Marker,
    check_known_options,
    markers_of,
)
from handloom_codegen.rules.review import Review
from handloom_codegen.rules.services import service_of

_OPTIONS = {
    "handler": ("name", "tags", "subscribe"),
    "service": ("lifetime", "provides"),
    "uses_behaviors": ("replace",),
    "uses_context": ("required",),
}
"""Those of `@job` and `@step` are checked with their values."""


def declarations_of(
    review: Review, ref: Ref, app_behaviors: Sequence[Pattern]
) -> list[Handler | Service]:
    facts = review.catalog.lookup(ref)
    if not isinstance(facts, ClassFacts | FunctionFacts):
        return []
    markers = markers_of(review.catalog, facts)
    first: dict[str, Marker] = {}
    for marker in markers:
        _check_marker(review, facts, marker, is_repeated=marker.kind in first)
        first.setdefault(marker.kind, marker)

    found: list[Handler | Service | None] = []
    if first.keys() & HANDLING:
        found.append(handler_of(review, facts, markers, app_behaviors))
    elif isinstance(facts, FunctionFacts):
        # A class may hand these on to its subclasses, but a function cannot.
        for marker in (each for each in markers if each.kind.startswith("uses_")):
            message = f"@{marker.kind} does nothing on {ref.qualname}; add @job or @handler"
            review.report(Code.DECLARATION, marker.site, message)
    if "service" in first:
        found.append(service_of(review, facts, first["service"]))
    return [*filter(None, found)]


def _check_marker(
    review: Review, facts: ClassFacts | FunctionFacts, marker: Marker, *, is_repeated: bool
) -> None:
    name, kind, site = facts.ref.qualname, marker.kind, marker.site
    if kind == UNREADABLE:
        review.report(
            Code.STATIC,
            site,
            f"a marker on {name} cannot be read without running code; "
            "bind compose(...) of plain decorators to a module-level name",
        )
    elif kind in DECLARING and marker.call.args:
        review.report(
            Code.DECLARATION, site, f"@{kind} takes its options by keyword; name each one"
        )
    elif kind in ("job", "step", "service") and is_repeated:
        review.report(
            Code.DECLARATION,
            site,
            f"{name} has @{kind} twice, and the options of one would be lost; merge them",
        )
    elif marker.call.keyword("**"):
        review.report(
            Code.STATIC,
            site,
            f"`**` hides the options of @{kind}; spell them out, "
            f"or share them with functools.partial({kind}, ...)",
        )
    if kind in _OPTIONS:
        check_known_options(review, marker, _OPTIONS[kind], Code.DECLARATION)
