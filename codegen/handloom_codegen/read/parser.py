"""Parse a module with libcst and keep its summary."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider
from msgspec.structs import replace

from handloom.staleness.source import INITIALIZERS
from handloom_codegen.read import summary as s
from handloom_codegen.read.conditions import decide
from handloom_codegen.read.expressions import (
    arguments,
    dotted,
    expression,
    identifier,
    strings,
    targets,
)
from handloom_codegen.read.walk import descendants

_INVALID = (cst.CSTValidationError, cst.CSTLogicError, SyntaxError, ValueError)
_TOO_DEEP = (RecursionError, MemoryError)
_MARKER_CALL = re.compile(r"^[^@\n]*\b(?:job|handler|service)\(", re.MULTILINE)
_UNGUARDED = s.Guard()
_USING: dict[type, str] = {
    cst.Call: "func",
    cst.Decorator: "decorator",
    **dict.fromkeys((cst.Arg, cst.Assign, cst.Element, cst.Return), "value"),
}
_BINDING: dict[type, str] = {
    **dict.fromkeys((cst.AsName, cst.ClassDef, cst.FunctionDef, cst.Param), "name"),
    **dict.fromkeys(
        (cst.AssignTarget, cst.AnnAssign, cst.For, cst.CompFor, cst.NamedExpr), "target"
    ),
}


def summarize(text: str, *, positions: bool = False) -> s.Summary | s.Unreadable:
    """Summarize a module. Asking for `positions` makes it several times slower."""
    try:
        with warnings.catch_warnings(action="ignore"):
            _check_depth(text)
            tree = cst.parse_module(text)
            wrapper = MetadataWrapper(tree, unsafe_skip_copy=True)
            return _Reader(text, wrapper.resolve(PositionProvider) if positions else {}).read(tree)
    except cst.ParserSyntaxError as error:
        message = re.sub(r"^\w+ error: | at byte range.*", "", error.message, flags=re.DOTALL)
        return s.Unreadable(message, (error.raw_line, error.raw_column + 1))
    except _INVALID as error:
        return s.Unreadable(str(error))
    except _TOO_DEEP:
        return s.Unreadable("an expression or block is nested too deeply to read")


def parse_annotation(text: str) -> s.Expression:
    """Read what is inside the quotes of a string annotation."""
    try:
        _check_depth(source := f"({text}\n)")
        return expression(cst.parse_expression(source))
    except (cst.ParserSyntaxError, *_INVALID, *_TOO_DEEP):
        return s.Other(text)


def _check_depth(text: str) -> None:
    """Hold source to the interpreter's limits: libcst has none, and would overflow the stack."""
    try:
        ast.parse(text)
    except SyntaxError as error:
        # Other errors are left to libcst, which knows syntax newer than this interpreter's.
        if error.msg.startswith("too many"):
            raise RecursionError from error


