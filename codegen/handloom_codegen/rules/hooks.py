"""The cattrs hooks that teach Handloom an application's own types."""

from collections.abc import Iterable

from handloom_codegen.diagnostics import Code
from handloom_codegen.model.facts import FunctionFacts
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.model.types import Type, plain
from handloom_codegen.rules.markers import STRUCTURE, UNSTRUCTURE, markers_of
from handloom_codegen.rules.review import Review
from handloom_codegen.shapes.model import TypeHook


def hooks_of(review: Review, refs: Iterable[Ref]) -> dict[Type, TypeHook]:
    """Pair up the hook functions among `refs` by the type that they convert."""
    found: dict[str, dict[Type, FunctionFacts]] = {STRUCTURE: {}, UNSTRUCTURE: {}}
    for facts in map(review.catalog.lookup, refs):
        if isinstance(facts, FunctionFacts):
            for marker in markers_of(review.catalog, facts):
                if marker.kind in found:
                    _add(review, found[marker.kind], facts, marker.kind)

    for kind, other in ((STRUCTURE, UNSTRUCTURE), (UNSTRUCTURE, STRUCTURE)):
        for type_, function in found[kind].items():
            if type_ not in found[other]:
                review.report(
                    Code.HOOK,
                    Site(function.ref),
                    f"{type_} has a hook in only one direction; add a function for it "
                    f"decorated with @converter.{other}",
                )
    return {
        type_: TypeHook(type_, writer.returns, writer.ref, found[STRUCTURE][type_].ref)
        for type_, writer in found[UNSTRUCTURE].items()
        if type_ in found[STRUCTURE] and writer.returns
    }


def _add(
    review: Review, known: dict[Type, FunctionFacts], function: FunctionFacts, kind: str
) -> None:
    name, site = function.ref.qualname, Site(function.ref)
    required = [parameter for parameter in function.parameters if not parameter.has_default]
    if kind == STRUCTURE:
        shape = "(data: Stored, _: type) -> Custom"
        custom = function.returns if len(required) <= 2 <= len(function.parameters) else None
    else:
        shape = "(value: Custom) -> Stored"
        custom = required[0].type if len(required) == 1 and function.returns else None
    if custom is None or function.is_async:
        review.report(Code.HOOK, site, f"cannot read the hook {name}; write it `def {name}{shape}`")
    elif review.check_resolved(custom, site, f"the hook {name}"):
        first = known.setdefault(plain(custom), function)
        if first is not function:
            review.report(
                Code.HOOK, site, f"{first.ref.fullname} already converts {custom}; keep one hook"
            )
