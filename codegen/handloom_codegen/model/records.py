"""Classes made of fields, and enums: what each library would build from a class statement."""

from collections.abc import Iterator
from enum import Enum

from msgspec import Struct
from msgspec.structs import replace

from handloom_codegen.model.classes import (
    ancestors,
    class_facts,
    constant,
    decorators_of,
    evaluate,
    find_base,
    lineage,
)
from handloom_codegen.model.facts import Attribute, Catalog, ClassFacts, FunctionFacts
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.model.types import ANY, Annotated, Instance, Type, key_of, substitute
from handloom_codegen.model.values import Call, Name, Opaque, Value, callee_key, keyword_of


class RecordKind(Enum):
    ATTRS = "attrs"
    DATACLASS = "dataclass"
    NAMED_TUPLE = "NamedTuple"
    TYPED_DICT = "TypedDict"
    PYDANTIC = "pydantic"
    MSGSPEC = "msgspec"


class Field(Struct, frozen=True):
    name: str
    """The attribute that holds it."""
    init_name: str
    """The constructor's keyword for it."""
    type: Type
    owner: Ref
    """The class that declares it."""
    has_default: bool
    """For a TypedDict, whether the key may be left out."""
    in_init: bool
    kw_only: bool
    is_init_var: bool
    """A dataclass `InitVar`: the constructor takes it, but no attribute holds it."""
    has_converter: bool
    specifier: Call | None
    """Its call of `attrs.field`, `pydantic.Field` or the like."""

    @property
    def site(self) -> Site:
        return Site(self.owner.member(self.name))


class Record(Struct, frozen=True):
    type: Instance
    kind: RecordKind
    fields: tuple[Field, ...]
    """Inherited ones included, in the library's order, with type arguments filled in."""
    has_post_init: bool
    custom_init: bool
    """Whether `__init__` is hand-written or switched off, so that `fields` do not describe it."""


class Enumeration(Struct, frozen=True):
    ref: Ref
    members: tuple[tuple[str, Value], ...]
    is_flag: bool


_ATTRS_DEFINE = ("attrs.define", "attrs.frozen", "attrs.mutable")
_DECORATORS = {
    **dict.fromkeys(_ATTRS_DEFINE, RecordKind.ATTRS),
    "attrs.s": RecordKind.ATTRS,
    "attrs.attrs": RecordKind.ATTRS,
    "attrs.attributes": RecordKind.ATTRS,
    "attrs.dataclass": RecordKind.ATTRS,
    "dataclasses.dataclass": RecordKind.DATACLASS,
    "pydantic.dataclass": RecordKind.DATACLASS,
}
_BASES = {
    "typing.NamedTuple": RecordKind.NAMED_TUPLE,
    "typing.TypedDict": RecordKind.TYPED_DICT,
    "pydantic.BaseModel": RecordKind.PYDANTIC,
    "pydantic.RootModel": RecordKind.PYDANTIC,
    "msgspec.Struct": RecordKind.MSGSPEC,
}
_SPECIFIERS = (
    "attrs.field",
    "attrs.ib",
    "attrs.attrib",
    "attrs.attr",
    "dataclasses.field",
    "msgspec.field",
    "pydantic.Field",
)
_POST_INITS = {"__attrs_pre_init__", "__attrs_post_init__", "__post_init__", "model_post_init"}
_FLAGS = ("enum.Flag", "enum.IntFlag")
_ENUMS = ("enum.Enum", "enum.IntEnum", "enum.StrEnum", "enum.ReprEnum", *_FLAGS)


def record_of(catalog: Catalog, instance: Instance) -> Record | None:
    """Describe a class as a record, if it is one or inherits from one."""
    classes = list(lineage(catalog, instance))
    declared = [_Declared.of(catalog, facts) for facts, _ in classes]
    nearest = next(filter(None, declared), None)
    if nearest is None:
        return None

    fields: dict[str, Field] = {}
    for (facts, arguments), each in zip(reversed(classes), reversed(declared), strict=True):
        if each is None and nearest.kind is RecordKind.PYDANTIC:
            each = _Declared(catalog, facts, nearest.kind, None)  # It collects from mixins too.
        for field in each.fields() if each and each.kind is nearest.kind else ():
            if nearest.kind is RecordKind.ATTRS:
                fields.pop(field.name, None)  # attrs moves a redefined field to the end.
            type_ = substitute(field.type, arguments)
            fields[field.name] = field if type_ is field.type else replace(field, type=type_)

    writes_init = any(
        "__init__" in facts.methods for facts, _ in classes[: declared.index(nearest)]
    )
    return Record(
        type=instance,
        kind=nearest.kind,
        fields=tuple(fields.values()),
        has_post_init=any(_POST_INITS.intersection(facts.methods) for facts, _ in classes),
        custom_init=writes_init or not nearest.makes_init,
    )


def enum_of(catalog: Catalog, ref: Ref) -> Enumeration | None:
    facts = class_facts(catalog, ref)
    bases = {base.ref.key for base in ancestors(catalog, Instance(ref))}
    if facts is None or bases.isdisjoint(_ENUMS):
        return None
    members = tuple(
        (attribute.name, attribute.value)
        for attribute in facts.attributes
        if attribute.value is not None
        and not attribute.name.startswith("__")
        and not (attribute.name.startswith("_") and attribute.name.endswith("_"))
        and callee_key(attribute.value) != "enum.nonmember"
    )
    return Enumeration(ref, members, is_flag=not bases.isdisjoint(_FLAGS))


