"""Classes and factories marked `@service`."""

from typing import Literal

from handloom_codegen.diagnostics import Code
from handloom_codegen.model.classes import assigned_value, decorator_keys, evaluate, spread
from handloom_codegen.model.facts import ClassFacts, FunctionFacts
from handloom_codegen.model.refs import Site
from handloom_codegen.model.subtyping import is_subtype
from handloom_codegen.model.types import ANY, NONE, Instance, NewType, Type, plain
from handloom_codegen.model.values import Call, Constant, Items, Name, Value, callee_key
from handloom_codegen.program import Service
from handloom_codegen.rules.constructors import constructor_of, from_parameters, injectable
from handloom_codegen.rules.markers import Marker
from handloom_codegen.rules.review import Review
from handloom_codegen.rules.signatures import ASYNC_ITERATORS, yielded_type

_ITERATORS = tuple(f"collections.abc.{name}" for name in ("Iterator", "Generator", "Iterable"))
_CONTEXT_MANAGERS = {"contextlib.contextmanager", "contextlib.asynccontextmanager"}


def service_of(review: Review, facts: ClassFacts | FunctionFacts, marker: Marker) -> Service | None:
    ref, site = facts.ref, Site(facts.ref)
    lifetime = _lifetime(review, marker)
    factory = facts if isinstance(facts, FunctionFacts) else None
    if factory:
        built = _product(review, factory)
        dependencies = injectable(review, ref, from_parameters(factory), site)
    else:
        built = Instance(ref)
        dependencies = constructor_of(review, Instance(ref), site)
    if built is None:
        return None
    return Service(
        ref=ref,
        dependencies=dependencies,
        type=built,
        provides=_provides(review, marker, built),
        lifetime=lifetime,
        is_factory=factory is not None,
        is_async=bool(factory and factory.is_async),
        has_cleanup=bool(factory and factory.is_generator),
    )


def _lifetime(review: Review, marker: Marker) -> Literal["scoped", "singleton"]:
    value = marker.call.keyword("lifetime")
    lifetime = value and review.text(value, marker.site, "lifetime=")
    if lifetime not in (None, "scoped", "singleton"):
        review.report(
            Code.SERVICE,
            marker.site,
            f'{lifetime!r} is not a lifetime; use "scoped" or "singleton"',
        )
    return "singleton" if lifetime == "singleton" else "scoped"


def _product(review: Review, factory: FunctionFacts) -> Type | None:
    name, site = factory.ref.qualname, Site(factory.ref)
    product = factory.returns and plain(factory.returns)
    wanted = "-> TheService"
    if factory.is_generator:
        iterators = ASYNC_ITERATORS if factory.is_async else _ITERATORS
        product = product and yielded_type(product, iterators)
        wanted = f"-> {iterators[0].rpartition('.')[2]}[TheService]"
    if _CONTEXT_MANAGERS & decorator_keys(review.catalog, factory):
        fault = "is made a context manager; remove that decorator, as @service takes the generator"
    elif product is None or product in (NONE, ANY):
        fault = f"does not say what it provides; annotate it `{wanted}`"
    else:
        return product if review.check_resolved(product, site, f"the factory {name}") else None
    review.report(Code.SERVICE, site, f"the factory {name} {fault}")
    return None


def _provides(review: Review, marker: Marker, built: Type) -> tuple[Type, ...]:
    given = evaluate(review.catalog, marker.call.keyword("provides") or Constant(None))
    if given == Constant(None):
        return (built,)
    written = marker.call.keyword("provides") or given
    provided = []
    for value in spread(review.catalog, given.items) if isinstance(given, Items) else (written,):
        type_ = _named_type(review, value)
        if type_ is None:
            review.report_unreadable(marker.site, "provides=", "the name of a class")
            continue
        provided.append(type_)
        required = type_.base if isinstance(type_, NewType) else type_
        if not is_subtype(review.catalog, built, required):
            review.report(
                Code.SERVICE,
                marker.site,
                f"{built} cannot provide {type_}; derive from it or, for a protocol, "
                "define all of its members",
            )
    return tuple(provided)


def _named_type(review: Review, value: Value) -> Type | None:
    """Read a value as a class, a subscripted class, or a `NewType` of one."""
    if value == Constant(None):
        return NONE
    if not isinstance(value, Name):
        return None
    if assigned := assigned_value(review.catalog, value.ref):
        if isinstance(assigned, Call) and callee_key(assigned) == "typing.NewType":
            base = _named_type(review, assigned.args[-1]) if assigned.args else None
            return base and NewType(value.ref, base)
        is_circular = evaluate(review.catalog, assigned) == value
        return None if is_circular else _named_type(review, assigned)
    args = [_named_type(review, each) for each in value.args]
    return Instance(value.ref, tuple(filter(None, args))) if all(args) else None
