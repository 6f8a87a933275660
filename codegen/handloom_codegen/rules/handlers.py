"""Handlers and jobs, assembled from their parts."""

from collections.abc import Sequence

from handloom.declarations.names import default_name
from handloom_codegen.diagnostics import Code
from handloom_codegen.model.facts import ClassFacts
from handloom_codegen.model.program import (
    DataField,
    Dependency,
    Handler,
    HandlerKind,
    attribute_name,
)
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.model.types import ANY, NONE, Instance, key_of, walk
from handloom_codegen.rules.behaviors import Candidate, Pattern, pattern_of, select
from handloom_codegen.rules.constructors import constructor_of, is_data
from handloom_codegen.rules.context import context_of
from handloom_codegen.rules.markers import Marker, inherited_markers, listed_classes
from handloom_codegen.rules.policy import has_cron, job_of
from handloom_codegen.rules.review import Review, within
from handloom_codegen.rules.signatures import Signature, signature_of
from handloom_codegen.shapes.hazards import FETCH_SECRET, is_credential


def handler_of(
    review: Review, facts: ClassFacts, own: Sequence[Marker], app_behaviors: Sequence[Pattern]
) -> Handler | None:
    """Check a class marked `@handler` or `@job`. Without a sound `handle` there is no handler."""
    ref = facts.ref
    naming = [marker for marker in own if marker.kind in ("handler", "job")]
    job_marker = next((marker for marker in naming if marker.kind == "job"), None)
    markers = [*inherited_markers(review.catalog, ref), *own]

    name = _name(review, ref, naming)
    tags = {tag for m in naming for tag in review.texts(m.call.keyword("tags"), m.site, "tags=")}
    job = job_of(review, job_marker) if job_marker else None
    signature = signature_of(review, facts)
    parameters = constructor_of(review, Instance(ref), Site(ref), takes_data=job is not None)
    data_fields = tuple(_data_field(review, ref, each) for each in parameters if is_data(each))
    context = context_of(
        review,
        ref,
        [marker for marker in markers if marker.kind == "uses_context"],
        signature.kind if signature and job else None,
    )
    wrapping = [marker for marker in markers if marker.kind == "uses_behaviors"]
    replaces = [review.flag(m.call.keyword("replace"), m.site, "replace=") for m in wrapping]
    declared = [
        Candidate(pattern, marker.site, must_match=not marker.is_shared)
        for marker in wrapping
        for behavior in listed_classes(review, marker)
        if (pattern := pattern_of(review, behavior, marker.site))
    ]
    if signature is None:
        return None

    shared = [Candidate(pattern, Site(ref), must_match=False) for pattern in app_behaviors]
    candidates = declared if any(replaces) else shared + declared
    behaviors = select(review, ref, signature, candidates)
    skipped = {each.pattern.ref for each in candidates} - {each.ref for each in behaviors}
    handler = Handler(
        ref=ref,
        dependencies=tuple(each for each in parameters if not is_data(each)),
        name=name,
        tags=tuple(sorted(tags)),
        kind=signature.kind,
        request=signature.request,
        response=signature.response,
        behaviors=behaviors,
        skipped_behaviors=tuple(sorted(skipped)),
        declared_behaviors=tuple(dict.fromkeys(each.pattern.ref for each in declared)),
        replaces_behaviors=any(replaces),
        context=context,
        data_fields=data_fields,
        job=job,
    )
    if job_marker:
        _check_storable(review, ref, signature)
        if has_cron(review, job_marker):
            _check_cron(review, handler, job_marker.site)
    return handler


def _name(review: Review, ref: Ref, markers: Sequence[Marker]) -> str:
    given = {
        name: marker.site
        for marker in markers
        if (value := marker.call.keyword("name"))
        and (name := review.text(value, marker.site, "name=")) is not None
    }
    (name, site), *others = given.items() or [(default_name(ref.name), Site(ref))]
    attribute = attribute_name(name)
    if not attribute.isidentifier() or attribute.startswith("_"):
        review.report(
            Code.NAME,
            site,
            f"{name!r} cannot name a handler, as it must also serve as an attribute; "
            'start with a letter and go on with letters, digits, "-", "_" and "."',
        )
    for other, site in others:
        review.report(
            Code.NAME, site, f"{ref.qualname} is named both {name!r} and {other!r}; keep one"
        )
    return name


def _data_field(review: Review, job: Ref, parameter: Dependency) -> DataField:
    assert isinstance(parameter.type, Instance)
    type_ = parameter.type.args[0] if parameter.type.args else ANY
    site = within(job, parameter.site)
    path = f"data.{parameter.name}"
    review.check_storable(type_, site, path)
    holds_text = any(key_of(part) in ("builtins.str", "builtins.bytes") for part in walk(type_))
    if holds_text and is_credential(parameter.name):
        review.report(
            Code.CREDENTIAL, site, f"{path} is named like a credential, and {FETCH_SECRET}"
        )
    return DataField(parameter.name, type_, parameter.has_default, parameter.position, site)


def _check_storable(review: Review, job: Ref, signature: Signature) -> None:
    if signature.request:
        review.check_storable(signature.request, signature.request_site, "payload")
    if signature.kind is HandlerKind.STREAM:
        review.report(
            Code.HANDLE,
            signature.site,
            f"{job.qualname}.handle() is a stream, and nobody would read a job's; "
            "use @handler, or return one result",
        )
    elif signature.response != NONE:
        review.check_storable(signature.response, signature.site, "result")


def _check_cron(review: Review, job: Handler, site: Site) -> None:
    name = job.ref.qualname
    if required := [use.extractor.ref.qualname for use in job.context if use.required]:
        review.report(
            Code.CRON_CONTEXT,
            site,
            f"{name} requires {', '.join(required)}, but cron= fires with no context; "
            "use add_trigger(), which captures it",
        )
    if job.request:
        review.report(
            Code.CRON_INPUT,
            site,
            f"{name} takes {job.request}, but cron= fires with no input; take no request, "
            f"or supply it with configure(input=...) and add `# type: ignore[{Code.CRON_INPUT}]`",
        )
