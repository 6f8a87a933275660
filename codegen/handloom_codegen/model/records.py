"""Classes made of fields: what each library would build from a class statement."""

import sys
from enum import Enum

from msgspec import Struct
from msgspec.structs import replace

from handloom_codegen.model import classes
from handloom_codegen.model.facts import Attribute, Catalog, ClassFacts, FunctionFacts
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.model.types import ANY, Annotated, Instance, Type, key_of, substitute
from handloom_codegen.model.values import Call, Name, Opaque, Value, callee_key


class RecordKind(Enum):
    ATTRS = "attrs"
    DATACLASS = "dataclass"
    NAMED_TUPLE = "NamedTuple"
    TYPED_DICT = "TypedDict"
    PYDANTIC = "pydantic"
    MSGSPEC = "msgspec"


class Field(Struct, frozen=True, gc=False):
    name: str
    """The attribute that holds it."""
    init_name: str
    """The constructor's keyword for it."""
    type: Type
    owner: Ref
    """The class that declares it."""
    has_default: bool
    """For a TypedDict, whether the key may be left out."""
    kw_only: bool
    is_init_var: bool
    """A dataclass `InitVar`: the constructor takes it, but no attribute holds it."""
    in_init: bool = True
    has_converter: bool = False
    specifier: Call | None = None
    """Its call of `attrs.field`, `pydantic.Field` or the like."""
    assigned: Value | None = None
    """What follows its `=`, which may be a constant that holds such a call."""
    varies: bool = False
    """Whether the live class may annotate it otherwise."""
    hides_default: bool = False
    """Whether its default is computed, and so may prove to be a `Field(...)` that gives none."""

    @property
    def site(self) -> Site:
        return Site(self.owner.member(self.name))


class RecordClass(Struct, frozen=True, gc=False):
    type: Instance
    kind: RecordKind
    fields: tuple[Field, ...]
    """Inherited ones included, in the library's order, with type arguments filled in."""
    has_post_init: bool
    custom_init: bool
    """Whether `__init__` is hand-written or switched off, so that `fields` do not describe it."""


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
    "sqlmodel.main.Field",
)
_POST_INITS = {"__attrs_pre_init__", "__attrs_post_init__", "__post_init__", "model_post_init"}
_NO_DEFAULT = (None, Opaque("..."))
"""To pydantic, `...` means required."""


def record_of(catalog: Catalog, instance: Instance) -> RecordClass | None:
    """Describe a class as a record, if it is one or inherits from one."""
    chain = classes.lineage(catalog, instance)
    declared = [_Declared.of(catalog, facts) for facts, _ in chain]
    nearest = next(filter(None, declared), None)
    if nearest is None:
        return None

    kind = nearest.kind
    fields: dict[str, Field] = {}
    has_post_init = custom_init = False
    for (facts, arguments), each in zip(reversed(chain), reversed(declared), strict=True):
        has_post_init |= not _POST_INITS.isdisjoint(facts.methods)
        # Bases come first, so the nearest record and the classes below it have the last word.
        custom_init = not each.makes_init if each else custom_init or "__init__" in facts.methods
        if each is None and kind is RecordKind.PYDANTIC:
            each = _Declared(catalog, facts, kind, None, {})  # It collects from mixins too.
        for field in each.fields() if each and each.kind is kind else ():
            if field.name in fields and kind is RecordKind.ATTRS:
                del fields[field.name]  # attrs moves a redefined field to the end.
            if arguments:
                field = replace(field, type=substitute(field.type, arguments))
            fields[field.name] = field
    return RecordClass(instance, kind, tuple(fields.values()), has_post_init, custom_init)


def has_slots(catalog: Catalog, record: RecordClass) -> bool:
    """Whether instances are likely to have no `__dict__`. The live class has the last word."""
    if record.kind not in (RecordKind.ATTRS, RecordKind.DATACLASS):
        return True
    for facts, _ in classes.lineage(catalog, record.type):
        declared = _Declared.of(catalog, facts)
        slots = declared and declared.option("slots")
        if slots is None and declared:
            slots = declared.decorator in _ATTRS_DEFINE
        if not (slots or any(each.name == "__slots__" for each in facts.attributes)):
            return False
    return True


