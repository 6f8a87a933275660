"""The extractors that a handler uses."""

from collections.abc import Sequence
from functools import partial

from handloom_codegen.diagnostics import Code
from handloom_codegen.model.classes import find_base, find_method, lineage
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.model.types import ANY, Instance
from handloom_codegen.model.values import Value
from handloom_codegen.program import ContextUse, Extractor, HandlerKind
from handloom_codegen.rules.constructors import constructor_of
from handloom_codegen.rules.markers import Marker, listed_classes
from handloom_codegen.rules.review import Review
from handloom_codegen.rules.signatures import accepts

_CARRIES_A_VARIABLE = "handloom.ContextVarExtractor"


def context_of(
    review: Review, handler: Ref, markers: Sequence[Marker], job_kind: HandlerKind | None
) -> tuple[ContextUse, ...]:
    """Each extractor once, required if any marker says so. `job_kind` is None for a non-job."""
    sites: dict[Ref, Site] = {}
    required: set[Ref] = set()
    for marker in markers:
        is_required = review.flag(marker.call.keyword("required"), marker.site, "required=")
        for ref in listed_classes(review, marker):
            sites.setdefault(ref, marker.site)
            if is_required:
                required.add(ref)

    uses: dict[str, ContextUse] = {}
    for ref, site in sites.items():
        extractor = review.once(("extractor", ref), partial(_extractor, review, ref, site))
        if extractor is None:
            continue
        first = uses.setdefault(extractor.key, ContextUse(extractor, ref in required)).extractor
        if first is not extractor:
            review.report(
                Code.CONTEXT_KEY,
                site,
                f"{first.ref.qualname} and {ref.qualname} both store their snapshot under "
                f"{extractor.key!r} in {handler.qualname}; give one of them another key",
            )
        if extractor.restore_is_async and job_kind is HandlerKind.SYNC:
            review.report(
                Code.EXTRACTOR,
                site,
                f"{ref.qualname}.restore() is async, but {handler.qualname} is a sync job; "
                "make both async, or neither",
            )
    return tuple(uses.values())


def _extractor(review: Review, ref: Ref, site: Site) -> Extractor | None:
    catalog, instance, name = review.catalog, Instance(ref), ref.qualname
    base = find_base(catalog, instance, "handloom.ContextExtractor", _CARRIES_A_VARIABLE)
    if base is None or base.ref == ref:
        review.report(
            Code.EXTRACTOR,
            site,
            f'{name} is not an extractor; derive it from ContextExtractor[Snapshot] with key="..."',
        )
        return None

    carries_variable = find_base(catalog, instance, _CARRIES_A_VARIABLE) is not None
    if carries_variable and not _class_setting(review, instance, "var"):
        review.report(Code.EXTRACTOR, site, f"{name} names no ContextVar; set `var` in the class")
    capture = find_method(catalog, instance, "capture")
    restore = find_method(catalog, instance, "restore")
    if not ((not capture.is_async and accepts(capture, 0)) if capture else carries_variable):
        review.report(Code.EXTRACTOR, site, f"{name} needs a plain `def capture(self)`; define it")
    if not (accepts(restore, 1) if restore else carries_variable):
        review.report(Code.EXTRACTOR, site, f"{name} needs `restore(self, snapshot)`; define it")

    snapshot = base.args[0] if base.args else ANY
    review.check_storable(snapshot, site, f"the snapshot of {name}")
    dependencies = constructor_of(review, instance, site)
    key = _key(review, instance, site)
    if not key:
        return None
    return Extractor(ref, dependencies, key, snapshot, bool(restore and restore.is_async))


def _key(review: Review, extractor: Instance, site: Site) -> str | None:
    name = extractor.ref.qualname
    value = _class_setting(review, extractor, "key")
    key = review.text(value, site, f"the key of {name}") if value else ""
    if key == "":
        review.report(
            Code.CONTEXT_KEY,
            site,
            f'{name} has no key to store its snapshots under; add key="..." after its base class',
        )
    return key


def _class_setting(review: Review, instance: Instance, name: str) -> Value | None:
    """A class keyword or class attribute, from the nearest class that gives either."""
    for facts, _ in lineage(review.catalog, instance):
        assigned = {attribute.name: attribute.value for attribute in facts.attributes}
        if value := dict(facts.keywords).get(name) or assigned.get(name):
            return value
    return None
