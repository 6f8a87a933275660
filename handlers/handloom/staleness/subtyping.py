"""Whether one live type is surely acceptable where another is declared.

The generator decides that from the source. A yes from here must be a yes from there too, or no
regenerating would cure the error. So members are those that the source shows, and not those that a
metaclass or a decorator has added, and whatever cannot be read gives a no.
"""

import sys
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterator, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias, TypeVar

from typing_extensions import NoDefault, is_protocol

from handloom.staleness.annotations import (
    DEEPEST,
    UNDEFINED,
    UNKNOWN,
    annotated_members,
    bases_of,
    package_of,
    split_generic,
)
from handloom.staleness.source import members_written

_FIXED_TUPLE = object()
NOT_PROTOCOL_MEMBERS = {"__init__", "__slots__", "__class_getitem__", "__init_subclass__"}


class Form(NamedTuple):
    """A type that is not a union, with no text left in it to evaluate."""

    origin: Any
    arguments: tuple["Type", ...] = ()


Type: TypeAlias = frozenset[Form]
"""The members of a union, or else one form."""

ANY: Type = frozenset([Form(Any)])


class Reader(NamedTuple):
    """Reads the annotations that are written in one class or function."""

    owner: object
    arguments: Mapping[object, Type] = {}
    """What its type parameters stand for."""
    imports: bool = True

    def read(self, annotation: object, depth: int = 0) -> Type:
        members = annotated_members(annotation, self.owner, imports=self.imports)
        return frozenset().union(*(self._member(member, depth) for member, _ in members))

    def _member(self, member: Any, depth: int) -> Type:
        if member in (UNKNOWN, UNDEFINED) or not isinstance(member, Hashable) or depth == DEEPEST:
            return _one(object())  # It equals no other.
        if isinstance(member, TypeVar):
            return self.arguments.get(member, _one(member))
        origin, written = split_generic(member)
        if origin is Literal:
            return _one(member)
        if origin is Callable:
            written = written[-1:]
        elif origin is Coroutine:
            origin, written = Awaitable, written[-1:]
        elif origin is tuple and written:
            origin, written = (tuple, written[:1]) if ... in written else (_FIXED_TUPLE, written)
        defaults = (getattr(x, "__default__", NoDefault) for x in _parameters(origin))
        written += tuple(Any if x is NoDefault else x for x in defaults)[len(written) :]
        arguments = [self.read(each, depth + 1) for each in written]
        return arguments[0] if origin is ClassVar and arguments else _one(origin, *arguments)


def fits(actual: Type, declared: Type, assumed: tuple[tuple[Form, Form], ...] = ()) -> bool:
    """`assumed` has the pairs that are being compared further up, so that recursive types end."""
    return all(any(_fits(one, other, assumed) for other in declared) for one in actual)


def _fits(actual: Form, declared: Form, assumed: tuple[tuple[Form, Form], ...]) -> bool:
    cls, wanted = actual.origin, declared.origin
    if cls is Any or wanted in (Any, object) or (actual, declared) in assumed:
        return True
    if len(assumed) == DEEPEST:
        return False
    assumed += ((actual, declared),)
    if cls is _FIXED_TUPLE and wanted is _FIXED_TUPLE:
        pairs = zip(actual.arguments, declared.arguments, strict=False)
        same_length = len(actual.arguments) == len(declared.arguments)
        return same_length and all(fits(*pair, assumed) for pair in pairs)
    for base in ancestors(actual):
        is_subclass = base.origin == wanted or is_standard_subclass(base.origin, wanted)
        pairs = zip(base.arguments, declared.arguments, strict=False)
        if is_subclass and all(fits(*pair, assumed) for pair in pairs):
            return True
    if wanted is Callable or cls is type(None) or not isinstance(wanted, type):
        return False
    if wanted.__module__ == "collections.abc" and "__subclasshook__" in vars(wanted):
        return all(_member(actual, name) for name in vars(wanted)["__abstractmethods__"])
    return is_protocol(wanted) and all(
        (own := _member(actual, name)) and fits(own, _member(declared, name) or ANY, assumed)
        for base in wanted.__mro__
        if is_protocol(base)
        for name in members_written(base).keys() - NOT_PROTOCOL_MEMBERS
    )


def ancestors(form: Form) -> Iterator[Form]:
    """Yield a type and each that it derives from, with their type arguments."""
    yield form
    cls, reader = form.origin, _reader(form)
    if cls is _FIXED_TUPLE:
        yield Form(tuple, (frozenset().union(*form.arguments),))
        return
    origin, values = split_generic(cls)
    written: tuple[object, ...] = ()
    if origin is Literal:
        written = (type(values[0]),)
    elif isinstance(cls, type):
        written = bases_of(cls)
        origins = [split_generic(each)[0] for each in written]
        written += tuple(x for x in cls.__bases__ if x not in (*origins, *written, object))
    elif hasattr(cls, "__supertype__"):  # It is a NewType.
        written = (cls.__supertype__,)
    for base in written:
        for each in reader.read(base):
            yield from ancestors(each)


def _member(form: Form, name: str) -> Type | None:
    """Return the type of an attribute, a property or a method. `Any` if it has no annotation."""
    found = None
    order = getattr(form.origin, "__mro__", ())
    classes = [each for each in ancestors(form) if isinstance(each.origin, type)]
    for base in sorted(classes, key=lambda x: order.index(x.origin) if x.origin in order else 0):
        if _is_standard(base.origin) and not is_protocol(base.origin):
            found = ANY if hasattr(base.origin, name) else found
            continue
        members = members_written(base.origin)
        if (member := members.get(name)) and (member.annotation or member.kind != "attribute"):
            is_open = member.annotation in (None, "Self", "typing.Self")
            result = ANY if is_open else _reader(base).read(member.annotation)
            if member.kind == "attribute":
                return result
            return _one(Callable, _one(Awaitable, result) if member.kind == "async" else result)
        if member or "__getattr__" in members:
            found = ANY
    return found


def _one(origin: object, *arguments: Type) -> Type:
    return frozenset([Form(origin, arguments)])


def _reader(form: Form) -> Reader:
    return Reader(form.origin, dict(zip(_parameters(form.origin), form.arguments, strict=False)))


def _parameters(origin: object) -> tuple[object, ...]:
    parameters = getattr(origin, "__parameters__", ())
    return parameters if isinstance(parameters, tuple) else ()


def _is_standard(cls: object) -> bool:
    return isinstance(cls, type) and package_of(cls) in sys.stdlib_module_names


def is_standard_subclass(cls: Any, base: Any) -> bool:
    """The standard library registers its classes with abstract ones, which are not their bases."""
    if not (_is_standard(cls) and _is_standard(base)) or base.__module__ == "typing":
        return False
    return issubclass(cls, base) or (cls, base) == (int, float)
