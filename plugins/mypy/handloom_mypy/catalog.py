"""The plugin's `Catalog`: types from mypy's symbol tables, and the rest from the outlines."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mypy import nodes, types
from mypy.nodes import MypyFile, TypeInfo

from handloom_codegen.model import facts
from handloom_codegen.model import types as model
from handloom_codegen.model.facts import Attribute, Facts, ParameterKind
from handloom_codegen.model.refs import Location, Ref, Site
from handloom_codegen.model.values import Opaque
from handloom_mypy import outlines
from handloom_mypy.statements import Definition, definitions, main_part
from handloom_mypy.translation import OUT_OF_SIGHT, Translator

_FUNCTIONS = (nodes.FuncDef, nodes.Decorator, nodes.OverloadedFuncDef)
_NAMESPACES = (MypyFile, TypeInfo)
_REPLACED = "-redefinition"
"""mypy adds this to the name of a method that a plugin has replaced with one of its own."""
_KINDS = {
    nodes.ARG_NAMED: ParameterKind.KEYWORD_ONLY,
    nodes.ARG_NAMED_OPT: ParameterKind.KEYWORD_ONLY,
    nodes.ARG_STAR: ParameterKind.VAR_POSITIONAL,
    nodes.ARG_STAR2: ParameterKind.VAR_KEYWORD,
}


class MypyCatalog:
    """The program as seen while one module, `file`, is checked."""

    def __init__(self, file: MypyFile, modules: Mapping[str, MypyFile]) -> None:
        self.file = file
        self.translate = Translator(modules)
        self.modules_read: set[str] = set()
        self.ancestries: dict[Ref, Sequence[model.Instance]] = {}
        self._modules = modules
        self._facts: dict[Ref, Facts | None] = {}
        self._outlines: dict[str, dict[str, outlines.Outline]] = {}
        self._statements: dict[str, Definition] = {}

    def lookup(self, ref: Ref) -> Facts | None:
        if ref not in self._facts:
            self._facts[ref] = self._describe(ref)
        return self._facts[ref]

    def locate(self, site: Site) -> Location:
        """Find a site in `file`, the only module in which mypy lets a plugin report."""
        if not self._statements:
            self._statements = {name: each for name, each, _ in definitions(self.file.defs)}
        name = site.ref.qualname
        while name and name not in self._statements:
            name = name.rpartition(".")[0]
        node = _part(self._statements[name], site)
        return Location(self.file.path, node.line, node.column + 1)

    def resolve(self, ref: Ref) -> Ref:
        """Where a name that a module may only import is defined."""
        node = self._node(ref)
        return self.translate.ref(node.fullname) if node else ref

    def functions(self, module: str) -> list[Ref]:
        """The decorated definitions at the top level of a module."""
        entries = self._members(module, "") if module in self._modules else {}
        return [Ref(module, name) for name, entry in entries.items() if entry.get("decorators")]

    def _node(self, ref: Ref) -> nodes.SymbolNode | None:
        file = self._modules.get(ref.module)
        if file is None or not outlines.is_wanted(file):
            return None
        self.modules_read.add(ref.module)
        node: nodes.SymbolNode | None = file
        for name in ref.qualname.split("."):
            if not isinstance(node, _NAMESPACES):
                return None
            symbol = node.names.get(name + _REPLACED) if isinstance(node, TypeInfo) else None
            symbol = symbol or node.names.get(name)
            node = symbol.node if symbol else None
        return node

    def _members(self, module: str, owner: str) -> outlines.Outline:
        if module not in self._outlines:
            self.modules_read.add(module)
            grouped = self._outlines[module] = defaultdict(dict)
            for qualname, entry in outlines.outline_of(self._modules[module]).items():
                prefix, _, name = qualname.rpartition(".")
                grouped[prefix][name] = entry
        return self._outlines[module][owner]

    def _describe(self, ref: Ref) -> Facts | None:
        node = self._node(ref)
        if node is None:
            return None
        entry = self._members(ref.module, ref.qualname.rpartition(".")[0]).get(ref.name, {})
        if isinstance(node, nodes.TypeAlias):
            use = self.translate.type(types.TypeAliasType(node, list(node.alias_tvars)))
            if isinstance(use, model.AliasType) and use.ref == ref:
                parameters = tuple(map(self.translate.variable, node.alias_tvars))
                return facts.AliasFacts(ref, parameters, self.translate.alias_target(node))
        is_defined_here = self.translate.ref(node.fullname) == ref
        if isinstance(node, TypeInfo) and is_defined_here and not node.is_newtype:
            return self._class(ref, node, entry)
        if isinstance(node, _FUNCTIONS):
            return self._function(ref, node, entry)
        if "value" in entry:
            return facts.VariableFacts(ref, self.translate.value(entry["value"]))
        return None

    def _class(self, ref: Ref, info: TypeInfo, entry: dict[str, Any]) -> facts.ClassFacts:
        if info.is_enum and "value" in entry:
            # Made by a call, of which mypy keeps the members' names but not their values.
            return facts.ClassFacts(ref, bases=(OUT_OF_SIGHT,))
        methods, assigned = [], []
        for name, symbol in info.names.items():
            if symbol.plugin_generated:
                continue
            if symbol.implicit:
                assigned.append(name)
            elif isinstance(symbol.node, _FUNCTIONS):
                methods.append(name.removesuffix(_REPLACED))
        return facts.ClassFacts(
            ref=ref,
            bases=tuple(self._bases(info)),
            type_parameters=tuple(map(self.translate.variable, info.defn.type_vars)),
            keywords=self.translate.keywords(entry.get("keywords", ())),
            decorators=self.translate.each_value(entry.get("decorators", ())),
            attributes=tuple(self._attributes(ref, info)),
            # Sorted, because the cache does not keep the order of the source.
            methods=tuple(sorted(methods)),
            assigned=tuple(sorted(assigned)),
        )

    def _bases(self, info: TypeInfo) -> Iterator[model.Instance | model.Unresolved]:
        if info.typeddict_type:
            yield model.Instance(Ref("typing", "TypedDict"))
            return
        if "namedtuple" in info.metadata:
            yield model.Instance(Ref("typing", "NamedTuple"))
            return
        for written in info.bases:
            base = written.type.fullname != "builtins.object" and self.translate.instance(written)
            if isinstance(base, model.Instance):
                yield base
        if info.is_protocol:
            yield model.Instance(Ref("typing", "Protocol"))
        if info.fallback_to_any:
            yield OUT_OF_SIGHT

    def _attributes(self, ref: Ref, info: TypeInfo) -> Iterator[Attribute]:
        translate = self.translate
        if keys := info.typeddict_type:
            for name, item in sorted(keys.items.items()):
                presence = "Required" if name in keys.required_keys else "NotRequired"
                yield Attribute(name, translate.type(item), None, frozenset([presence]))
        elif info.tuple_type and "namedtuple" in info.metadata:
            _, *parameters = self._function(ref, info.names["__new__"].node, {}).parameters
            for each in parameters:
                yield Attribute(each.name, each.type, Opaque() if each.has_default else None)
        else:
            for name, entry in self._members(ref.module, ref.qualname).items():
                if "decorators" not in entry:
                    value = translate.value(entry["value"]) if "value" in entry else None
                    qualifiers = frozenset(entry.get("qualifiers", ()))
                    declared = _declared_type(info, name) if "qualifiers" in entry else None
                    yield Attribute(name, translate.annotation(declared), value, qualifiers)

    def _function(
        self, ref: Ref, node: nodes.SymbolNode | None, entry: dict[str, Any]
    ) -> facts.FunctionFacts:
        part = main_part(node) if isinstance(node, nodes.OverloadedFuncDef) else node
        function = part.func if isinstance(part, nodes.Decorator) else part
        assert isinstance(function, nodes.FuncDef)
        signature = function.type if isinstance(function.type, types.CallableType) else None
        returns = signature and signature.ret_type
        if signature and function.is_coroutine and not function.is_async_generator:
            coroutine = types.get_proper_type(returns)
            returns = coroutine.args[2] if isinstance(coroutine, types.Instance) else returns
        return facts.FunctionFacts(
            ref=ref,
            parameters=tuple(self._parameters(function, signature)),
            returns=self.translate.annotation(returns),
            is_async=function.is_coroutine,
            is_generator=function.is_generator or function.is_async_generator,
            decorators=self.translate.each_value(entry.get("decorators", ())),
        )

    def _parameters(
        self, function: nodes.FuncDef, signature: types.CallableType | None
    ) -> Iterator[facts.Parameter]:
        for index, (name, kind) in enumerate(
            zip(function.arg_names, function.arg_kinds, strict=True)
        ):
            usual = ParameterKind.ORDINARY if name else ParameterKind.POSITIONAL_ONLY
            yield facts.Parameter(
                name=name or f"#{index}",
                type=self.translate.annotation(signature and signature.arg_types[index]),
                kind=_KINDS.get(kind, usual),
                has_default=kind.is_optional(),
            )


def _declared_type(info: TypeInfo, name: str) -> types.Type | None:
    if symbol := info.names.get(name):
        return symbol.type
    # An InitVar is left only in the constructor.
    init = info.get_method("__init__")
    signature = init and init.type
    argument = (
        signature.argument_by_name(name) if isinstance(signature, types.CallableType) else None
    )
    return argument.typ if argument else None


def _part(statement: Definition, site: Site) -> nodes.Context:
    if site.decorator is not None and isinstance(statement, nodes.ClassDef):
        return statement.decorators[site.decorator]
    if site.decorator is not None and isinstance(statement, nodes.Decorator):
        return statement.original_decorators[site.decorator]
    node = statement.func if isinstance(statement, nodes.Decorator) else statement
    for index, argument in enumerate(node.arguments if isinstance(node, nodes.FuncDef) else ()):
        if site.parameter in (argument.variable.name, f"#{index}"):
            return argument
    return node
