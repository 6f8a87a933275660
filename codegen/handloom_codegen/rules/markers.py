"""Find Handloom's decorators on a definition, behind whatever names an application gave them."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from handloom._util.suggestions import did_you_mean
from handloom_codegen.diagnostics import Code
from handloom_codegen.model.classes import applied, evaluate, lineage, spread
from handloom_codegen.model.facts import Catalog, ClassFacts, FunctionFacts
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.model.types import Instance
from handloom_codegen.model.values import Call, Name, Opaque, Starred, Value, callee_key
from handloom_codegen.rules.review import Review

UNREADABLE = "unreadable"
"""The kind of a marker that only running code could explain."""

STRUCTURE, UNSTRUCTURE = "register_structure_hook", "register_unstructure_hook"
HANDLING = ("handler", "job", "step")
DECLARING = (*HANDLING, "service")
_KINDS = {f"handloom.{kind}": kind for kind in (*DECLARING, "uses_behaviors", "uses_context")} | {
    f"handloom.converter.{kind}": kind for kind in (STRUCTURE, UNSTRUCTURE)
}


class Marker(Struct, frozen=True, gc=False):
    """One use of one of Handloom's decorators."""

    kind: str
    call: Call
    """With no arguments if the decorator is used bare."""
    site: Site
    is_shared: bool
    """Whether it came through an application's own marker or a base class."""


def is_marker(catalog: Catalog, decorator: Value) -> bool:
    return bool(_expand(catalog, decorator))


def markers_of(catalog: Catalog, facts: ClassFacts | FunctionFacts) -> list[Marker]:
    """The definition's own markers, from the top down."""
    return [
        Marker(kind, call, Site(facts.ref, index), callee_key(decorator) not in _KINDS)
        for index, decorator in enumerate(facts.decorators)
        for kind, call in _expand(catalog, decorator)
    ]


def inherited_markers(catalog: Catalog, heir: ClassFacts | FunctionFacts) -> list[Marker]:
    """The markers on a class's bases, furthest first."""
    if isinstance(heir, FunctionFacts) or not heir.bases:
        return []
    _, *bases = lineage(catalog, Instance(heir.ref))
    return [
        Marker(marker.kind, marker.call, Site(heir.ref), is_shared=True)
        for facts, _ in reversed(bases)
        for marker in markers_of(catalog, facts)
    ]


def listed_classes(review: Review, marker: Marker) -> Iterator[Ref]:
    """What `uses_context` or `uses_behaviors` names."""
    for argument in spread(review.catalog, marker.call.args):
        value = evaluate(review.catalog, argument)
        if isinstance(value, Name):
            yield value.ref
        else:
            review.report(
                Code.STATIC,
                marker.site,
                f"each argument of @{marker.kind} must be the name of a class; "
                "pass the class itself, which Handloom builds",
            )


def check_known_options(review: Review, marker: Marker, known: Collection[str], code: Code) -> None:
    for name, _ in marker.call.keywords:
        if name not in known and name != "**":
            advice = did_you_mean(name, known) or "; remove it"
            review.report(code, marker.site, f"@{marker.kind} has no option {name}{advice}")


def _expand(catalog: Catalog, decorator: Value) -> list[tuple[str, Call]]:
    found = []
    for value in applied(catalog, decorator):
        key = callee_key(value)
        if key in _KINDS:
            found.append((_KINDS[key], value if type(value) is Call else Call(value)))
        elif not key and isinstance(value, Opaque | Starred) and _is_composed(catalog, decorator):
            found.append((UNREADABLE, Call(value)))
    return found


def _is_composed(catalog: Catalog, decorator: Value) -> bool:
    return callee_key(evaluate(catalog, decorator)) == "handloom.compose"
