"""The parameters of a function that is a handler: those that callers send, and those supplied."""

from msgspec.structs import replace

from handloom_codegen.diagnostics import Code
from handloom_codegen.model import types as t
from handloom_codegen.model.classes import class_facts
from handloom_codegen.model.facts import Catalog, FunctionFacts, Parameter, ParameterKind
from handloom_codegen.model.payloads import VARIADIC, is_sent
from handloom_codegen.model.refs import Site
from handloom_codegen.model.subtyping import is_subtype
from handloom_codegen.model.values import Constant
from handloom_codegen.program import Dependency, lacks_injected
from handloom_codegen.rules.constructors import from_parameters, injectable
from handloom_codegen.rules.markers import markers_of
from handloom_codegen.rules.review import Review

_FROM_THE_RUNTIME = {
    f"handloom.{name}"
    for name in ("Execution", "JobDetails", "Scheduler", "Invoker", "SyncInvoker", "StreamInvoker")
} | {"handloom.Publisher", "handloom.Inbox"}


def parameters_of(review: Review, function: FunctionFacts, is_job: bool) -> list[Dependency]:
    """The sound parameters, in order."""
    ref = function.ref
    sound = {}
    for parameter in function.parameters:
        if fault := _fault(review.catalog, parameter):
            site = Site(ref, parameter=parameter.name)
            review.report(Code.HANDLE, site, f"{ref.qualname}() {fault}")
        else:
            sound[parameter.name] = parameter
    found: list[Dependency] = []
    for each in from_parameters(function):
        if each.name in sound and is_sent(sound[each.name]):
            found.append(replace(each, is_sent=True, literal=sound[each.name].literal))
        elif each.name in sound:
            found += injectable(review, ref, [each], Site(ref), takes_data=is_job)
    return found


def _fault(catalog: Catalog, parameter: Parameter) -> str | None:
    name, type_ = parameter.name, parameter.type
    if parameter.kind in VARIADIC:
        is_list = parameter.kind is ParameterKind.VAR_POSITIONAL
        stars, holder = ("*", "list[...]") if is_list else ("**", "dict[str, ...]")
        return (
            f"takes {stars}{name}, which no signature can check; name each parameter, "
            f"or take `{name}: {holder}`"
        )
    if type_ is None:
        return f"has no annotation for {name}; give it a type, or Injected[...] for a service"
    if not is_sent(parameter):
        return None
    if name.startswith("__"):
        return f"cannot have {name} in its payload; rename it without the leading underscores"
    if any(_is_service(catalog, each) for each in t.members_of(t.plain(type_))):
        return lacks_injected(name, type_)
    if parameter.literal == Constant(None) and not _admits_none(catalog, t.plain(type_)):
        return f"gives {name} the default None, which is no {type_}; write `{type_} | None`"
    return None


def _is_service(catalog: Catalog, type_: t.Type) -> bool:
    """As far as the class itself shows. The wiring knows what factories provide."""
    facts = class_facts(catalog, type_.ref) if isinstance(type_, t.Instance) else None
    markers = markers_of(catalog, facts) if facts else ()
    return t.key_of(type_) in _FROM_THE_RUNTIME or any(each.kind == "service" for each in markers)


def _admits_none(catalog: Catalog, type_: t.Type) -> bool:
    return is_subtype(catalog, t.NONE, type_) or any(
        isinstance(each, t.AliasType | t.Unresolved | t.TypeVariable)
        or t.key_of(each) in ("handloom.Json", "pydantic.JsonValue")
        for each in t.members_of(type_)
    )