class _Reader:
    def __init__(self, text: str, positions: Mapping[cst.CSTNode, CodeRange]) -> None:
        self._positions = positions
        # Walking function bodies is slow, so the text is searched first for a reason to do it.
        self._may_yield = "yield" in text
        self._calls_a_marker = _MARKER_CALL.search(text) is not None
        self._exports: list[tuple[str, ...] | None] = []

    def read(self, tree: cst.Module) -> s.Summary:
        body = tuple(self._block(tree.body, _UNGUARDED, top=True))
        literal = [names for names in self._exports if names is not None]
        is_literal = bool(literal) and literal == self._exports
        postpones = any(
            isinstance(each, s.Import)
            and each.module == "__future__"
            and each.name == "annotations"
            for each in body
        )
        exports = tuple(name for names in literal for name in names) if is_literal else None
        return s.Summary(body, exports, postpones)

    def _at(self, node: cst.CSTNode) -> s.Position:
        if not self._positions:
            return s.NOWHERE
        start = self._positions[node].start
        return start.line, start.column + 1

    def _block(
        self, nodes: Iterable[cst.CSTNode | None], guard: s.Guard, *, top: bool
    ) -> Iterator[s.Statement]:
        """Flatten statements, and the blocks inside them, into the bindings of one scope."""
        for node in nodes:
            match node:
                case cst.SimpleStatementLine() | cst.IndentedBlock() | cst.SimpleStatementSuite():
                    yield from self._block(node.body, guard, top=top)
                case cst.AnnAssign() | cst.Assign() | cst.AugAssign() | cst.Expr():
                    yield from self._assignments(node, guard, top=top)
                case cst.FunctionDef():
                    yield self._function(node, guard, top=top)
                case cst.ClassDef():
                    yield self._class(node, guard)
                case cst.Import() | cst.ImportFrom() | cst.LazyImport() | cst.LazyImportFrom():
                    yield from _imports(node, guard, self._at(node))
                case cst.TypeAlias():
                    name, value = identifier(node.name), expression(node.value)
                    parameters = _type_parameters(node.type_parameters)
                    yield s.TypeStatement(name, guard, self._at(node), parameters, value)
                case cst.BaseCompoundStatement() | cst.Else():
                    for branch, branch_guard in _branches(node, guard):
                        yield from self._block([branch], branch_guard, top=top)

    def _assignments(
        self, node: cst.AnnAssign | cst.Assign | cst.AugAssign | cst.Expr, guard: s.Guard, top: bool
    ) -> Iterator[s.Assignment]:
        if isinstance(node, cst.Expr):
            if top and isinstance(node.value, cst.Call):
                call = expression(node.value)
                match call:
                    case s.Call(s.Dotted(("__all__", "append" | "extend")), (names,)):
                        self._exports.append(strings(names))
                yield s.Assignment("", guard, self._at(node), None, call)
            return
        value = expression(node.value) if node.value else None
        annotation = _annotation(node.annotation) if isinstance(node, cst.AnnAssign) else None
        for target in targets(node):
            for name, part in _unpack(target, value):
                if "." in name:
                    continue
                if top and name == "__all__" and part:
                    self._exports.append(strings(part))
                known = s.Other() if isinstance(node, cst.AugAssign) else part
                yield s.Assignment(name, guard, self._at(node), annotation, known)

    def _class(self, node: cst.ClassDef, guard: s.Guard) -> s.Class:
        return s.Class(
            identifier(node.name),
            guard,
            self._at(node),
            _type_parameters(node.type_parameters),
            self._decorators(node.decorators),
            tuple(self._block([node.body], _UNGUARDED, top=False)),
            *arguments([*node.bases, *node.keywords]),
            assigned=tuple(dict.fromkeys(_assigned_on_self(node))),
        )

    def _function(self, node: cst.FunctionDef, guard: s.Guard, *, top: bool) -> s.Function:
        may_decorate = top or self._calls_a_marker or node.name.value == "__call__"
        inner = list(descendants(node.body, into_scopes=True)) if may_decorate else []
        own = descendants(node.body, into_scopes=False) if self._may_yield else ()
        body: list[s.Statement] = []
        for each in inner:
            if type(each) is cst.Import or type(each) is cst.ImportFrom:
                body += _imports(each, _UNGUARDED, self._at(each))
        uses = _free_uses(inner, imported={each.name for each in body})
        if _holds_decorated(node):
            body += self._block([node.body], _UNGUARDED, top=False)
        return s.Function(
            identifier(node.name),
            guard,
            self._at(node),
            _type_parameters(node.type_parameters),
            self._decorators(node.decorators),
            tuple(body),
            parameters=tuple(self._parameters(node.params)),
            returns=_annotation(node.returns),
            is_async=node.asynchronous is not None,
            is_generator=any(type(each) is cst.Yield for each in own),
            uses=uses,
            doc=_docstring(node) if top and node.decorators else None,
        )

    def _decorators(self, nodes: Sequence[cst.Decorator]) -> tuple[s.Decorator, ...]:
        return tuple(s.Decorator(expression(n.decorator), self._at(n.decorator)) for n in nodes)

    def _parameters(self, node: cst.Parameters) -> Iterator[s.Parameter]:
        kinds: dict[str, Sequence[object]] = {
            "POSITIONAL_ONLY": node.posonly_params,
            "ORDINARY": node.params,
            "VAR_POSITIONAL": [node.star_arg],
            "KEYWORD_ONLY": node.kwonly_params,
            "VAR_KEYWORD": [node.star_kwarg],
        }
        for kind, group in kinds.items():
            for each in group:
                if isinstance(each, cst.Param):
                    name, annotation = identifier(each.name), _annotation(each.annotation)
                    has_default, at = each.default is not None, self._at(each.name)
                    yield s.Parameter(
                        name, kind, annotation, has_default, at, _literal(each.default)
                    )


def _branches(node: cst.CSTNode, guard: s.Guard) -> list[tuple[cst.CSTNode | None, s.Guard]]:
    """The blocks of a compound statement that may run, or that a type checker would read."""
    maybe = replace(guard, is_conditional=True)
    otherwise = replace(maybe, is_fallback=True)
    match node:
        case cst.If(test, body, orelse):
            checked, runs = (decide(test, type_checking=flag) for flag in (True, False))
            if checked is not None and checked == runs:
                return [(body if runs else orelse, guard)]
            first, second = (orelse, body) if checked is False else (body, orelse)
            if None not in (checked, runs):
                maybe = replace(maybe, never_runs=True)
            return [(first, maybe), (second, otherwise)]
        case cst.Try() | cst.TryStar():
            handlers = [(handler.body, otherwise) for handler in node.handlers]
            final = node.finalbody and node.finalbody.body
            return [(node.body, guard), (node.orelse, guard), *handlers, (final, guard)]
        case cst.With() | cst.Else():
            return [(node.body, guard)]
        case cst.For() | cst.While():
            return [(node.body, maybe), (node.orelse, maybe)]
        case cst.Match():
            return [(case.body, otherwise) for case in node.cases]
    return []


