"""A function's parameters as a record, so that all that handles records handles them too.

The record of `send_welcome` goes by the name `send_welcome()`. A catalog describes it as if it were
a dataclass, and the generator writes that dataclass.
"""

from handloom_codegen.model import types as t
from handloom_codegen.model.classes import decorators_of
from handloom_codegen.model.facts import (
    Attribute,
    Catalog,
    ClassFacts,
    FunctionFacts,
    Parameter,
    ParameterKind,
)
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.values import Call, Constant, Name, Opaque, callee_key

VARIADIC = (ParameterKind.VAR_POSITIONAL, ParameterKind.VAR_KEYWORD)
SUPPLIED = ("handloom.Injected", "handloom.Data")
"""The marks of the parameters that Handloom fills, and no caller."""

_DATACLASS = Call(Name(Ref("dataclasses", "dataclass")), (), (("slots", Constant(True)),))


def payload_of(function: Ref) -> Ref:
    return Ref(function.module, f"{function.qualname}()")


def function_behind(ref: Ref) -> Ref | None:
    """The function whose parameters a record holds; None for any other definition."""
    return Ref(ref.module, ref.qualname[:-2]) if ref.qualname.endswith("()") else None


def is_sent(parameter: Parameter) -> bool:
    """Whether a caller gives this parameter, so that it is a field of the payload."""
    if parameter.type is None or parameter.kind in VARIADIC:
        return False
    return not any(t.key_of(part) in SUPPLIED for part in t.walk(parameter.type))


def payload_facts(catalog: Catalog, ref: Ref) -> ClassFacts | None:
    function = function_behind(ref)
    facts = function and catalog.lookup(function)
    if not isinstance(facts, FunctionFacts):
        return None
    decorators = decorators_of(catalog, facts)
    retiring = (each for each in decorators if callee_key(each) == "handloom.retired_fields")
    fields = (
        Attribute(each.name, each.type, Opaque() if each.has_default else None)
        for each in filter(is_sent, facts.parameters)
    )
    return ClassFacts(ref, decorators=(_DATACLASS, *retiring), attributes=tuple(fields))
