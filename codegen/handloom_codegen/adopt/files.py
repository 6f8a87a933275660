"""One source file: its tree, and what each name in it stands for."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import libcst as cst
from libcst.helpers import get_full_name_for_node
from libcst.metadata import MetadataWrapper, PositionProvider

from handloom_codegen.dotted import absolute
from handloom_codegen.read.screen import Origin, screen
from handloom_codegen.read.walk import children

_UNPACKING = (cst.Tuple, cst.List, cst.Element, cst.StarredElement)
_BINDERS = (cst.Param, cst.FunctionDef, cst.ClassDef, cst.AsName, cst.MatchAs, cst.MatchStar)
_COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)

Bound = str | cst.Name
"""The dotted name that an import binds, or the place of any other binding."""


class File:
    def __init__(self, path: Path, shown: str, module: str, content: bytes) -> None:
        self.path = path
        self.shown = shown
        """Its path from the project's root."""
        self.module = module
        self.content = content

    @property
    def is_test(self) -> bool:
        *folders, name = self.shown.removesuffix(".py").split("/")
        is_named = name in ("conftest", "tests") or "test" in (name.split("_")[i] for i in (0, -1))
        return is_named or "tests" in folders or "test" in folders

    @cached_property
    def tree(self) -> cst.Module:
        return cst.Module(()) if isinstance(self.parsed, str) else self.parsed

    @cached_property
    def parsed(self) -> cst.Module | str:
        """Its tree, or why it has none."""
        try:
            return cst.parse_module(self.content)
        except (cst.ParserSyntaxError, SyntaxError, ValueError, RecursionError) as error:
            return str(error).partition("\n")[0]

    @cached_property
    def parents(self) -> dict[cst.CSTNode, cst.CSTNode]:
        """The parent of each node, with the nodes in the order of the source."""
        found = {}
        pending: list[tuple[cst.CSTNode, cst.CSTNode]]
        pending = [(each, self.tree) for each in reversed(self.tree.body)]
        while pending:
            node, found[node] = pending.pop()
            pending += [(each, node) for each in children(node)][::-1]
        return found

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while node in self.parents:
            yield (node := self.parents[node])

    def function_of(self, node: cst.CSTNode) -> cst.FunctionDef | None:
        return next((x for x in self.ancestors(node) if isinstance(x, cst.FunctionDef)), None)

    def call_of(self, node: cst.CSTNode) -> cst.Call | None:
        """The call that a node is the callee of."""
        parent = self.parents[node]
        return parent if isinstance(parent, cst.Call) and parent.func is node else None

    def receiver_of(self, node: cst.CSTNode) -> cst.Call | None:
        """The call that a node is an argument of."""
        parent = self.parents[node]
        call = self.parents[parent] if isinstance(parent, cst.Arg) else None
        return call if isinstance(call, cst.Call) else None

    def attribute_of(self, node: cst.CSTNode) -> cst.Attribute | None:
        parent = self.parents[node]
        return parent if isinstance(parent, cst.Attribute) and parent.value is node else None

    def line(self, node: cst.CSTNode) -> int:
        return self._lines[node]

    @cached_property
    def _lines(self) -> dict[cst.CSTNode, int]:
        found = MetadataWrapper(self.tree, unsafe_skip_copy=True).resolve(PositionProvider)
        return {node: span.start.line for node, span in found.items()}

    def scopes(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """The scopes in which a name at this node is looked up, from the inside out."""
        parent = self.parents[node]
        is_parameter = isinstance(parent, cst.Param) and parent.name is node
        is_innermost = True
        for each in self.ancestors(node):
            if isinstance(each, cst.FunctionDef | cst.Lambda):
                is_scope = each.body is node or (is_parameter and each.params is node)
            elif isinstance(each, cst.ClassDef):
                is_scope = each.body is node and is_innermost
            else:
                is_scope = isinstance(each, (cst.Module, *_COMPREHENSIONS))
            if is_scope:
                is_innermost = False
                yield each
            node = each

    @cached_property
    def imports(self) -> list[tuple[cst.Import | cst.ImportFrom, str, str]]:
        """Each import's statement, the name that it binds (or "*"), and what it binds that to."""
        found: list[tuple[cst.Import | cst.ImportFrom, str, str]] = []
        for node in self.parents:
            if isinstance(node, cst.Import):
                for each in node.names:
                    name = each.evaluated_name
                    first = name.partition(".")[0]
                    alias = each.evaluated_alias
                    found.append((node, alias or first, name if alias else first))
            elif isinstance(node, cst.ImportFrom):
                written = node.module and get_full_name_for_node(node.module)
                source = self.absolute("." * len(node.relative) + (written or ""))
                if isinstance(node.names, cst.ImportStar):
                    found.append((node, "*", source))
                    continue
                for each in node.names:
                    name = each.evaluated_name
                    found.append((node, each.evaluated_alias or name, f"{source}.{name}"))
        return found

    @cached_property
    def skimmed(self) -> dict[str, list[Origin]]:
        """Its imports as the generator skims them, which needs no parser."""
        return screen(self.content.decode("utf-8-sig", "replace")).imports

    def absolute(self, module: str) -> str:
        return absolute(module, self.module, is_package=self.path.name == "__init__.py")

    @cached_property
    def bindings(self) -> dict[cst.CSTNode, dict[str, list[Bound]]]:
        """What each scope binds."""
        found: dict[cst.CSTNode, dict[str, list[Bound]]] = {self.tree: {}}
        bound: list[tuple[cst.CSTNode, str, Bound]] = [*self.imports]
        bound += ((x, x.value, x) for x in self._names if self._binds(x))
        for node, name, target in bound:
            found.setdefault(next(self.scopes(node)), {}).setdefault(name, []).append(target)
        return found

    @cached_property
    def _names(self) -> list[cst.Name]:
        """The names that are variables, and so no attributes, keywords or parts of an import."""
        skipped: set[cst.CSTNode | None] = set()
        names = []
        for node, parent in self.parents.items():
            if parent in skipped or isinstance(node, cst.Import | cst.ImportFrom):
                skipped.add(node)
            elif isinstance(node, cst.Name):
                is_attribute = isinstance(parent, cst.Attribute) and parent.attr is node
                if not (is_attribute or getattr(parent, "keyword", None) is node):
                    names.append(node)
        return names

    @cached_property
    def references(self) -> list[cst.Name]:
        return [each for each in self._names if not self._binds(each)]

    def _binds(self, node: cst.CSTNode) -> bool:
        while isinstance(parent := self.parents[node], _UNPACKING):
            node = parent
        is_name = isinstance(parent, _BINDERS) and parent.name is node
        return is_name or getattr(parent, "target", None) is node

    def scope_of(self, name: cst.Name) -> cst.CSTNode:
        """The scope that binds a name; the module, if none does."""
        scopes = (x for x in self.scopes(name) if name.value in self.bindings.get(x, ()))
        return next(scopes, self.tree)

    def uses_of(self, name: cst.Name) -> list[cst.Name]:
        """The places that read the same variable."""
        scope = self.scope_of(name)
        return [x for x in self.references if x.value == name.value and self.scope_of(x) is scope]

    def bound(self, name: cst.Name) -> list[Bound]:
        return self.bindings[self.scope_of(name)].get(name.value, [])

    def dotted(self, node: cst.CSTNode) -> str:
        """The full name of `a` or `a.b.c`, by this file's imports; "" for a local or a value."""
        if isinstance(node, cst.Attribute):
            owner = self.dotted(node.value)
            return owner and f"{owner}.{node.attr.value}"
        if not isinstance(node, cst.Name) or node not in self.parents:
            return ""
        if imported := [each for each in self.bound(node) if isinstance(each, str)]:
            return imported[0]
        return f"{self.module}.{node.value}" if self.scope_of(node) is self.tree else ""

    def assigned(self, name: Bound) -> cst.BaseExpression | None:
        """The value that a binding gets, if it is a plain assignment."""
        parent = None if isinstance(name, str) else self.parents[name]
        statement = self.parents[parent] if isinstance(parent, cst.AssignTarget) else parent
        return statement.value if isinstance(statement, cst.Assign | cst.AnnAssign) else None
