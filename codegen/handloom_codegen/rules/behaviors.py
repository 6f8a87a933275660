"""Select the behaviors that wrap a handler."""

from collections.abc import Sequence

from msgspec import Struct

from handloom_codegen.diagnostics import Code
from handloom_codegen.model import types as t
from handloom_codegen.model.classes import bind, class_facts, find_base, find_method
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.model.subtyping import is_subtype
from handloom_codegen.program import Behavior, HandlerKind
from handloom_codegen.rules.constructors import constructor_of
from handloom_codegen.rules.markers import Marker, listed_classes
from handloom_codegen.rules.review import Review
from handloom_codegen.rules.signatures import Signature, accepts, kind_of

_METHODS = {
    HandlerKind.ASYNC: "async def handle(self, request, next: Next)",
    HandlerKind.SYNC: "def handle_sync(self, request, next: SyncNext)",
    HandlerKind.STREAM: "def handle_stream(self, request, next: StreamNext) -> AsyncIterator",
}
_HANDLERS = {
    HandlerKind.ASYNC: "async handler",
    HandlerKind.SYNC: "sync handler",
    HandlerKind.STREAM: "stream",
}


class Pattern(Struct, frozen=True):
    """The handlers that a behavior class is written for."""

    ref: Ref
    type_parameters: tuple[t.TypeVariable, ...]
    request: t.Type
    response: t.Type


class Wrapping(Struct, frozen=True):
    """A handler's behaviors; see the fields of `Handler`."""

    selected: tuple[Behavior, ...]
    skipped: tuple[Ref, ...]
    declared: tuple[Ref, ...]
    replaces: bool


class _Candidate(Struct, frozen=True):
    pattern: Pattern
    site: Site
    must_match: bool
    """Named on this very handler, where a mismatch can only be a mistake."""


def pattern_of(review: Review, ref: Ref, site: Site) -> Pattern | None:
    facts = class_facts(review.catalog, ref)
    parameters = facts.type_parameters if facts else ()
    base = find_base(review.catalog, t.Instance(ref, parameters), "handloom.Behavior")
    if facts is None or base is None:
        review.report(
            Code.BEHAVIOR,
            site,
            f"{ref.qualname} is not a behavior; derive it from Behavior[Request, Response]",
        )
        return None
    request, response, *_ = (*map(t.plain, base.args), t.ANY, t.ANY)
    bounds = (parameter.bound for parameter in parameters if parameter.bound)
    subject = f"the behavior {ref.qualname}"
    if all(review.check_resolved(each, site, subject) for each in (request, response, *bounds)):
        return Pattern(ref, parameters, request, response)
    return None


def wrapping_of(
    review: Review,
    handler: Ref,
    signature: Signature | None,
    markers: Sequence[Marker],
    app_behaviors: Sequence[Pattern],
) -> Wrapping:
    """Without a signature nothing can be matched, but the markers are still checked."""
    replaces = [review.flag(m.call.keyword("replace"), m.site, "replace=") for m in markers]
    declared = [
        _Candidate(pattern, marker.site, must_match=not marker.is_shared)
        for marker in markers
        for behavior in listed_classes(review, marker)
        if (pattern := pattern_of(review, behavior, marker.site))
    ]
    shared = [_Candidate(pattern, Site(handler), must_match=False) for pattern in app_behaviors]
    candidates = declared if any(replaces) else shared + declared
    selected = _select(review, handler, signature, candidates) if signature else ()
    skipped = {each.pattern.ref for each in candidates} - {each.ref for each in selected}
    named = dict.fromkeys(each.pattern.ref for each in declared)
    return Wrapping(selected, tuple(sorted(skipped)), tuple(named), any(replaces))


def _select(
    review: Review, handler: Ref, signature: Signature, candidates: Sequence[_Candidate]
) -> tuple[Behavior, ...]:
    """The candidates that match, each in the place where it first appears."""
    request, response = t.plain(signature.request or t.NONE), t.plain(signature.response)
    selected: dict[Ref, Behavior] = {}
    for candidate in candidates:
        pattern, solved = candidate.pattern, _Solution(review.catalog, {})
        if pattern.ref in selected:
            continue
        if solved.matches(pattern.request, request) and solved.matches(pattern.response, response):
            defaults = bind(pattern.type_parameters, ())
            instance = t.Instance(pattern.ref, tuple((defaults | solved.arguments).values()))
            selected[pattern.ref] = _attach(
                review, handler, signature.kind, instance, candidate.site
            )
        elif candidate.must_match:
            review.report(
                Code.BEHAVIOR,
                candidate.site,
                f"{pattern.ref.qualname} wraps {_spell(pattern.request)} -> "
                f"{_spell(pattern.response)}, but {handler.qualname} is {request} -> {response}; "
                "remove it here, or widen it with a type variable",
            )
    return tuple(selected.values())


def _attach(
    review: Review, handler: Ref, kind: HandlerKind, behavior: t.Instance, site: Site
) -> Behavior:
    method = find_method(review.catalog, behavior, kind.value)
    if method is None or kind_of(method) is not kind or not accepts(method, 2):
        review.report(
            Code.BEHAVIOR,
            site,
            f"{behavior.ref.qualname} matches the {_HANDLERS[kind]} {handler.qualname} but cannot "
            f"wrap it; give it `{_METHODS[kind]}`, or narrow its types",
        )
    return Behavior(behavior.ref, constructor_of(review, behavior, site), behavior)


def _spell(pattern: t.Type) -> str:
    if isinstance(pattern, t.TypeVariable) and pattern.bound:
        return f"any {pattern.bound}"
    return str(pattern)


class _Solution(Struct, frozen=True):
    """The types that a pattern's variables have matched so far."""

    catalog: Catalog
    arguments: dict[str, t.Type]

    def matches(self, pattern: t.Type, actual: t.Type) -> bool:
        match pattern, actual:
            case t.TypeVariable(name, bound, constraints), _:
                limits = constraints or (bound or t.ANY,)
                meets_bound = any(is_subtype(self.catalog, actual, limit) for limit in limits)
                solved = self.arguments.setdefault(name, actual)
                return meets_bound and set(t.members_of(solved)) == set(t.members_of(actual))
            case t.UnionType(members), _:
                return self._union_matches(members, t.members_of(actual))
            case t.Instance(ref, args), t.Instance(other, given) if ref == other:
                return all(map(self.matches, args, given))
            case t.TupleType(items), t.TupleType(given):
                return len(items) == len(given) and all(map(self.matches, items, given))
        return pattern in (t.ANY, actual)

    def _union_matches(self, patterns: Sequence[t.Type], actual: Sequence[t.Type]) -> bool:
        """In any order; a type variable takes the members that the others leave."""
        rest = list(actual)
        for pattern in sorted(patterns, key=lambda each: isinstance(each, t.TypeVariable)):
            if isinstance(pattern, t.TypeVariable):
                return bool(rest) and self.matches(pattern, t.union(rest))
            member = next((each for each in rest if self.matches(pattern, each)), None)
            if member is None:
                return False
            rest.remove(member)
        return not rest
