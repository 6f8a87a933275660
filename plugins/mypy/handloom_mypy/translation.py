"""mypy's types and the outlines' expressions, in the terms of the shared model."""

import codecs
from collections.abc import Iterable, Mapping, Sequence

from mypy import types
from mypy.nodes import ARG_POS, MypyFile, TypeAlias
from mypy.types import TypeOfAny

from handloom_codegen.model import types as model, values
from handloom_codegen.model.refs import Ref
from handloom_mypy.outlines import Encoded

_OMITTED = (TypeOfAny.from_omitted_generics, TypeOfAny.from_error)
"""How a missing type argument is marked: as an error under `disallow_any_generics`."""

OUT_OF_SIGHT = model.Unresolved("a type", "mypy cannot see into it")
"""What the generator reads and mypy does not, such as a library without `py.typed`."""


class Translator:
    def __init__(self, modules: Mapping[str, MypyFile]) -> None:
        self._modules = modules
        self._alias_depth = 0

    def ref(self, fullname: str) -> Ref:
        module = fullname.rpartition(".")[0]
        while "." in module and module not in self._modules:
            module = module.rpartition(".")[0]
        return Ref.canonical(module, fullname[len(module) + 1 :] if module else fullname)

    def value(self, encoded: Encoded) -> values.Value:
        """The reverse of `outlines.encode`."""
        if isinstance(encoded, str):
            return values.Name(self.ref(encoded))
        match encoded:
            case ("constant", constant):
                return values.Constant(constant)
            case ("int", digits):
                return values.Constant(int(digits, 16))
            case ("call", callee, args, keywords):
                return values.Call(
                    self.value(callee), self.each_value(args), self.keywords(keywords)
                )
            case ("generic", fullname, args):
                return values.Name(self.ref(fullname), self.each_value(args))
            case ("items", items):
                return values.Items(self.each_value(items))
            case ("starred", inner):
                return values.Starred(self.value(inner))
            case ("bytes", escaped):
                return values.Constant(_unescape(escaped))
        return values.Opaque(encoded[1])

    def each_value(self, encoded: Sequence[Encoded]) -> tuple[values.Value, ...]:
        return tuple(map(self.value, encoded))

    def keywords(
        self, encoded: Iterable[tuple[str, Encoded]]
    ) -> tuple[tuple[str, values.Value], ...]:
        return tuple((name, self.value(value)) for name, value in encoded)

    def annotation(self, type_: types.Type | None) -> model.Type | None:
        is_missing = type(type_) is types.AnyType and type_.type_of_any == TypeOfAny.unannotated
        return None if type_ is None or is_missing else self.type(type_)

    def each_type(self, items: Iterable[types.Type]) -> tuple[model.Type, ...]:
        return tuple(map(self.type, items))

    def type(self, type_: types.Type) -> model.Type:
        if isinstance(type_, types.TypeAliasType) and (named := self._named_alias(type_)):
            return named
        match proper := types.get_proper_type(type_):
            case types.NoneType():
                return model.NONE
            case types.UnionType():
                return model.union(self.each_type(proper.items))
            case types.Instance():
                return self.instance(proper)
            case types.TypedDictType():
                return self.instance(proper.fallback)
            case types.TupleType() if proper.partial_fallback.type.fullname != "builtins.tuple":
                return self.instance(proper.partial_fallback)
            case types.TupleType():
                return model.TupleType(self.each_type(proper.items))
            case types.LiteralType():
                return self._literal(proper)
            case types.TypeVarLikeType():
                return self.variable(proper)
            case types.TypeType():
                return model.builtin("type", self.type(proper.item))
            case types.CallableType():
                is_plain = all(kind == ARG_POS for kind in proper.arg_kinds)
                parameters = self.each_type(proper.arg_types) if is_plain else None
                return model.CallableType(parameters, self.type(proper.ret_type))
            case types.UninhabitedType():
                return model.Instance(Ref("typing", "Never"))
            # mypy takes a call such as `constr(...)` for an error, and the generator reads it.
            case types.AnyType(type_of_any=TypeOfAny.from_unimported_type | TypeOfAny.from_error):
                return OUT_OF_SIGHT
            # An undefined name comes out as a special form, and so does an alias's own `Any`.
            case types.AnyType(type_of_any=TypeOfAny.special_form) if not self._alias_depth:
                return model.Unresolved("a type", "it is not defined")
        return model.ANY

    def instance(self, instance: types.Instance) -> model.Type:
        info = instance.type
        ref = Ref.canonical(info.module_name, info.fullname[len(info.module_name) + 1 :])
        if info.is_newtype:
            return model.NewType(ref, self.type(info.tuple_type or info.bases[0]))
        return model.Instance(ref, () if _is_bare(instance) else self.each_type(instance.args))

    def variable(self, variable: types.TypeVarLikeType) -> model.TypeVariable:
        bound = self.type(variable.upper_bound)
        return model.TypeVariable(
            name=variable.name.rpartition(".")[2],
            bound=None if model.key_of(bound) == "builtins.object" else bound,
            constraints=self.each_type(
                variable.values if isinstance(variable, types.TypeVarType) else ()
            ),
            default=self.type(variable.default) if variable.has_default() else None,
        )

    def alias_target(self, alias: TypeAlias) -> model.Type:
        self._alias_depth += 1
        target = self.type(alias.target)
        self._alias_depth -= 1
        return target

    def _named_alias(self, type_: types.TypeAliasType) -> model.Type | None:
        """Keep the name of an alias that the rules know, or that would expand for ever."""
        assert type_.alias
        ref, target = self.ref(type_.alias.fullname), type_.alias.target
        if ref.is_known_library:
            return model.Instance(Ref(ref.package, ref.qualname), self.each_type(type_.args))
        proper = types.get_proper_type(target)
        is_class = isinstance(proper, types.TypedDictType) or (
            isinstance(proper, types.TupleType) and proper.partial_fallback.type.tuple_type
        )
        if is_class:
            return None
        arguments = self.each_type(type_.args)
        if _mentions(target, type_.alias.fullname, set()):
            return model.AliasType(ref, arguments)
        if type_.alias.no_args:
            return None
        # Not left to mypy, which would also expand a `Data[T]` that the target begins with.
        names = (each.name for each in map(self.variable, type_.alias.alias_tvars))
        expanded = self.alias_target(type_.alias)
        return model.substitute(expanded, dict(zip(names, arguments, strict=False)))

    def _literal(self, literal: types.LiteralType) -> model.Type:
        info, value = literal.fallback.type, literal.value
        if info.is_enum:
            return model.LiteralType(model.EnumMember(self.ref(info.fullname), str(value)))
        if info.fullname == "builtins.bytes":
            return model.LiteralType(_unescape(str(value)))
        return model.LiteralType(value) if isinstance(value, str | int) else model.ANY


def _is_bare(instance: types.Instance) -> bool:
    args = map(types.get_proper_type, instance.args)
    return all(isinstance(each, types.AnyType) and each.type_of_any in _OMITTED for each in args)


def _mentions(type_: types.Type, alias: str, seen: set[str]) -> bool:
    """Whether expanding a type leads to an alias, not counting what lies inside classes."""
    if isinstance(type_, types.TypeAliasType) and type_.alias:
        name = type_.alias.fullname
        parts = [*type_.args, *([] if name in seen else [type_.alias.target])]
        seen.add(name)
        return name == alias or any(_mentions(part, alias, seen) for part in parts)
    match proper := types.get_proper_type(type_):
        case types.Instance():
            parts = list(proper.args)
        case types.TupleType() if proper.partial_fallback.type.tuple_type:
            parts = list(proper.partial_fallback.args)
        case types.UnionType() | types.TupleType():
            parts = proper.items
        case types.CallableType():
            parts = [*proper.arg_types, proper.ret_type]
        case _:
            parts = []
    return any(_mentions(part, alias, seen) for part in parts)


def _unescape(escaped: str) -> bytes:
    """mypy keeps bytes as the inside of their `repr`."""
    return codecs.decode(escaped, "unicode_escape").encode("latin-1")
