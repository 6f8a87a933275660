"""Facts about a module: types from mypy's symbol tables, and the rest from the outline."""

from collections.abc import Iterator

from mypy import nodes, types
from mypy.nodes import MypyFile, TypeInfo

from handloom_codegen.model import facts, types as model
from handloom_codegen.model.facts import Attribute, Facts, ParameterKind
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.values import Opaque
from handloom_mypy.internals import REPLACED
from handloom_mypy.outlines import BARE_FINAL, NO_ENTRY, Entry, outline_of
from handloom_mypy.statements import main_part
from handloom_mypy.translation import OUT_OF_SIGHT, Translator

_FUNCTIONS = (nodes.FuncDef, nodes.Decorator, nodes.OverloadedFuncDef)
_KINDS = {
    nodes.ARG_POS: (ParameterKind.ORDINARY, False),
    nodes.ARG_OPT: (ParameterKind.ORDINARY, True),
    nodes.ARG_NAMED: (ParameterKind.KEYWORD_ONLY, False),
    nodes.ARG_NAMED_OPT: (ParameterKind.KEYWORD_ONLY, True),
    nodes.ARG_STAR: (ParameterKind.VAR_POSITIONAL, False),
    nodes.ARG_STAR2: (ParameterKind.VAR_KEYWORD, False),
}
"""For each of mypy's kinds of parameter, the model's kind and whether it has a default."""


class Symbols:
    def __init__(self, file: MypyFile, translate: Translator) -> None:
        self.outline = outline_of(file)
        self._file = file
        self._translate = translate

    def node(self, qualname: str) -> nodes.SymbolNode | None:
        node: nodes.SymbolNode | None = self._file
        for name in qualname.split("."):
            if type(node) is MypyFile:
                symbol = node.names.get(name)
            elif isinstance(node, TypeInfo):
                symbol = node.names.get(name + REPLACED) or node.names.get(name)
            else:
                return None
            node = symbol.node if symbol else None
        return node

    def lookup(self, ref: Ref) -> Facts | None:
        node, translate = self.node(ref.qualname), self._translate
        if node is None:
            return None
        scope, _, name = ref.qualname.rpartition(".")
        entry = self.outline.get(scope, {}).get(name, NO_ENTRY)
        if isinstance(node, TypeInfo):
            if node.fullname == ref.fullname and not node.is_newtype:
                return self._class(ref, node, entry)
        elif isinstance(node, _FUNCTIONS):
            return self._function(ref, node, entry)
        elif isinstance(node, nodes.TypeAlias):
            use = translate.type(types.TypeAliasType(node, list(node.alias_tvars)))
            if isinstance(use, model.AliasType) and use.ref == ref:
                parameters = tuple(map(translate.variable, node.alias_tvars))
                return facts.AliasFacts(ref, parameters, translate.alias_target(node))
        *_, value = entry
        return facts.VariableFacts(ref, translate.value(value)) if value else None

    def _class(self, ref: Ref, info: TypeInfo, entry: Entry) -> facts.ClassFacts:
        decorators, keywords, _, value = entry
        if value and info.is_enum:
            # Made by a call, of which mypy keeps the members' names but not their values.
            return facts.ClassFacts(ref, bases=(OUT_OF_SIGHT,))
        translate = self._translate
        methods, assigned = [], []
        for name, symbol in info.names.items():
            if symbol.plugin_generated:
                continue
            if symbol.implicit:
                assigned.append(name)
            elif type(symbol.node) in _FUNCTIONS:
                methods.append(name.removesuffix(REPLACED))
        return facts.ClassFacts(
            ref=ref,
            bases=tuple(self._bases(info)),
            type_parameters=tuple(map(translate.variable, info.defn.type_vars)),
            keywords=translate.keywords(keywords),
            decorators=translate.each_value(decorators or ()),
            attributes=tuple(self._attributes(ref, info)),
            # Sorted, because the cache does not keep the order of the source.
            methods=tuple(sorted(methods)),
            assigned=tuple(sorted(assigned)),
        )

    def _bases(self, info: TypeInfo) -> list[model.Instance | model.Unresolved]:
        if info.typeddict_type:
            return [model.Instance(Ref("typing", "TypedDict"))]
        if "namedtuple" in info.metadata:
            return [model.Instance(Ref("typing", "NamedTuple"))]
        bases: list[model.Instance | model.Unresolved] = []
        for written in info.bases:
            if written.type.fullname != "builtins.object":
                base = self._translate.instance(written)
                bases += [base] if isinstance(base, model.Instance) else []
        if info.is_protocol:
            bases.append(model.Instance(Ref("typing", "Protocol")))
        if info.fallback_to_any:
            bases.append(OUT_OF_SIGHT)
        return bases

    def _attributes(self, ref: Ref, info: TypeInfo) -> Iterator[Attribute]:
        translate = self._translate
        if keys := info.typeddict_type:
            for name, item in sorted(keys.items.items()):
                presence = "Required" if name in keys.required_keys else "NotRequired"
                yield Attribute(name, translate.type(item), None, frozenset([presence]))
        elif info.tuple_type and "namedtuple" in info.metadata:
            _, *parameters = self._function(ref, info.names["__new__"].node, NO_ENTRY).parameters
            for each in parameters:
                yield Attribute(each.name, each.type, Opaque() if each.has_default else None)
        else:
            entries = self.outline.get(ref.qualname, {})
            for name, (decorators, _, qualifier, assigned) in entries.items():
                if decorators is None:
                    value = translate.value(assigned) if assigned else None
                    if qualifier == BARE_FINAL:
                        yield Attribute(name, None, value, frozenset(["Final"]))
                        continue
                    declared = None if qualifier is None else _declared_type(info, name)
                    qualifiers = frozenset([qualifier] if qualifier else [])
                    yield Attribute(name, translate.annotation(declared), value, qualifiers)

    def _function(
        self, ref: Ref, node: nodes.SymbolNode | None, entry: Entry
    ) -> facts.FunctionFacts:
        decorators, *_ = entry
        part = main_part(node) if type(node) is nodes.OverloadedFuncDef else node
        function = part.func if type(part) is nodes.Decorator else part
        assert isinstance(function, nodes.FuncDef)
        signature = function.type if isinstance(function.type, types.CallableType) else None
        returns = signature and signature.ret_type
        if signature and function.is_coroutine and not function.is_async_generator:
            coroutine = types.get_proper_type(returns)
            returns = coroutine.args[2] if isinstance(coroutine, types.Instance) else returns
        return facts.FunctionFacts(
            ref=ref,
            parameters=tuple(self._parameters(function, signature)),
            returns=self._translate.annotation(returns),
            is_async=function.is_coroutine,
            is_generator=function.is_generator or function.is_async_generator,
            decorators=self._translate.each_value(decorators or ()),
        )

    def _parameters(
        self, function: nodes.FuncDef, signature: types.CallableType | None
    ) -> Iterator[facts.Parameter]:
        # Only a function that mypy has parsed, and not read from its cache, has these.
        written = [each.variable.name for each in getattr(function, "arguments", ())]
        for index, name in enumerate(function.arg_names):
            kind, has_default = _KINDS[function.arg_kinds[index]]
            if not name and kind is ParameterKind.ORDINARY:
                kind = ParameterKind.POSITIONAL_ONLY
            type_ = self._translate.annotation(signature and signature.arg_types[index])
            shown = written[index] if written else name or f"#{index}"
            yield facts.Parameter(shown, type_, kind, has_default)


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
