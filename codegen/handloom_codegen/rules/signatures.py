"""The shape of a handler's function, or of its `handle` method."""

from msgspec import Struct

from handloom._util.suggestions import did_you_mean
from handloom_codegen.diagnostics import Code
from handloom_codegen.model.classes import decorator_keys, find_method, lineage, unresolved_base
from handloom_codegen.model.facts import ClassFacts, FunctionFacts, ParameterKind
from handloom_codegen.model.payloads import is_sent, payload_of
from handloom_codegen.model.refs import Site
from handloom_codegen.model.types import ANY, Instance, Type, key_of, plain
from handloom_codegen.program import HandlerKind
from handloom_codegen.rules.review import Review, within

ASYNC_ITERATORS = tuple(
    f"collections.abc.{name}" for name in ("AsyncIterator", "AsyncGenerator", "AsyncIterable")
)
_AWAITABLES = ("collections.abc.Awaitable", "collections.abc.Coroutine")
_POSITIONAL = (ParameterKind.POSITIONAL_ONLY, ParameterKind.ORDINARY)
_NOT_ON_INSTANCES = {"builtins.staticmethod", "builtins.classmethod", "builtins.property"}


class Signature(Struct, frozen=True, gc=False):
    kind: HandlerKind
    request: Type | None
    response: Type
    site: Site
    request_site: Site


def signature_of(review: Review, facts: ClassFacts | FunctionFacts) -> Signature | None:
    """Describe a function or a class's `handle`, or report why it cannot be called."""
    name = facts.ref.qualname
    if isinstance(facts, FunctionFacts):
        function, title, fault = facts, name, None
    elif method := find_method(review.catalog, Instance(facts.ref), "handle"):
        function, title, fault = method, f"{name}.handle", _method_fault(review, facts, method)
    else:
        _report_missing(review, facts)
        return None
    site = within(facts.ref, Site(function.ref))
    fault = fault or _result_fault(function)
    if fault or function.returns is None:
        fault = fault or "has no return annotation; add one, even if it is `-> None`"
        review.report(Code.HANDLE, site, f"{title}() {fault}")
        return None

    kind, response = kind_of(function), function.returns
    if kind is HandlerKind.STREAM:
        response = yielded_type(response, ASYNC_ITERATORS) or response
    given = function.parameters[1:]
    if function is facts:
        given = tuple(filter(is_sent, function.parameters))
    request, request_site, resolved = None, site, []
    for parameter in given:
        request = parameter.type or ANY
        request_site = within(facts.ref, Site(function.ref, parameter=parameter.name))
        resolved.append(review.check_resolved(request, request_site, f"the request of {name}"))
    if given and function is facts:
        request, request_site = Instance(payload_of(facts.ref)), site
    resolved.append(review.check_resolved(response, site, f"the response of {name}"))
    return Signature(kind, request, response, site, request_site) if all(resolved) else None


def kind_of(method: FunctionFacts) -> HandlerKind:
    if method.is_async:
        return HandlerKind.STREAM if method.is_generator else HandlerKind.ASYNC
    returns_stream = method.returns and key_of(plain(method.returns)) in ASYNC_ITERATORS
    return HandlerKind.STREAM if returns_stream else HandlerKind.SYNC


def yielded_type(returns: Type, iterators: tuple[str, ...]) -> Type | None:
    """The `T` of a generator annotated with one of `iterators`."""
    iterator = plain(returns)
    if isinstance(iterator, Instance) and iterator.ref.key in iterators and iterator.args:
        return iterator.args[0]
    return None


def accepts(method: FunctionFacts, count: int) -> bool:
    """Whether a method can be called with this many positional arguments besides `self`."""
    slots = [each for each in method.parameters if each.kind in _POSITIONAL]
    kinds = [each.kind for each in method.parameters if not each.has_default]
    required = sum(kind in _POSITIONAL for kind in kinds)
    has_room = len(slots) > count or ParameterKind.VAR_POSITIONAL in kinds
    return has_room and required <= count + 1 and ParameterKind.KEYWORD_ONLY not in kinds


def _method_fault(review: Review, facts: ClassFacts, method: FunctionFacts) -> str | None:
    parameters = method.parameters
    if not parameters or (
        method.decorators and _NOT_ON_INSTANCES & decorator_keys(review.catalog, method)
    ):
        return "is not an instance method; write it as `def handle(self, request: ...)`"
    if len(parameters) > 2:
        return (
            f"takes {len(parameters) - 1} parameters; take one request or none, "
            "and have services injected through the constructor"
        )
    if parameters[0].kind not in _POSITIONAL or parameters[-1].kind not in _POSITIONAL:
        return "must take its request as a plain positional parameter; remove the `*`"
    if parameters[1:] and parameters[1].type is None:
        return f"has no annotation for {parameters[1].name}; give the request a type"
    if facts.type_parameters:
        return "belongs to a generic class; decorate a subclass that fixes its type parameters"
    return None


def _result_fault(method: FunctionFacts) -> str | None:
    if method.returns is None:
        return None
    if method.is_generator and not method.is_async:
        return "is a plain generator; make it `async def` to stream, or return a list"
    if kind_of(method) is HandlerKind.STREAM and not yielded_type(method.returns, ASYNC_ITERATORS):
        return "is a stream; annotate it `-> AsyncIterator[Item]`"
    if not method.is_async and key_of(plain(method.returns)) in _AWAITABLES:
        return "returns an awaitable that nobody would await; make it `async def`"
    return None


def _report_missing(review: Review, facts: ClassFacts) -> None:
    instance, site = Instance(facts.ref), Site(facts.ref)
    if base := unresolved_base(review.catalog, instance):
        review.check_resolved(base, site, f"the class statement of {facts.ref.qualname}")
        return
    methods = [name for each, _ in lineage(review.catalog, instance) for name in each.methods]
    close = [name for name in methods if did_you_mean("handle", [name])]
    advice = f"rename {close[0]}()" if close else "add `def handle(self, request: ...) -> ...`"
    review.report(Code.HANDLE, site, f"{facts.ref.qualname} has no handle() method; {advice}")