class _Declared(Struct, frozen=True):
    """One class statement that a library turns into a record, without what it inherits."""

    catalog: Catalog
    facts: ClassFacts
    kind: RecordKind
    decorator: str | None
    """The `Ref.key` of the one that makes it a record."""
    options: dict[str, Value]
    """The keywords of that decorator and of the class statement."""

    @staticmethod
    def of(catalog: Catalog, facts: ClassFacts) -> "_Declared | None":
        options = dict(facts.keywords)
        for decorator in classes.decorators_of(catalog, facts):
            if kind := _DECORATORS.get(key := callee_key(decorator) or ""):
                options.update(decorator.keywords if type(decorator) is Call else ())
                return _Declared(catalog, facts, kind, key, options)
        base = classes.find_base(catalog, Instance(facts.ref), *_BASES) if facts.bases else None
        # A NamedTuple's subclass is an ordinary class, whose annotations add no fields.
        if base is None or (
            base.ref.key == "typing.NamedTuple"
            and "typing.NamedTuple" not in (key_of(each) for each in facts.bases)
        ):
            return None
        return _Declared(catalog, facts, _BASES[base.ref.key], None, options)

    def option(self, name: str) -> object:
        return classes.constant(self.catalog, self.options[name]) if name in self.options else None

    @property
    def makes_init(self) -> bool:
        return self.option("init") is not False and "__init__" not in self.facts.methods

    def fields(self) -> list[Field]:
        annotated, specs = [], {}
        for attribute in self.facts.attributes:
            if "ClassVar" not in attribute.qualifiers:
                if attribute.type or attribute.qualifiers:
                    annotated.append(attribute)
                if spec := self._spec(attribute):
                    specs[attribute.name] = spec

        is_attrs = self.kind is RecordKind.ATTRS
        kw_only = self.option("kw_only") is True or self.kind is RecordKind.PYDANTIC
        fields = []
        for attribute in self._chosen(annotated, specs):
            name, qualifiers = attribute.name, attribute.qualifiers
            if "KW_ONLY" in qualifiers:
                kw_only = True
                continue
            spec = specs.get(name)
            field = Field(
                name=name,
                init_name=name.lstrip("_") if is_attrs else name,
                type=attribute.type or ANY,
                owner=self.facts.ref,
                has_default=self._has_default(attribute, spec),
                kw_only=kw_only,
                is_init_var="InitVar" in qualifiers,
                assigned=attribute.value,
                varies=attribute.varies,
                hides_default=self._hides_default(attribute, spec),
            )
            fields.append(self._specified(field, attribute, spec) if spec else field)
        return fields

    def _chosen(self, annotated: list[Attribute], specs: dict[str, Call]) -> list[Attribute]:
        """The attributes that the library takes for fields."""
        if self.kind is RecordKind.ATTRS:
            by_annotation = self.option("auto_attribs")
            if by_annotation is None:
                is_complete = not specs or specs.keys() <= {each.name for each in annotated}
                guesses = self.decorator in _ATTRS_DEFINE and is_complete
                by_annotation = guesses or self.decorator == "attrs.dataclass"
            if not by_annotation:
                return [each for each in self.facts.attributes if each.name in specs]
        elif self.kind is RecordKind.PYDANTIC:
            public = (each for each in annotated if not each.name.startswith("_"))
            return [each for each in public if each.name != "model_config"]
        return annotated

    def _spec(self, attribute: Attribute) -> Call | None:
        metadata = attribute.type.metadata if type(attribute.type) is Annotated else ()
        for value in (attribute.value, *metadata):
            call = classes.evaluate(self.catalog, value) if type(value) is Call else None
            if type(call) is Call and callee_key(call) in _SPECIFIERS:
                return call
        return None

    def _specified(self, field: Field, attribute: Attribute, spec: Call) -> Field:
        """A field with what its call of `attrs.field` or the like says."""
        alias, init, kw_only = (
            classes.constant(self.catalog, spec.keyword(name))
            for name in ("alias", "init", "kw_only")
        )
        given_type = None if attribute.type else spec.keyword("type")
        return replace(
            field,
            init_name=alias if isinstance(alias, str) else field.init_name,
            type=Instance(given_type.ref) if isinstance(given_type, Name) else field.type,
            in_init=init is not False,
            kw_only=field.kw_only if kw_only is None else bool(kw_only),
            has_converter=spec.keyword("converter") is not None,
            specifier=spec,
        )

    def _has_default(self, attribute: Attribute, spec: Call | None) -> bool:
        if not self.decorator and self.kind is RecordKind.TYPED_DICT:
            optional = self.option("total") is False and "Required" not in attribute.qualifiers
            return optional or "NotRequired" in attribute.qualifiers
        value = attribute.value
        if spec is None:
            return value not in _NO_DEFAULT
        # The assigned value is a default unless it is the call to `field()`.
        defaults = [
            None if value and classes.evaluate(self.catalog, value) == spec else value,
            *spec.args[:1],
            *map(spec.keyword, ("default", "factory", "default_factory")),
        ]
        is_written = any(each not in _NO_DEFAULT for each in defaults)
        return is_written or self._has_default_method(attribute.name)

    def _hides_default(self, attribute: Attribute, spec: Call | None) -> bool:
        value = attribute.value and classes.evaluate(self.catalog, attribute.value)
        if type(value) is not Call or value == spec:
            return False
        callee = value.callee
        return not (type(callee) is Name and callee.ref.package in sys.stdlib_module_names)

    def _has_default_method(self, name: str) -> bool:
        """Look for attrs' `@name.default`."""
        ref = self.facts.ref
        names = self.facts.methods if self.kind is RecordKind.ATTRS else ()
        methods = (self.catalog.lookup(ref.member(method)) for method in names)
        decorator = Name(ref.member(name).member("default"))
        return any(isinstance(m, FunctionFacts) and decorator in m.decorators for m in methods)
