"""The generator's `Catalog`: facts about any definition, worked out when first asked for."""

from collections.abc import Iterator, Sequence
from functools import cache

from msgspec.structs import replace

from handloom_codegen.model import facts, types as t
from handloom_codegen.model.payloads import payload_facts
from handloom_codegen.model.refs import Location, Ref, Site
from handloom_codegen.model.values import Value
from handloom_codegen.read import summary as s
from handloom_codegen.read.sources import Sources
from handloom_codegen.resolve.annotations import CLASS_FACTORIES, Annotations, variables_in
from handloom_codegen.resolve.functional import functional_class
from handloom_codegen.resolve.names import Names
from handloom_codegen.resolve.scopes import Binding
from handloom_codegen.resolve.values import assigned_value, constant_of, text_of, value_of

SETTINGS = Location("pyproject.toml")


class SourceCatalog:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.names = Names(sources)
        self.annotations = Annotations(self.names)
        self._facts: dict[Ref, facts.Facts | None] = {}
        self.ancestries: dict[Ref, Sequence[t.Instance]] = {}
        self.decorators = cache(self._decorators)
        self._positioned = cache(sources.summary_with_positions)

    def lookup(self, ref: Ref) -> facts.Facts | None:
        if ref not in self._facts:
            binding = self.names.definition(ref)
            self._facts[ref] = self._describe(binding) if binding else payload_facts(self, ref)
        return self._facts[ref]

    def is_installed(self, ref: Ref) -> bool:
        return not self.sources.is_own(ref.module)

    def public_path(self, ref: Ref) -> Ref:
        return self.names.public_path(ref)

    def locate(self, site: Site) -> Location:
        binding = self.names.definition(site.ref)
        if binding:
            return self.place(binding, site.decorator, site.parameter)
        # The field of a class made by a call, say, has no statement of its own.
        owner = site.ref.qualname.rpartition(".")[0]
        return self.locate(Site(Ref(site.ref.module, owner))) if owner else SETTINGS

    def place(
        self, binding: Binding, decorator: int | None = None, parameter: str | None = None
    ) -> Location:
        """Find a statement by reading its module again, this time with positions."""
        path = binding.scope.module.file.path
        node: object = self._positioned(path)
        for outer in reversed(binding.outwards):
            assert isinstance(node, s.Summary | s.Class | s.Function)
            node = node.body[outer.index]
        if isinstance(node, s.Class | s.Function) and decorator is not None:
            node = node.decorators[decorator]
        elif isinstance(node, s.Function):
            node = next((each for each in node.parameters if each.name == parameter), node)
        assert isinstance(node, s.Binding | s.Decorator | s.Parameter)
        return Location(self.sources.display_path(path), *node.at)

    def _decorators(self, binding: Binding) -> tuple[Value, ...]:
        written: Sequence[s.Decorator] = getattr(binding.statement, "decorators", ())
        return tuple([value_of(self.names, each.value, binding) for each in written])

    def _describe(self, binding: Binding) -> facts.Facts | None:
        statement, annotations = binding.statement, self.annotations
        if isinstance(statement, s.Class):
            return self._class(binding, statement)
        if isinstance(statement, s.Function):
            return self._function(binding, statement)
        key, call = annotations.factory(binding) or ("", None)
        if call and key in CLASS_FACTORIES:
            return functional_class(self.names, annotations, binding, key, call)
        if annotations.is_recursive(binding):
            return annotations.alias(binding)
        value = assigned_value(self.names, binding)
        return facts.VariableFacts(binding.ref, value) if value else None

    def _class(self, binding: Binding, statement: s.Class) -> facts.ClassFacts:
        choices = self.names.choices
        bases = tuple(self._base(each, binding) for each in statement.bases)
        bases_vary = self.names.choices > choices
        listing = [b for b in bases if t.key_of(b) in ("typing.Generic", "typing.Protocol")]
        methods = (each.name for each in statement.body if isinstance(each, s.Function))
        return facts.ClassFacts(
            ref=binding.ref,
            bases=bases,
            type_parameters=self.annotations.declared_parameters(binding)
            or variables_in([*listing, *bases]),
            keywords=tuple(
                (key, value_of(self.names, value, binding)) for key, value in statement.keywords
            ),
            decorators=self.decorators(binding),
            attributes=tuple(self._attributes(binding)),
            methods=tuple(dict.fromkeys(methods)),
            assigned=statement.assigned,
            is_stub=statement.guard.is_conditional and len(binding.same_name) > 1,
            bases_vary=bases_vary,
        )

    def _base(self, written: s.Expression, binding: Binding) -> t.Instance | t.Unresolved:
        base = self.annotations.type_of(written, binding)
        if isinstance(base, t.Instance | t.Unresolved):
            return base
        if isinstance(base, t.TupleType):
            return t.builtin("tuple", *(t.union(base.items),) if base.items else ())
        return t.Unresolved(str(base), "it is not a class")

    def _attributes(self, owner: Binding) -> Iterator[facts.Attribute]:
        """Return one attribute for each name, however many statements annotate or assign it."""
        found: dict[str, facts.Attribute] = {}
        deferred = owner.scope.module.defers_annotations
        for binding in owner.body.bindings:
            statement = binding.statement
            if not isinstance(statement, s.Assignment):
                continue
            name = statement.name
            if name in found and statement.guard.is_fallback:
                found[name] = replace(found[name], varies=True)
                self.names.branches.add(tuple(binding.same_name))
                continue
            earlier = found.get(name) or facts.Attribute(name, None)
            type_, qualifiers = earlier.type, earlier.qualifiers
            choices = self.names.choices
            if written := statement.annotation:
                type_, qualifiers = self.annotations.qualified(written, binding, deferred)
            varies = self.names.choices > choices
            value = self._config(binding) or assigned_value(self.names, binding) or earlier.value
            found[name] = facts.Attribute(name, type_, value, qualifiers, varies)
        return iter(found.values())

    def _config(self, binding: Binding) -> Value | None:
        """Read pydantic's `model_config = {...}` as the call of `dict` that it is short for."""
        match binding.statement:
            case s.Assignment(name="model_config", value=s.Mapping(entries)):
                keywords = tuple((text_of(key) or "**", value) for key, value in entries)
                return value_of(self.names, s.Call(s.Dotted(("dict",)), (), keywords), binding)
        return None

    def _function(self, binding: Binding, statement: s.Function) -> facts.FunctionFacts:
        varying = set()

        def annotation(name: str, written: s.Expression | None) -> t.Type | None:
            choices = self.names.choices
            type_ = self.annotations.annotation(written, binding) if written else None
            if self.names.choices > choices:
                varying.add(name)
            return type_

        return facts.FunctionFacts(
            ref=binding.ref,
            parameters=tuple(
                facts.Parameter(
                    p.name,
                    annotation(p.name, p.annotation),
                    facts.ParameterKind[p.kind],
                    p.has_default,
                    constant_of(p.literal) if p.literal else None,
                )
                for p in statement.parameters
            ),
            returns=annotation("return", statement.returns),
            is_async=statement.is_async,
            is_generator=statement.is_generator,
            decorators=self.decorators(binding),
            doc=text_of(statement.doc),
            varying=frozenset(varying),
        )