class _Declared(Struct, frozen=True):
    """One class statement that a library turns into a record, without what it inherits."""

    catalog: Catalog
    facts: ClassFacts
    kind: RecordKind
    decorator: Value | None

    @staticmethod
    def of(catalog: Catalog, facts: ClassFacts) -> "_Declared | None":
        for decorator in decorators_of(catalog, facts):
            if kind := _DECORATORS.get(callee_key(decorator) or ""):
                return _Declared(catalog, facts, kind, decorator)
        base = find_base(catalog, Instance(facts.ref), *_BASES) if facts.bases else None
        # A NamedTuple's subclass is an ordinary class, whose annotations add no fields.
        if base is None or (
            base.ref.key == "typing.NamedTuple"
            and "typing.NamedTuple" not in (key_of(each) for each in facts.bases)
        ):
            return None
        return _Declared(catalog, facts, _BASES[base.ref.key], None)

    def option(self, name: str) -> object:
        value = keyword_of(self.decorator, name) or dict(self.facts.keywords).get(name)
        return constant(self.catalog, value)

    @property
    def makes_init(self) -> bool:
        return self.option("init") is not False and "__init__" not in self.facts.methods

    def fields(self) -> Iterator[Field]:
        kw_only = self.option("kw_only") is True or self.kind is RecordKind.PYDANTIC
        for attribute in self._field_attributes():
            if "KW_ONLY" in attribute.qualifiers:
                kw_only = True
            else:
                yield self._field(attribute, kw_only)

    def _field_attributes(self) -> list[Attribute]:
        attributes = [each for each in self.facts.attributes if "ClassVar" not in each.qualifiers]
        annotated = [each for each in attributes if each.type or each.qualifiers]
        if self.kind is RecordKind.PYDANTIC:
            public = (each for each in annotated if not each.name.startswith("_"))
            return [each for each in public if each.name != "model_config"]
        if self.kind is not RecordKind.ATTRS:
            return annotated
        specified = [each for each in attributes if self._spec(each)]
        by_annotation = self.option("auto_attribs")
        if by_annotation is None:
            key = callee_key(self.decorator)
            guesses = key in _ATTRS_DEFINE and all(each in annotated for each in specified)
            by_annotation = guesses or key == "attrs.dataclass"
        return annotated if by_annotation else specified

    def _spec(self, attribute: Attribute) -> Call | None:
        metadata = attribute.type.metadata if isinstance(attribute.type, Annotated) else ()
        for value in (attribute.value, *metadata):
            call = evaluate(self.catalog, value) if isinstance(value, Call) else None
            if isinstance(call, Call) and callee_key(call) in _SPECIFIERS:
                return call
        return None

    def _field(self, attribute: Attribute, kw_only: bool) -> Field:
        spec = self._spec(attribute)

        def setting(name: str) -> object:
            return constant(self.catalog, spec.keyword(name)) if spec else None

        alias = setting("alias")
        private = attribute.name.lstrip("_") if self.kind is RecordKind.ATTRS else attribute.name
        own_kw_only = setting("kw_only")
        given_type = keyword_of(spec, "type")
        return Field(
            name=attribute.name,
            init_name=alias if isinstance(alias, str) else private,
            type=attribute.type
            or (Instance(given_type.ref) if isinstance(given_type, Name) else ANY),
            owner=self.facts.ref,
            has_default=self._has_default(attribute, spec),
            in_init=setting("init") is not False,
            kw_only=kw_only if own_kw_only is None else bool(own_kw_only),
            is_init_var="InitVar" in attribute.qualifiers,
            has_converter=keyword_of(spec, "converter") is not None,
            specifier=spec,
        )

    def _has_default(self, attribute: Attribute, spec: Call | None) -> bool:
        if self.kind is RecordKind.TYPED_DICT:
            optional = self.option("total") is False and "Required" not in attribute.qualifiers
            return optional or "NotRequired" in attribute.qualifiers
        if not (spec or attribute.value):
            return False
        # The assigned value is a default unless it is the call to `field()`.
        value = attribute.value
        defaults = [None if spec and value and evaluate(self.catalog, value) == spec else value]
        if spec:
            defaults += [
                *spec.args[:1],
                *map(spec.keyword, ("default", "factory", "default_factory")),
            ]
        # To pydantic, `...` means required.
        is_written = any(each is not None and each != Opaque("...") for each in defaults)
        return is_written or bool(spec and self._has_default_method(attribute.name))

    def _has_default_method(self, name: str) -> bool:
        """Look for attrs' `@name.default`."""
        ref = self.facts.ref
        names = self.facts.methods if self.kind is RecordKind.ATTRS else ()
        methods = (self.catalog.lookup(ref.member(method)) for method in names)
        decorator = Name(ref.member(name).member("default"))
        return any(isinstance(m, FunctionFacts) and decorator in m.decorators for m in methods)
