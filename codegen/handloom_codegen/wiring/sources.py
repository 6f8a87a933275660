"""Where a constructor's or factory's argument comes from."""

from enum import Enum
from typing import Literal, TypeAlias

from msgspec import Struct

from handloom_codegen.model.types import Instance, Type
from handloom_codegen.program import Dependency, Handler, Service


class Provided(Struct, frozen=True):
    """A service, as the type that it was asked for by."""

    key: Type
    service: Service


class Caller(Struct, frozen=True):
    """The generated invoker or scheduler of a handler."""

    role: Literal["Invoker", "Scheduler"]
    handler: Handler


class Publishing(Struct, frozen=True):
    """A `Publisher` of these classes."""

    events: tuple[Instance, ...]


class Receiving(Struct, frozen=True):
    """An `Inbox` of this type."""

    message: Type
    name: str
    """What its messages are stored under: the earliest name of its first class.

    So the class may move or be renamed, and a union may grow at its end.
    """


class Ambient(Enum):
    """What the runtime has at hand."""

    APP = "App"
    SCOPE = "Scope"
    STEPS = "Steps"
    HANDLER_INFO = "HandlerInfo"
    DETAILS = "JobDetails"
    EXECUTION = "Execution"
    DETAILS_OR_NONE = "JobDetails | None"
    EXECUTION_OR_NONE = "Execution | None"


class Sent(Struct, frozen=True):
    """A field of the payload, for a function's parameter of that name."""

    name: str


class Missing(Struct, frozen=True):
    """Nothing supplies the parameter, or more than one thing could."""

    advice: str
    ambiguous: bool = False


Source: TypeAlias = Provided | Caller | Publishing | Receiving | Ambient | Sent | Missing
Argument: TypeAlias = tuple[Dependency, Source]


def needs_a_journal(source: Source) -> bool:
    return source is Ambient.STEPS or isinstance(source, Receiving)
