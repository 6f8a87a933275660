"""Signs that a value with no annotation is an object, which `Json` would refuse."""

import re

import libcst as cst

from handloom_codegen.adopt.codebase import Codebase
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.syntax import code, last_name, parameters

_OF_JSON = {name for kind in (str, int, float, list, dict) for name in dir(kind)}
_GIVE_A_ROW = ("get", "create", "first", "last")
_MAKERS = re.compile(r"(datetime|decimal|uuid)\.(?!.*format)[\w.]+|django\.utils\.timezone\.now")
_PLAIN_BASES = ("TypedDict", "dict", "list", "str", "int")


def sign_of_an_object(codebase: Codebase, file: File, name: cst.BaseExpression) -> str | None:
    """The code, if any, which shows that a value is what JSON cannot hold."""
    if not isinstance(name, cst.Name) or len(bound := file.bound(name)) != 1:
        return _made(file, name)
    if (value := file.assigned(bound[0])) and (sign := _made(file, value)):
        return sign
    declared = None if isinstance(bound[0], str) else file.parents[bound[0]]
    if isinstance(declared, cst.Param) and (sign := _annotated(codebase, file, declared)):
        return sign
    for each in file.uses_of(name):
        attribute = file.attribute_of(each)
        if attribute and attribute.attr.value not in _OF_JSON:
            return code(attribute)
        if sign := _passed_on(codebase, file, each):
            return sign
    return None


def _made(file: File, value: cst.BaseExpression) -> str | None:
    if isinstance(value, cst.List | cst.Dict):
        return next(filter(None, (_made(file, each.value) for each in value.elements)), None)
    if isinstance(value, cst.Call):
        if ".objects." in code(value.func) and last_name(value) in _GIVE_A_ROW:
            return f"objects.{last_name(value)}()"
        return f"{code(value.func)}()" if _MAKERS.fullmatch(file.dotted(value.func)) else None
    return f"a {type(value).__name__.lower()}" if isinstance(value, cst.Tuple | cst.Set) else None


def _passed_on(codebase: Codebase, file: File, name: cst.Name) -> str | None:
    """The parameter that takes a variable, if its annotation is a class."""
    call = file.receiver_of(name)
    defined = call and codebase.definition(codebase.name_of(file, call))
    function = defined and defined[0].parents[defined[1]]
    if not (call and defined and isinstance(function, cst.FunctionDef)):
        return None
    index, argument = next((i, x) for i, x in enumerate(call.args) if x.value is name)
    for position, each in enumerate(parameters(function)):
        is_taker = (
            each.name.value == argument.keyword.value if argument.keyword else position == index
        )
        if is_taker and not argument.star:
            return _annotated(codebase, defined[0], each)
    return None


def _annotated(codebase: Codebase, file: File, parameter: cst.Param) -> str | None:
    annotation = parameter.annotation and parameter.annotation.annotation
    defined = annotation and codebase.definition(codebase.name_of(file, annotation))
    kind = defined and defined[0].parents[defined[1]]
    if isinstance(kind, cst.ClassDef) and not any(
        last_name(each.value) in _PLAIN_BASES for each in kind.bases
    ):
        return f"{parameter.name.value}: {kind.name.value}"
    return None
