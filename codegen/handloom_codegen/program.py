"""The declarations of an application, checked and ready to be wired and emitted."""

from enum import Enum
from typing import Literal

from msgspec import Struct

from handloom.declarations.names import attribute_name
from handloom_codegen.model.classes import find_base
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.model.types import ANY, Instance, Type, members_of
from handloom_codegen.model.values import Constant
from handloom_codegen.shapes import Shapes

INJECTABLE_OUTPUT = ("App", "Scope", "Steps")
"""The classes of the generated package that can be injected, besides invokers and schedulers."""

RUN_TIME_QUEUE = "(set at run time)"
"""Stands for the name of a queue that only running the code would show."""


class Dependency(Struct, frozen=True, gc=False):
    """A parameter of a constructor, a factory or a handler's function."""

    name: str
    """The keyword to pass: `mailer` for attrs' `_mailer`."""
    type: Type
    """Free of `Annotated`. `Any` if it has a default and no annotation."""
    has_default: bool
    keyword_only: bool
    position: int
    """Its index among all the parameters."""
    site: Site
    positional_only: bool = False
    is_sent: bool = False
    """Whether it is a function's parameter that the caller gives, as a field of the payload."""
    literal: Constant | None = None
    """Its default, if that is written as a literal."""
    annotation: Type = ANY
    """Its type as it is written."""
    varies: bool = False
    """Whether the live annotation may be another, as under the `else` of `TYPE_CHECKING`."""


class Component(Struct, frozen=True, gc=False):
    """Something that generated code builds by calling `ref` with its dependencies."""

    ref: Ref
    dependencies: tuple[Dependency, ...]

    @property
    def site(self) -> Site:
        return Site(self.ref)


class Service(Component, frozen=True, gc=False):
    type: Type
    """What is built: the class, or what the factory returns or yields."""
    provides: tuple[Type, ...]
    """What it is asked for by: the `provides=` types, or else `type` alone."""
    lifetime: Literal["scoped", "singleton"]
    is_factory: bool
    is_async: bool
    has_cleanup: bool
    """Whether the factory is a generator."""


class Extractor(Component, frozen=True, gc=False):
    key: str
    snapshot: Type
    restore_is_async: bool


class ContextUse(Struct, frozen=True, gc=False):
    extractor: Extractor
    required: bool


class HandlerKind(Enum):
    """How a handler is called. The value is the method that a behavior needs to wrap it."""

    ASYNC = "handle"
    SYNC = "handle_sync"
    STREAM = "handle_stream"


class Behavior(Component, frozen=True, gc=False):
    """A behavior as it applies to one handler."""

    type: Instance
    """The class, with its type parameters solved for that handler."""


class DataField(Struct, frozen=True, gc=False):
    """A `Data[T]` parameter of a job's constructor. Its name is also its key in the data."""

    name: str
    type: Type
    has_default: bool
    position: int
    annotation: Type
    """The `T`, with what `Annotated` adds to it."""
    varies: bool


class Job(Struct, frozen=True, gc=False):
    """What is persisted about a job. The runtime reads policy from the decorator."""

    aliases: tuple[str, ...]
    queue: str
    max_attempts: int | None
    priority: int | None
    """Like `max_attempts`, None if only run time knows it."""
    flow: tuple[tuple[str, object], ...] = ()
    """The options of flow control that it sets, each with None if only run time knows it."""
    queue_from: str = ""
    """The expression that gives the queue's name, if that is `RUN_TIME_QUEUE`."""


class Step(Struct, frozen=True, gc=False):
    """What is persisted about a step."""

    aliases: tuple[str, ...]


class Handler(Component, frozen=True, gc=False):
    name: str
    tags: tuple[str, ...]
    kind: HandlerKind
    request: Type | None
    """None if it takes no request. `handle` always accepts it by position."""
    response: Type
    """What `handle` returns, or what a stream yields."""
    behaviors: tuple[Behavior, ...]
    """Those that match, app-wide ones included, outermost first."""
    skipped_behaviors: tuple[Ref, ...]
    """Those that would wrap it if their types matched."""
    declared_behaviors: tuple[Ref, ...]
    """Those that its own and its bases' decorators name, whether they match or not."""
    replaces_behaviors: bool
    context: tuple[ContextUse, ...]
    """Each extractor once, in the order written."""
    data_fields: tuple[DataField, ...]
    """These are not among `dependencies`."""
    job: Job | None
    is_function: bool = False
    """If so, it is called rather than built, and `request` is the record of what is `sent`."""
    doc: str | None = None
    events: tuple[Instance, ...] = ()
    """The classes that it subscribes to."""
    step: Step | None = None

    @property
    def is_stored(self) -> bool:
        """Whether its request and its result are."""
        return bool(self.job or self.step)

    @property
    def role(self) -> str:
        return "job" if self.job else "step" if self.step else "handler"

    @property
    def aliases(self) -> tuple[str, ...]:
        stored = self.job or self.step
        return stored.aliases if stored else ()

    @property
    def sent(self) -> tuple[Dependency, ...]:
        return tuple(each for each in self.dependencies if each.is_sent)

    @property
    def needs_input(self) -> bool:
        """A function whose parameters all have defaults can do without."""
        has_defaults = self.is_function and all(each.has_default for each in self.sent)
        return self.request is not None and not has_defaults

    @property
    def is_awaited(self) -> bool:
        """Whether a publisher has to await it, as a subscriber."""
        return self.job is None and self.kind is HandlerKind.ASYNC

    @property
    def title(self) -> str:
        """What is called, for a message."""
        return self.ref.qualname if self.is_function else f"{self.ref.qualname}.handle"

    @property
    def attribute(self) -> str:
        """Its name on `.handlers` and `.jobs`."""
        return attribute_name(self.name)


class Program(Struct, frozen=True):
    """Handlers are sorted by name and services by reference; app-wide lists keep their order."""

    catalog: Catalog
    handlers: tuple[Handler, ...]
    services: tuple[Service, ...]
    middleware: tuple[Component, ...]
    listeners: tuple[Component, ...]
    shapes: Shapes
    """How each type that a job stores is written, as the rules have already worked out."""
    django_tasks: tuple[str, ...] = ()
    """The dotted paths of the functions that have Django's `@task`, sorted."""

    @property
    def jobs(self) -> tuple[Handler, ...]:
        return tuple(handler for handler in self.handlers if handler.job)

    @property
    def steps(self) -> tuple[Handler, ...]:
        return tuple(handler for handler in self.handlers if handler.step)

    @property
    def subscribers(self) -> tuple[Handler, ...]:
        return tuple(handler for handler in self.handlers if handler.events)

    def subscribers_of(self, event: Instance) -> list[Handler]:
        """Those that take this class or a base of it."""
        return [
            handler
            for handler in self.subscribers
            if any(inherits(self.catalog, event, base) for base in handler.events)
        ]


def inherits(catalog: Catalog, event: Instance, base: Instance) -> bool:
    return event == base or find_base(catalog, event, base.ref.key) is not None


def message_of(dependency: Type) -> Type | None:
    """The `T` of an `Inbox[T]`, be that optional or not."""
    for each in members_of(dependency):
        if isinstance(each, Instance) and each.ref.key == "handloom.Inbox":
            return each.args[0] if each.args else ANY
    return None


def pascal_case(name: str) -> str:
    """Turn a function's name into the start of a class's."""
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))


def lacks_injected(name: str, type_: Type) -> str:
    """The fault of a function's parameter, which both the rules and the wiring can find."""
    return (
        f"takes the service {type_} as part of its payload; write `{name}: Injected[{type_}]` "
        "to have it supplied"
    )
