"""The constraints on what a job stores outside any record, as in `handle(request: PositiveInt)`."""

from typing import Any, get_args

from handloom.declarations.context import ContextExtractor, Snapshot
from handloom.serialization.constraints.annotations import value_check
from handloom.serialization.serializer import Serializer
from handloom.serialization.wire import Transform
from handloom.staleness.annotations import annotated_members
from handloom.staleness.signatures import annotations_of, as_written, dependency_annotation


def request_check(handler: Any) -> Transform | None:
    """A function's payload is a record, which has checks of its own."""
    home, handle = _written(handler, "handle")
    names = [name for name in annotations_of(handle) if name != "return"] if home else []
    return value_check(handler, home, handle, annotations_of(handle)[names[-1]]) if names else None


def result_check(handler: Any) -> Transform | None:
    home, handle = _written(handler, "handle")
    return value_check(handler, home, handle, annotations_of(handle).get("return"))


def data_check(handler: Any, name: str) -> Transform | None:
    return value_check(handler, *_dependency(handler, name))


def constrained_inbox(serializer: Serializer[Any], *parameters: tuple[Any, str]) -> Serializer[Any]:
    """Add the constraints of the `T` of each of these parameters, which take an `Inbox[T]`."""
    for component, name in parameters:
        home, owner, annotation = _dependency(component, name)
        for inbox, _ in annotated_members(annotation, owner, imports=True):
            for message in get_args(inbox):
                serializer = serializer.constrained(value_check(component, home, owner, message))
    return serializer


def snapshot_check(extractor: Any) -> Transform | None:
    return value_check(extractor, ContextExtractor, ContextExtractor, Snapshot)


def _dependency(component: Any, name: str) -> tuple[type | None, object, object]:
    """The class whose type variables a parameter uses, where it is annotated, and as what."""
    home, function = _written(component, "__init__")
    owner, annotation = dependency_annotation(component, function, name)
    return owner if isinstance(owner, type) else home, owner, annotation


def _written(handler: Any, method: str) -> tuple[type | None, Any]:
    """The class that defines a handler's method, and that method; or the handler's function."""
    if not isinstance(handler, type):
        return None, as_written(handler)
    home = next((each for each in handler.__mro__ if method in vars(each)), None)
    return home, as_written(getattr(handler, method)) if home else None
