"""What `@step` asks of a handler, and `Inbox[T]` of its type."""

from handloom.declarations.decorators import StepOptions
from handloom_codegen.diagnostics import Code
from handloom_codegen.model import types as t
from handloom_codegen.program import Component, Handler, Step, message_of
from handloom_codegen.rules.markers import Marker
from handloom_codegen.rules.policy import check_options
from handloom_codegen.rules.review import Review, within

_TAKEN = ("sleep", "sleep_sync")


def step_of(review: Review, handler: Handler, marker: Marker) -> Step:
    check_options(review, marker, sorted(StepOptions.__optional_keys__), ("name", "tags"))
    name = handler.ref.qualname
    if handler.job:
        message = f"{name} is both a job and a step; have the job call a step of its own"
        review.report(Code.STEP, marker.site, message)
    if handler.attribute in _TAKEN:
        message = f"{name} would hide steps.{handler.attribute}(); give it another with name="
        review.report(Code.NAME, marker.site, message)
    return Step(review.texts(marker.call.keyword("aliases"), marker.site, "aliases="))


def check_inboxes(review: Review, component: Component) -> None:
    """A message follows the rules of a payload."""
    for each in component.dependencies:
        message = None if each.is_sent else message_of(each.type)
        if message is not None and message != t.ANY:
            review.check_storable(message, within(component.ref, each.site), "message")
