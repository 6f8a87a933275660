"""What `subscribe=True` asks of a handler, and of the subscribers together."""

from collections.abc import Sequence

from handloom_codegen.diagnostics import Code
from handloom_codegen.model import types as t
from handloom_codegen.model.classes import class_facts, find_base, is_protocol
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.refs import Site
from handloom_codegen.program import Handler, HandlerKind, inherits
from handloom_codegen.rules.review import Review


def events_of(review: Review, handler: Handler, site: Site) -> tuple[t.Instance, ...]:
    """The classes that a subscriber takes: one, or the members of a union."""
    sent = handler.sent
    taken = (sent[0].type if len(sent) == 1 else None) if handler.is_function else handler.request
    members = t.members_of(t.plain(taken)) if taken else ()
    events = tuple(each for each in members if isinstance(each, t.Instance))
    if taken is None:
        fault = "must take the event, and nothing else but what is injected"
    elif handler.kind is HandlerKind.STREAM:
        fault = "is a stream, which nobody would read; return nothing"
    elif len(events) < len(members) or not all(_is_class(review.catalog, x) for x in events):
        fault = (
            f"takes {taken}, which a value cannot be told to be at run time; "
            "take a class of your own that is not generic, or a union of such classes"
        )
    else:
        return events
    review.report(Code.EVENT, site, f"{handler.title}() subscribes, but {fault}")
    return ()


def check_subscribers(review: Review, handlers: Sequence[Handler]) -> None:
    """A job stores exactly the class that it names, so it cannot be sent a subclass."""
    published = dict.fromkeys(event for each in handlers for event in each.events)
    for job in (each for each in handlers if each.job and each.events):
        for event in published:
            bases = [base for base in job.events if inherits(review.catalog, event, base)]
            if bases and event not in job.events:
                review.report(
                    Code.EVENT,
                    job.site,
                    f"{job.title}() subscribes to {bases[0]}, and so to {event}, which it could "
                    f"not store whole; take a union that names {event}",
                )


def _is_class(catalog: Catalog, event: t.Instance) -> bool:
    facts = class_facts(catalog, event.ref)
    return not (
        facts is None
        or event.ref.module == "builtins"
        or facts.type_parameters
        or is_protocol(catalog, event.ref)
        or find_base(catalog, event, "typing.TypedDict")
    )
