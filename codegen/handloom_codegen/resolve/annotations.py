"""Annotations as types: typing's special forms, aliases, type variables and quoted names."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial

from handloom_codegen.model import types as t
from handloom_codegen.model.classes import bind
from handloom_codegen.model.enums import ENUMS
from handloom_codegen.model.facts import AliasFacts
from handloom_codegen.model.refs import Ref
from handloom_codegen.read import summary as s
from handloom_codegen.resolve.names import External, Imported, Missing, Names, Parameter, Target
from handloom_codegen.resolve.scopes import Binding
from handloom_codegen.resolve.values import constant_of, text_of, value_of

CLASS_FACTORIES = ("collections.namedtuple", "typing.NamedTuple", "typing.TypedDict", *ENUMS)
_VARIABLE_FACTORIES = ("typing.TypeVar", "typing.ParamSpec", "typing.TypeVarTuple")
_QUALIFIERS = (
    "dataclasses.InitVar",
    "dataclasses.KW_ONLY",
    "typing.ClassVar",
    "typing.Final",
    "typing.NotRequired",
    "typing.ReadOnly",
    "typing.Required",
)
_CONSTRAINED = {
    "pydantic.condate": Ref("datetime", "date"),
    "pydantic.condecimal": Ref("decimal", "Decimal"),
    **{
        f"pydantic.con{name}": Ref("builtins", name)
        for name in ("bytes", "float", "frozenset", "int", "list", "set", "str")
    },
}
_BARE: dict[str, t.Type] = {
    "collections.abc.Callable": t.CallableType(None, t.ANY),
    "types.NoneType": t.NONE,
    "typing.Any": t.ANY,
    "typing.AnyStr": t.TypeVariable("AnyStr", constraints=(t.builtin("str"), t.builtin("bytes"))),
    "typing.LiteralString": t.builtin("str"),
    "typing.Self": t.TypeVariable("Self"),
}


class Annotations:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._open: set[Binding | Parameter] = set()
        self._aliases: dict[Binding, tuple[AliasFacts, int]] = {}
        self.is_recursive = cache(partial(self._reaches_itself, nested=True))
        self._mentions = cache(self._aliases_in)

    def annotation(self, written: s.Expression, place: Binding) -> t.Type:
        return self.type_of(written, place, place.scope.module.defers_annotations)

    def qualified(
        self, written: s.Expression, place: Binding, deferred: bool
    ) -> tuple[t.Type | None, frozenset[str]]:
        """Split a field's annotation into its type and qualifiers such as `ClassVar`."""
        if (text := text_of(written)) is not None:
            return self.qualified(_unquote(text), place, True)
        head, args = _head(written)
        if not isinstance(head, s.Dotted):
            return self.type_of(written, place, deferred), frozenset()
        target = self._target(head, place, deferred)
        key = target.ref.key if isinstance(target, External) else ""
        if key in _QUALIFIERS:
            inner, rest = self.qualified(args[0], place, deferred) if args else (None, frozenset())
            return inner, rest | {key.rpartition(".")[2]}
        if key == "typing.Annotated" and args:
            inner, rest = self.qualified(args[0], place, deferred)
            return inner and self._annotate(inner, args[1:], place), rest
        return self._apply(target, head, args, place, deferred), frozenset()

    def type_of(self, written: s.Expression, place: Binding, deferred: bool = False) -> t.Type:
        head, args = _head(written)
        if isinstance(head, s.Dotted):
            target = self._target(head, place, deferred)
            return self._apply(target, head, args, place, deferred)
        if isinstance(written, s.Alternatives):
            return t.union(self._each(written.items, place, deferred))
        if written == s.Literal("None"):
            return t.NONE
        if isinstance(written, s.Call) and (cls := self._constrained(written, place)):
            items = written.args[:1] or filter(None, [written.keyword("item_type")])
            return self._annotate(
                t.Instance(cls, self._each(items, place, deferred)), [written], place
            )
        if (text := text_of(written)) is not None:
            return self.type_of(_unquote(text), place, True)
        shown = written.text if isinstance(written, s.Other) else getattr(written, "source", "")
        return t.Unresolved(shown or "<expression>", "it is not a type that can be read statically")

    def of_statement(self, binding: Binding) -> t.Type:
        """The type of a field, or the type that a name stands for, by this one statement alone."""
        statement, names = binding.statement, self._names
        if binding.scope.is_class and isinstance(statement, s.Assignment) and statement.annotation:
            field, _ = self.qualified(statement.annotation, binding, deferred=True)
            return self._annotate(field or t.ANY, [statement.value or s.ELLIPSIS], binding)
        target = names.unalias(names.follow(binding, statement.name))
        return self._apply(target, s.Dotted((statement.name,)), (), binding, False)

    def key(self, written: s.Expression, place: Binding) -> str:
        """The `Ref.key` of a name from a library that is not read; otherwise empty."""
        target = self._target(written, place, False) if isinstance(written, s.Dotted) else None
        return target.ref.key if isinstance(target, External) else ""

    def factory(self, binding: Binding) -> tuple[str, s.Call] | None:
        """The key of what an assignment calls, such as "typing.NewType", and the call."""
        statement = binding.statement
        if isinstance(statement, s.Assignment) and isinstance(statement.value, s.Call):
            return self.key(statement.value.callee, binding), statement.value
        return None

    def declared_parameters(self, binding: Binding) -> tuple[t.TypeVariable, ...]:
        declared = binding.type_parameters.values()
        return tuple(self._variable(Parameter(each, binding)) for each in declared)

    def _constrained(self, call: s.Call, place: Binding) -> Ref | None:
        """The class behind `constr(...)` or one of its kin."""
        return _CONSTRAINED.get(self.key(call.callee, place))

    def _target(self, name: s.Dotted, place: Binding, deferred: bool) -> Target:
        names = self._names
        target = names.resolve(name, place, as_type=True, deferred=deferred)
        return names.unalias(target) if isinstance(target, Binding) else target

    def _each(
        self, written: Iterable[s.Expression], place: Binding, deferred: bool
    ) -> tuple[t.Type, ...]:
        return tuple([self.type_of(each, place, deferred) for each in written])

    def _apply(
        self,
        target: Target,
        name: s.Dotted,
        args: Sequence[s.Expression],
        place: Binding,
        deferred: bool,
    ) -> t.Type:
        if isinstance(target, Binding):
            return self._defined(target, self._each(args, place, deferred))
        match target:
            case External(ref):
                return self._library(ref, args, place, deferred)
            case Parameter():
                return self._variable(target)
            case Imported():
                return t.Unresolved(str(name), "it is a module, not a type")
            case Missing(reason, origin):
                return t.Unresolved(str(name), reason, origin)

    def _library(
        self, ref: Ref, args: Sequence[s.Expression], place: Binding, deferred: bool
    ) -> t.Type:
        if not self._names.is_unread(ref.module) and "." in ref.qualname:
            return t.Unresolved(ref.qualname, "it is not defined", ref)
        if not args:
            return _BARE.get(ref.key) or t.Instance(ref)
        match ref.key, args:
            case "typing.Optional", [only]:
                return t.union([self.type_of(only, place, deferred), t.NONE])
            case "typing.Union", _:
                return t.union(self._each(args, place, deferred))
            case "typing.Literal", _:
                return t.union(self._literal(arg, place) for arg in args)
            case "typing.Annotated", [inner, *metadata]:
                return self._annotate(self.type_of(inner, place, deferred), metadata, place)
            case "builtins.tuple", [s.Display(())]:
                return t.TupleType(())
            case "builtins.tuple", [item, s.ELLIPSIS]:
                return t.Instance(ref, (self.type_of(item, place, deferred),))
            case "builtins.tuple", _:
                return t.TupleType(self._each(args, place, deferred))
            case "collections.abc.Callable", [parameters, returns]:
                listed = parameters.items if isinstance(parameters, s.Display) else None
                given = None if listed is None else self._each(listed, place, deferred)
                return t.CallableType(given, self.type_of(returns, place, deferred))
        return t.Instance(ref, self._each(args, place, deferred))

    def _annotate(self, inner: t.Type, written: Sequence[s.Expression], place: Binding) -> t.Type:
        metadata = tuple(value_of(self._names, each, place) for each in written)
        if isinstance(inner, t.Annotated):
            return t.Annotated(inner.type, inner.metadata + metadata)
        return t.Annotated(inner, metadata)

    def _literal(self, written: s.Expression, place: Binding) -> t.Type:
        if isinstance(written, s.Literal):
            value = constant_of(written).value
            if isinstance(value, float):
                return t.Unresolved(written.source, "a Literal cannot hold a float")
            return t.NONE if value is None else t.LiteralType(value)
        if isinstance(written, s.Dotted) and len(written.parts) > 1:
            owner = self._target(s.Dotted(written.parts[:-1]), place, True)
            if isinstance(owner, Binding | External):
                return t.LiteralType(t.EnumMember(owner.ref, written.parts[-1]))
        nested = self.type_of(written, place, True)
        members = t.members_of(nested)
        if all(isinstance(each, t.LiteralType | t.NoneType | t.Unresolved) for each in members):
            return nested
        return t.Unresolved(str(nested), "it is not a literal value")

    def _defined(self, binding: Binding, args: tuple[t.Type, ...]) -> t.Type:
        ref = binding.ref
        key, call = self.factory(binding) or ("", None)
        if isinstance(binding.statement, s.Class) or key in CLASS_FACTORIES:
            if self._names.definition(ref) is not binding:
                return t.Unresolved(ref.qualname, "its name is bound again later in its module")
            return t.Instance(ref, args)
        if call and key in _VARIABLE_FACTORIES:
            name = text_of(call.args[0] if call.args else call.keyword("name")) or ref.name
            bound = s.Display(call.args[1:]) if call.args[1:] else call.keyword("bound")
            declaration = s.TypeParameter(name, bound, call.keyword("default"))
            return self._variable(Parameter(declaration, binding))
        if binding in self._open:
            return t.Unresolved(ref.qualname, "it is defined in terms of itself", ref)
        if call and key == "typing.NewType" and len(call.args) == 2:
            self._open.add(binding)
            base = self.type_of(call.args[1], binding)
            self._open.remove(binding)
            return t.NewType(ref, base)
        if self._aliased(binding) is None:
            return t.Unresolved(ref.qualname, "it is a value, not a class or a type alias", ref)
        if self.is_recursive(binding):
            # Unfolding `type A = A | int` would never reach a real type.
            if self._reaches_itself(binding, nested=False):
                return t.Unresolved(ref.qualname, "it is defined in terms of itself", ref)
            return t.AliasType(ref, args)
        alias = self.alias(binding)
        return t.substitute(alias.target, bind(alias.type_parameters, args))

    def _variable(self, parameter: Parameter) -> t.TypeVariable:
        (written, owner), name = parameter, parameter.declaration.name
        if parameter in self._open:  # As in `T: Comparable[T]`.
            return t.TypeVariable(name)
        self._open.add(parameter)
        listed = written.bound.items if isinstance(written.bound, s.Display) else ()
        bound = None if listed or written.bound == s.Literal("None") else written.bound
        variable = t.TypeVariable(
            name,
            bound=self.type_of(bound, owner, True) if bound else None,
            constraints=self._each(listed, owner, True),
            default=self.type_of(written.default, owner, True) if written.default else None,
        )
        self._open.remove(parameter)
        return variable

    def _aliased(self, binding: Binding) -> s.Expression | None:
        """The right-hand side of a type alias in any spelling; None for any other statement."""
        statement = binding.statement
        if isinstance(statement, s.TypeStatement):
            return statement.value
        if not isinstance(statement, s.Assignment):
            return None
        value = statement.value
        if statement.annotation and self.key(statement.annotation, binding) == "typing.TypeAlias":
            return value
        if isinstance(value, s.Call):
            if self._constrained(value, binding):
                return value
            if self.key(value.callee, binding) != "typing.TypeAliasType":
                return None
            return value.args[1] if value.args[1:] else value.keyword("value")
        is_type = isinstance(value, s.Subscript | s.Alternatives) or value == s.Literal("None")
        return value if is_type else None

    def alias(self, binding: Binding) -> AliasFacts:
        """Each use counts the choices between branches that the alias rests on."""
        before = self._names.choices
        if binding not in self._aliases:
            self._aliases[binding] = self._alias(binding), self._names.choices - before
        facts, choices = self._aliases[binding]
        self._names.choices = before + choices
        return facts

    def _alias(self, binding: Binding) -> AliasFacts:
        written = self._aliased(binding)
        assert written is not None
        is_lazy = isinstance(binding.statement, s.TypeStatement)
        target = self.type_of(written, binding, is_lazy)
        if is_lazy:
            return AliasFacts(binding.ref, self.declared_parameters(binding), target)
        _, call = self.factory(binding) or ("", None)
        listed = call and call.keyword("type_params")
        ordered = self._each(listed.items, binding, False) if isinstance(listed, s.Display) else ()
        return AliasFacts(binding.ref, variables_in([*ordered, target]), target)

    def _reaches_itself(self, binding: Binding, *, nested: bool) -> bool:
        pending = [binding]
        seen: set[Binding] = set()
        while pending:
            found = self._mentions(pending.pop(), nested) - seen
            seen |= found
            pending += found
        return binding in seen

    def _aliases_in(self, binding: Binding, nested: bool) -> frozenset[Binding]:
        """The aliases that an alias names; unless `nested`, only those that are its members."""

        def search(written: s.Expression, deferred: bool) -> Iterator[Binding]:
            head, parts = _head(written)
            if isinstance(head, s.Dotted):
                target = self._target(head, binding, deferred)
                key = target.ref.key if isinstance(target, External) else ""
                if isinstance(target, Binding) and self._aliased(target):
                    yield target
                if key == "typing.Annotated":
                    parts = parts[:1]
                elif key == "typing.Literal":
                    parts = [part for part in parts if not isinstance(part, s.Literal)]
                elif not nested and key not in ("typing.Union", "typing.Optional"):
                    parts = ()
            elif isinstance(written, s.Alternatives | s.Display):
                parts = written.items
            elif (text := text_of(written)) is not None:
                parts, deferred = [_unquote(text)], True
            for part in parts:
                yield from search(part, deferred)

        written = self._aliased(binding)
        is_lazy = isinstance(binding.statement, s.TypeStatement)
        return frozenset(search(written, is_lazy) if written else ())


def variables_in(types: Iterable[t.Type]) -> tuple[t.TypeVariable, ...]:
    """The type variables of some types, in the order in which they first appear."""
    parts = (part for each in types for part in t.walk(each))
    variables = (part for part in parts if isinstance(part, t.TypeVariable) and part.name != "Self")
    return tuple(dict.fromkeys(variables))


def _head(written: s.Expression) -> tuple[s.Expression, Sequence[s.Expression]]:
    return (written.value, written.items) if isinstance(written, s.Subscript) else (written, ())


@lru_cache(maxsize=4096)
def _unquote(text: str) -> s.Expression:
    if text != "None" and text.isascii() and all(map(str.isidentifier, text.split("."))):
        return s.Dotted(tuple(text.split(".")))
    from handloom_codegen.read.parser import parse_annotation  # Importing libcst is slow.

    return parse_annotation(text)