def _statements(node: cst.CSTNode | None) -> Iterator[cst.CSTNode]:
    """The statements of one scope, from whichever blocks they are in."""
    if isinstance(node, cst.SimpleStatementLine | cst.SimpleStatementSuite):
        yield from node.body
    elif isinstance(node, cst.IndentedBlock):
        for each in node.body:
            yield from _statements(each)
    elif isinstance(node, cst.FunctionDef | cst.ClassDef):
        yield node
    elif node:
        for branch, _ in _branches(node, _UNGUARDED):
            yield from _statements(branch)


def _holds_decorated(scope: cst.FunctionDef | cst.ClassDef) -> bool:
    return any(
        each.decorators or _holds_decorated(each)
        for each in _statements(scope.body)
        if type(each) is cst.FunctionDef or type(each) is cst.ClassDef
    )


def _free_uses(nodes: Iterable[object], imported: set[str]) -> tuple[s.Dotted, ...]:
    """The names that a function calls, passes, lists or returns, less its own variables."""
    used: list[cst.BaseExpression | None] = []
    bound: list[cst.BaseExpression] = []
    for node in nodes:
        if field := _USING.get(type(node)):
            used.append(getattr(node, field))
        if field := _BINDING.get(type(node)):
            bound.append(getattr(node, field))
    local = {name for target in bound for name, _ in _unpack(target, None)} - imported
    names = filter(None, map(dotted, filter(None, used)))
    return tuple(dict.fromkeys(name for name in names if name.parts[0] not in local))


def _assigned_on_self(node: cst.ClassDef) -> Iterator[str]:
    for method in _statements(node.body):
        if type(method) is cst.FunctionDef and method.name.value in INITIALIZERS:
            for each in _statements(method.body):
                if type(each) is cst.Assign or type(each) is cst.AnnAssign:
                    for target in targets(each):
                        for name, _ in _unpack(target, None):
                            if name.startswith("self."):
                                yield name.removeprefix("self.")


def _imports(
    node: cst.Import | cst.ImportFrom | cst.LazyImport | cst.LazyImportFrom,
    guard: s.Guard,
    at: s.Position,
) -> Iterator[s.Import]:
    source = ""
    if isinstance(node, cst.ImportFrom | cst.LazyImportFrom):
        source = "." * len(node.relative) + (str(dotted(node.module)) if node.module else "")
    if isinstance(node.names, cst.ImportStar):
        yield s.Import("*", guard, at, source, None)
        return
    for alias in node.names:
        imported = str(dotted(alias.name))
        name = str(dotted(alias.asname.name)) if alias.asname else imported.partition(".")[0]
        if source:
            yield s.Import(name, guard, at, source, imported)
        else:
            yield s.Import(name, guard, at, imported if alias.asname else name, None)


def _unpack(
    target: cst.BaseExpression, value: s.Expression | None
) -> Iterator[tuple[str, s.Expression | None]]:
    if name := dotted(target):
        yield str(name), value
    elif isinstance(target, cst.Tuple | cst.List):
        parts = value.items if isinstance(value, s.Display) else ()
        if len(parts) != len(target.elements) or any(isinstance(p, s.Starred) for p in parts):
            parts = (s.Other(),) * len(target.elements)
        for element, part in zip(target.elements, parts, strict=True):
            yield from _unpack(element.value, part if type(element) is cst.Element else s.Other())


def _literal(node: cst.BaseExpression | None) -> s.Literal | None:
    written = expression(node) if node else None
    return written if isinstance(written, s.Literal) else None


def _docstring(node: cst.FunctionDef) -> s.Literal | None:
    doc = node.get_docstring()
    return s.Literal(ascii(doc)) if doc else None


def _annotation(node: cst.Annotation | None) -> s.Expression | None:
    return expression(node.annotation) if node else None


def _type_parameters(node: cst.TypeParameters | None) -> tuple[s.TypeParameter, ...]:
    return tuple(
        s.TypeParameter(
            identifier(each.param.name),
            expression(bound) if (bound := getattr(each.param, "bound", None)) else None,
            expression(each.default) if each.default else None,
        )
        for each in (node.params if node else ())
    )
