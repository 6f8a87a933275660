"""A task's parameters and result, which a job must annotate."""

import re
from collections.abc import Iterator, Mapping
from functools import partial

import libcst as cst

from handloom_codegen.adopt.objects import sign_of_an_object
from handloom_codegen.adopt.syntax import below, code, last_name, literal, parameters
from handloom_codegen.adopt.tasks import Task

_LOOSE = re.compile(r"\b(Any|object|dict|list|Dict|List)\b(?!\[)")
_BUILT_IN = ("str", "int", "float", "bool", "bytes", "list", "dict", "set", "tuple", "List", "Dict")
_SPACED = cst.AssignEqual()
_COMMA = cst.Comma(whitespace_after=cst.SimpleWhitespace(" "))


def convert_signature(task: Task, bound: cst.Param | None, injected: Mapping[str, str]) -> None:
    file, function = task.file, task.function
    for each in parameters(function):
        if each.annotation and literal(each.default) is None and _excludes_none(each.annotation):
            task.edit(file, each.annotation, _or_none)
        if each is bound or each.annotation:
            continue
        name = each.name.value
        if sign := sign_of_an_object(task.codebase, file, each.name):
            raise task.obstacle(each, f"{name} is an object, as {sign} shows; pass its id")
        json = _json(task, each, f"{name} has no annotation")
        task.edit(file, each, partial(_annotate, json))
    if not function.returns:
        values = list(_results(task))
        for value in values:
            if sign := sign_of_an_object(task.codebase, file, value):
                raise task.obstacle(value, f"its result is not JSON, as {sign} shows; annotate it")
        kind = _json(task, function, "its result has no annotation") if values else "None"
        task.edit(file, function, lambda x: x.with_changes(returns=cst.Annotation(cst.Name(kind))))
    if bound:
        task.edit(file, function.params, partial(_unbind, injected))


def check_pickled(task: Task, bound: cst.Param | None) -> None:
    """A pickle carried anything, while a job takes a bare `dict` or `Any` for JSON."""
    for each in parameters(task.function):
        if each is not bound and (
            not each.annotation or _LOOSE.search(code(each.annotation.annotation))
        ):
            text = f"{each.name.value} was pickled, and must now hold only JSON"
            if not task.choices.assume_json:
                raise task.obstacle(each, f"{text}; give it an exact type, or --assume-json")
            task.note(task.file, each, text)


def _results(task: Task) -> Iterator[cst.BaseExpression]:
    for node in below(task.function.body):
        is_own = isinstance(node, cst.Return) and task.file.function_of(node) is task.function
        value = getattr(node, "value", None) if is_own else None
        if value and literal(value) is not None and last_name(value) != "retry":
            yield value


def _json(task: Task, node: cst.CSTNode, problem: str) -> str:
    if not task.choices.assume_json:
        raise task.obstacle(node, f"{problem}; add one, or give --assume-json")
    return task.ours("Json")


def _excludes_none(annotation: cst.Annotation) -> bool:
    """Whether it is a built-in type, as in the `ids: list[int] = None` of older code."""
    kind = annotation.annotation
    return code(kind.value if isinstance(kind, cst.Subscript) else kind) in _BUILT_IN


def _or_none(annotation: cst.Annotation) -> cst.Annotation:
    union = cst.BinaryOperation(annotation.annotation, cst.BitOr(), cst.Name("None"))
    return annotation.with_changes(annotation=union)


def _annotate(kind: str, parameter: cst.Param) -> cst.Param:
    equal = _SPACED if parameter.default else parameter.equal
    return parameter.with_changes(annotation=cst.Annotation(cst.Name(kind)), equal=equal)


def _unbind(injected: Mapping[str, str], given: cst.Parameters) -> cst.Parameters:
    """Remove `self`, and add what is injected in its place, laid out like the other parameters."""
    old = [*given.posonly_params, *given.params, *given.kwonly_params]
    comma = old[0].comma if len(old) > 1 else _COMMA
    text = ", ".join(f"{name}: {annotation}" for name, annotation in injected.items())
    added = cst.ensure_type(cst.parse_statement(f"def f({text}): ..."), cst.FunctionDef)
    new = [*old[1:], *added.params.params]
    if injected:
        end = {"comma": old[-1].comma, "whitespace_after_param": old[-1].whitespace_after_param}
        tight = cst.SimpleWhitespace("")
        for index in range(max(len(old) - 2, 0), len(new)):
            new[index] = new[index].with_changes(comma=comma, whitespace_after_param=tight)
        new[-1] = new[-1].with_changes(**end)
    only = max(len(given.posonly_params) - 1, 0)
    positional = len(given.posonly_params) + len(given.params) - 1
    star = given.star_arg
    if injected and not isinstance(star, cst.ParamStar):
        star = cst.ParamStar(cst.ensure_type(comma, cst.Comma))
    return given.with_changes(
        posonly_params=new[:only],
        posonly_ind=given.posonly_ind if only else cst.MaybeSentinel.DEFAULT,
        params=new[only:positional],
        star_arg=star,
        kwonly_params=new[positional:],
    )
