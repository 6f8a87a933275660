"""The whole program, and the rules that need all of it."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from handloom_codegen.diagnostics import Code, Diagnostic
from handloom_codegen.model.classes import find_base, find_method
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.model.types import Instance
from handloom_codegen.program import Component, Handler, Program, Service
from handloom_codegen.rules.behaviors import pattern_of
from handloom_codegen.rules.constructors import constructor_of
from handloom_codegen.rules.declarations import declarations_of
from handloom_codegen.rules.events import check_subscribers
from handloom_codegen.rules.hooks import hooks_of
from handloom_codegen.rules.review import Review
from handloom_codegen.rules.signatures import accepts
from handloom_codegen.rules.steps import check_inboxes


def build_program(
    catalog: Catalog,
    candidates: Iterable[Ref],
    *,
    behaviors: Sequence[Ref] = (),
    middleware: Sequence[Ref] = (),
    listeners: Sequence[Ref] = (),
) -> tuple[Program, list[Diagnostic]]:
    """Check the decorated definitions among `candidates`, and the app-wide lists."""
    refs = sorted(set(candidates))
    first = Review(catalog)
    review = Review(catalog, hooks_of(first, refs), first.diagnostics)
    patterns = [pattern for ref in behaviors if (pattern := pattern_of(review, ref, Site(ref)))]
    declared = [each for ref in refs for each in declarations_of(review, ref, patterns)]
    handlers = _distinct(review, [each for each in declared if isinstance(each, Handler)])
    program = Program(
        catalog=catalog,
        handlers=tuple(sorted(handlers, key=lambda handler: handler.name)),
        services=tuple(each for each in declared if isinstance(each, Service)),
        middleware=tuple(_middleware(review, ref) for ref in dict.fromkeys(middleware)),
        listeners=tuple(_listener(review, ref) for ref in dict.fromkeys(listeners)),
        shapes=review.shapes,
    )
    behaviors_used = [each for handler in program.handlers for each in handler.behaviors]
    for component in (*program.services, *behaviors_used):
        check_inboxes(review, component)
    check_subscribers(review, program.subscribers)
    return program, list(dict.fromkeys(review.diagnostics))


def _distinct(review: Review, handlers: Sequence[Handler]) -> Iterator[Handler]:
    """Report each handler whose name, alias or attribute is taken, and yield the rest."""
    owners: dict[str, Handler] = {}
    for handler in handlers:
        names = (handler.name, *handler.aliases)
        # Python compares identifiers in this normal form.
        attribute = unicodedata.normalize("NFKC", handler.attribute)
        claims = [*(f"the name {name!r}" for name in names), f"the attribute .{attribute}"]
        taken = [claim for claim in claims if owners.setdefault(claim, handler) is not handler]
        if not taken:
            yield handler
            continue
        review.report(
            Code.DUPLICATE,
            handler.site,
            f"{handler.ref.fullname} and {owners[taken[0]].ref.fullname} both have {taken[0]}; "
            "give one of them another with name=",
        )


def _middleware(review: Review, ref: Ref) -> Component:
    invoke = find_method(review.catalog, Instance(ref), "invoke")
    if not (ref.is_known_library or (invoke and invoke.is_async and accepts(invoke, 2))):
        review.report(
            Code.DECLARATION,
            Site(ref),
            f"{ref.qualname} is listed as middleware; "
            "give it `async def invoke(self, execution, next)`",
        )
    return Component(ref, constructor_of(review, Instance(ref), Site(ref)))


def _listener(review: Review, ref: Ref) -> Component:
    catalog, instance = review.catalog, Instance(ref)
    inherits = ref.is_known_library or find_base(catalog, instance, "handloom.JobListener")
    for name, parameters in (("before", ["execution"]), ("after", ["execution", "outcome"])):
        method = find_method(catalog, instance, name)
        if not (accepts(method, len(parameters)) if method else inherits):
            review.report(
                Code.DECLARATION,
                Site(ref),
                f"{ref.qualname} is listed as a listener; derive it from JobListener, "
                f"whose method is `{name}(self, {', '.join(parameters)})`",
            )
    return Component(ref, constructor_of(review, instance, Site(ref)))
