"""Handlers and jobs, assembled from their parts."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from handloom.declarations.names import attribute_name, default_name
from handloom_codegen.diagnostics import Code
from handloom_codegen.model.facts import ClassFacts, FunctionFacts
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.model.types import ANY, NONE, Instance, Type, walk
from handloom_codegen.program import DataField, Dependency, Handler, HandlerKind
from handloom_codegen.rules.behaviors import Pattern, wrapping_of
from handloom_codegen.rules.constructors import constructor_of, is_data
from handloom_codegen.rules.context import context_of
from handloom_codegen.rules.events import events_of
from handloom_codegen.rules.functions import parameters_of
from handloom_codegen.rules.markers import HANDLING, Marker, inherited_markers
from handloom_codegen.rules.policy import has_cron, job_of
from handloom_codegen.rules.review import Review, within
from handloom_codegen.rules.signatures import Signature, signature_of
from handloom_codegen.rules.steps import check_inboxes, step_of
from handloom_codegen.shapes.hazards import LIKE_A_CREDENTIAL, may_be_credential


def handler_of(
    review: Review,
    facts: ClassFacts | FunctionFacts,
    own: Sequence[Marker],
    app_behaviors: Sequence[Pattern],
) -> Handler | None:
    """Check what is marked `@handler`, `@job` or `@step`. It needs a sound signature."""
    ref = facts.ref
    naming = [marker for marker in own if marker.kind in HANDLING]
    markers: dict[str, list[Marker]] = {}
    for marker in (*inherited_markers(review.catalog, facts), *own):
        markers.setdefault(marker.kind, []).append(marker)
    job_marker = next((marker for marker in naming if marker.kind == "job"), None)

    name = _name(review, ref, naming)
    tags: set[str] = set()
    for marker in naming:
        tags.update(review.texts(marker.call.keyword("tags"), marker.site, "tags="))
    job = job_of(review, job_marker) if job_marker else None
    signature = signature_of(review, facts)
    function = facts if isinstance(facts, FunctionFacts) else None
    parameters: Sequence[Dependency] = (
        parameters_of(review, function, is_job=job is not None)
        if function
        else constructor_of(review, Instance(ref), Site(ref), takes_data=job is not None)
    )
    dependencies, data_fields = [], []
    for parameter in parameters:
        if is_data(parameter):
            data_fields.append(_data_field(review, ref, parameter))
        else:
            dependencies.append(parameter)
    job_kind = signature.kind if signature and job else None
    context = context_of(review, ref, markers.get("uses_context", ()), job_kind)
    wrapping = wrapping_of(review, ref, signature, markers.get("uses_behaviors", ()), app_behaviors)
    if signature is None:
        return None

    handler = Handler(
        ref=ref,
        dependencies=tuple(dependencies),
        name=name,
        tags=tuple(sorted(tags)),
        kind=signature.kind,
        request=signature.request,
        response=signature.response,
        behaviors=wrapping.selected,
        skipped_behaviors=wrapping.skipped,
        declared_behaviors=wrapping.declared,
        replaces_behaviors=wrapping.replaces,
        context=context,
        data_fields=tuple(data_fields),
        job=job,
        is_function=function is not None,
        doc=function.doc if function else None,
    )
    for marker in naming:
        if review.flag(marker.call.keyword("subscribe"), marker.site, "subscribe="):
            handler = replace(handler, events=events_of(review, handler, marker.site))
    if step_marker := next((marker for marker in naming if marker.kind == "step"), None):
        handler = replace(handler, step=step_of(review, handler, step_marker))
        _check_storable(review, handler, signature)
    check_inboxes(review, handler)
    if job_marker:
        _check_storable(review, handler, signature)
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
    shapes = review.shapes
    if may_be_credential(parameter.name, shapes.of(type_)) and not shapes.problems(type_):
        review.report(Code.CREDENTIAL, site, f"{path} {LIKE_A_CREDENTIAL}")
    written = (x for x in walk(parameter.annotation) if isinstance(x, Instance) and x.args)
    annotation = next((x.args[0] for x in written if x.ref.key == "handloom.Data"), type_)
    return DataField(
        parameter.name,
        type_,
        parameter.has_default,
        parameter.position,
        annotation,
        parameter.varies,
    )


def _check_storable(review: Review, job: Handler, signature: Signature) -> None:
    if signature.request and job.is_function:
        _check_sent(review, job, signature.request)
    elif signature.request:
        review.check_storable(signature.request, signature.request_site, "payload")
    if signature.kind is HandlerKind.STREAM:
        review.report(
            Code.HANDLE,
            signature.site,
            f"{job.title}() is a stream, and nobody would read a {job.role}'s; "
            "use @handler, or return one result",
        )
    elif signature.response != NONE:
        review.check_storable(signature.response, signature.site, "result")


def _check_sent(review: Review, job: Handler, payload: Type) -> None:
    """Place each problem at its parameter, unless that has been refused already."""
    sites = {each.name: each.site for each in job.sent}
    for problem in review.shapes.problems(payload, "payload"):
        field = re.match(r"payload\.(\w+)", problem.message)
        if site := sites.get(field[1]) if field else job.site:
            review.report(problem.code, site, problem.message)


def _check_cron(review: Review, job: Handler, site: Site) -> None:
    name = job.ref.qualname
    if required := [use.extractor.ref.qualname for use in job.context if use.required]:
        review.report(
            Code.CRON_CONTEXT,
            site,
            f"{name} requires {', '.join(required)}, but cron= fires with no context; "
            "use add_trigger(), which captures it",
        )
    if job.needs_input:
        taken = ", ".join(each.name for each in job.sent if not each.has_default) or job.request
        advice = "give each a default" if job.is_function else "take no request"
        review.report(
            Code.CRON_INPUT,
            site,
            f"{name} takes {taken}, but cron= fires with no input; {advice}, "
            f"or supply it with configure(input=...) and add `# type: ignore[{Code.CRON_INPUT}]`",
        )
