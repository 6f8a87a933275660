"""The code for one record, enum, recursive alias or hooked type."""

import re
from collections.abc import Mapping, Sequence

from handloom.serialization.adapters.base import BuildStyle
from handloom.serialization.hooks import SHIPPED
from handloom.serialization.wire import EXTRA, MODEL_STATE
from handloom_codegen.emit.serializers.shapes import (
    UNSET,
    ShapeWriter,
    field_of,
    in_wire_order,
    is_plain_literal,
    may_be_absent,
)
from handloom_codegen.emit.serializers.symbols import MANY_LEVELS, Symbols
from handloom_codegen.emit.source import Names
from handloom_codegen.emit.text import (
    bracketed,
    call,
    conditional,
    if_line,
    indent,
    literal,
    tuple_of,
)
from handloom_codegen.model.refs import Ref
from handloom_codegen.shapes.model import (
    Alias,
    Collection,
    Custom,
    Dictionary,
    Enumeration,
    Field,
    FixedTuple,
    Literals,
    Named,
    Record,
    Scalar,
    Shape,
    parts_of,
)

_NOT_READ_BY_MSGSPEC = re.compile(r"Json|time|\w*Path")


class DefinitionWriter:
    """A subclass may replace `wire_class`, `write_field` and `conversions`."""

    def __init__(self, shapes: ShapeWriter, name: str) -> None:
        self._shapes = shapes
        self._module = shapes.module
        self._name = name
        self._own = shapes.symbols[name]
        self._stored = self._own.stored.name

    @classmethod
    def write_together(
        cls,
        shapes: ShapeWriter,
        names: Sequence[str],
        styles: Mapping[str, BuildStyle | None],
        *,
        is_recursive: bool,
    ) -> None:
        """Write definitions that may refer to each other, and so are all named first."""
        for name in names:
            title = str(shapes.definitions[name].type)
            shapes.symbols[name] = Symbols.claim(
                shapes.module, title, is_recursive=is_recursive, built_by=styles.get(name)
            )
        for name in names:
            levels = MANY_LEVELS if is_recursive else shapes.levels(shapes.definitions[name])
            shapes.symbols[name].levels = levels
        for name in names:
            cls(shapes, name).write()

    def write(self) -> None:
        match definition := self._shapes.definitions[self._name]:
            case Record():
                self._record(definition)
            case Enumeration():
                self._enumeration(definition)
            case Alias(target):
                self._wrapper(target, [f"return {self._shapes.write(target, 'value', 'at')}"], "{}")
            case Custom(target):
                self._wrapper(target, *self.conversions(definition))

    def _descend(self) -> list[str]:
        if not self._own.is_recursive:
            return []
        return [f"at = {self._shapes.use('deeper')}(at)"]

    def _wrapper(self, target: Shape, writing: list[str], template: str) -> None:
        """The reader checks the JSON itself, since msgspec cannot follow a recursive alias."""
        shapes = self._shapes
        shapes.function(self._own.write.name, f"value: {shapes.any}", [*self._descend(), *writing])
        body = [
            f"wire = {shapes.use('parse')}(data, {shapes.form(target)}, at)",
            f"return {template.format(shapes.read(target, 'wire', 'at'))}",
        ]
        shapes.function(self._own.read.name, f"data: {shapes.any}", body)

    def conversions(self, custom: Custom) -> tuple[list[str], str]:
        """The body of a hooked type's writer, and a template that makes one of what was read."""
        shapes, stored = self._shapes, self._stored
        assert custom.hook is not None
        modules = sorted({custom.hook.unstructure.module, custom.hook.structure.module})
        cls = shapes.class_of(custom.type)
        is_shipped = modules[0].startswith(SHIPPED)  # Those hooks take any type arguments.
        arguments = [cls if is_shipped else self._module.expression(custom.type), f"cls={cls}"]
        arguments.append(f"modules={tuple_of([literal(name) for name in modules])}")
        shapes.declarations.append(call(f"{stored} = {shapes.use('HookedType')}", arguments))
        restored = f"{self._own.read.name}({shapes.use('as_json')}(wire, at), at)"
        body = [
            f"data = {stored}.unstructure(value, at)",
            f"wire = {shapes.write(custom.target, 'data', 'at')}",
            f"{stored}.check(value, {restored}, at)",
            "return wire",
        ]
        return body, f"{stored}.structure({{}}, at)"

    def _enumeration(self, enum: Enumeration) -> None:
        shapes = self._shapes
        values = list(dict.fromkeys(enum.members.values()))
        arguments = [shapes.class_of(enum.type)]
        if enum.is_flag:
            cls, form = "StoredFlag", "list[str]"
            arguments.append("names=" + tuple_of([literal(x) for x in enum.members], column=10))
        else:
            cls, form = "StoredEnum", type(values[0]).__name__ if values else "str"
            if values and is_plain_literal(values) and not enum.is_stub:
                form = shapes.literal_form(values)
            entries = [f"{literal(name)}: {literal(value)}" for name, value in enum.members.items()]
            arguments += (bracketed("stored={", entries, "}", column=4), f"by_name={enum.by_name}")
            arguments += () if enum.whole else ("whole=False",)
        arguments += ("is_stub=True",) if enum.is_stub and enum.whole else ()
        alias = self._module.mention(Ref("typing", "TypeAlias"))
        shapes.declarations.append(
            f"{self._own.form.name}: {alias} = {form}\n\n"
            + call(f"{self._stored} = {shapes.use(cls)}", arguments)
        )

    def _record(self, record: Record) -> None:
        attributes = self.wire_class(record)
        self._own.is_convertible = self._is_convertible_record(record, attributes)
        self._stored_class(record)
        self._record_writer(record)
        self._record_reader(record, attributes)
        self._shapes.serializer(self._own.serializer, Named(self._name), record.type)

    def wire_class(self, record: Record) -> dict[str, str]:
        """Declare the wire form, and return its attribute for each stored name."""
        shapes = self._shapes
        forms = {each.name: shapes.form(each.shape) for each in in_wire_order(record)}
        forms |= {name: forms[each.name] for each in record.fields for name in each.former_names}
        forms |= dict.fromkeys(record.retired, shapes.any)
        required = {each.name for each in record.fields if not may_be_absent(each)}
        unset = unset_type = ""
        if len(required) < len(forms):
            unset, unset_type = map(self._module.use, (UNSET, Ref("msgspec", "UnsetType")))

        # An attribute must not hide a name that the class body uses.
        used = {word for form in forms.values() for word in re.findall(r"(?<!\")\b\w+", form)}
        names = Names({*used, unset, unset_type, "field", "msgspec_field"})
        attributes = {name: _attribute(name, names) for name in forms}
        lines = []
        for name, form in forms.items():
            default = "" if name in required else unset
            if attributes[name] != name:
                options = [f"name={literal(name)}", *[f"default={default}"] * bool(default)]
                default = call(self._module.use(Ref("msgspec", "field")), options)
            form = form if name in required else shapes.or_else(form, unset_type)
            lines.append(f"{attributes[name]}: {form}{default and f' = {default}'}")
        header = f"class {self._own.form.name}({shapes.use('Wire')}):"
        shapes.declarations.append("\n".join([header, *map(indent, lines or ["pass"])]))
        return attributes

    def _stored_class(self, record: Record) -> None:
        fields = [each for each in record.fields if each.name not in MODEL_STATE]
        evaluated = self._shapes.evaluated
        expected = [f"{literal(x.name)}: {evaluated(x.type)}" for x in fields]
        arguments = [evaluated(record.type), bracketed("fields={", expected, "}", column=4)]
        optional = [x.name for x in fields if x.optional and not x.hides_default]
        lists = {"optional": optional, "retired": record.retired}
        arguments += (
            f"{option}={tuple_of([literal(name) for name in names], column=14)}"
            for option, names in lists.items()
            if names
        )
        classes = {each.name: self._arrives_as(each.shape) for each in fields}
        if plain := [f"{literal(name)}: {cls}" for name, cls in classes.items() if cls]:
            arguments.append(bracketed("arrives_as={", plain, "}", column=4))
        if self._own.built_by:
            arguments.append(f"built_by={literal(self._own.built_by)}")
        if not record.has_slots:
            arguments.append("counts_attributes=True")
        if EXTRA in record.by_stored_name:
            arguments.append("keeps_extras=True")
        target = f"{self._stored} = {self._shapes.use('StoredClass')}"
        self._shapes.declarations.append(call(target, arguments))

    def _arrives_as(self, shape: Shape) -> str:
        """The class that an abstract collection arrives as; nothing for any other shape."""
        match self._shapes.nullable(shape) or shape:
            case Collection(kind, abstract=Ref()):
                return kind
            case Dictionary(abstract=Ref()):
                return "dict"
        return ""

    def _record_writer(self, record: Record) -> None:
        shapes, stored = self._shapes, self._stored
        check = [f"value = {stored}.check(value, at)"]
        tests = [f"type(value) is not {stored}.unchecked_class"]
        if not record.has_slots:
            tests.append(f"len(fields := value.__dict__) != {len(record.fields)}")
            check = [f"fields = {stored}.checked_fields(value, at)"]
        if not record.is_dict:
            check = [if_line(tests, "or"), indent(check[0])]
        values = [self.write_field(record, each) for each in in_wire_order(record)]
        form = self._own.form.name
        body = [*self._descend(), *check, call(f"return {form}", values, column=4)]
        shapes.function(self._own.write.name, f"value: {shapes.any}", body, returns=form)

    def write_field(self, record: Record, field: Field) -> str:
        name = literal(field.name)
        if field.name in MODEL_STATE:
            return f"{self._stored}.model_state({name}, value, at)"
        source = field_of(record, field, "value")
        written = self._shapes.write(field.shape, source, f"(at, {name})")
        if record.stores(field):
            return written
        return conditional(self._module.use(UNSET), f"{name} not in value", written)

    def _record_reader(self, record: Record, attributes: dict[str, str]) -> None:
        shapes, stored = self._shapes, self._stored
        body, entries, sources = [], [], {}
        tests = [f"not {stored}.builds_directly"]
        for field in record.fields:
            source = f"wire.{attributes[field.name]}"
            if field.former_names:
                names = (field.name, *field.former_names)
                held = [f"{literal(name)}: wire.{attributes[name]}" for name in names]
                source = self._module.names.claim(f"stored_{attributes[field.name]}")
                arguments = [bracketed("{", held, "}"), "at", f"required={not field.optional}"]
                body.append(call(f"{source} = {shapes.use('renamed_field')}", arguments, column=4))
            sources[field] = source
            value = shapes.read(field.shape, source, f"(at, {literal(field.name)})")
            if field.optional:
                unset = self._module.use(UNSET)
                tests.append(f"{source} is {unset}")
                value = value if value == source else conditional(unset, tests[-1], value)
            entries.append(f"{literal(field.name)}: {value}")
        fields = bracketed("{", entries, "}", column=13)
        rebuild = call(f"return {stored}.rebuild", [fields, "at"], column=8)
        if self._own.built_by:
            direct = shapes.build(self._name, sources, "at", blanks=f"{stored}.blanks")
            body += (if_line(tests, "or"), indent(rebuild), *direct, "return value")
        else:
            body.append(rebuild)
        above = shapes.msgspec_first(Named(self._name))
        shapes.function(self._own.read.name, f"wire: {self._own.form.name}", body, above=above)

    def _is_convertible_record(self, record: Record, attributes: dict[str, str]) -> bool:
        return bool(self._own.built_by and not self._own.is_recursive) and all(
            not x.former_names and attributes[x.name] == x.name and self._is_convertible(x.shape)
            for x in record.fields
        )

    def _is_convertible(self, shape: Shape) -> bool:
        """Whether msgspec, given the checked wire form, makes just what our reader would."""
        if inner := self._shapes.nullable(shape):
            return self._is_convertible(inner)
        match shape:
            case Scalar(name):
                return not _NOT_READ_BY_MSGSPEC.fullmatch(name)
            case Literals():
                return is_plain_literal(shape.values)
            case (
                Collection("list" | "tuple", _, None)
                | FixedTuple()
                | Dictionary(Scalar("str"), _, None)
            ):
                return all(map(self._is_convertible, parts_of(shape)))
            case Named(name) if isinstance(enum := self._shapes.definitions[name], Enumeration):
                return (
                    enum.whole and not enum.by_name and is_plain_literal([*enum.members.values()])
                )
            case Named(name):
                return self._shapes.symbols[name].is_convertible
        return False


def _attribute(name: str, names: Names) -> str:
    is_usable = name.isidentifier() and name.isascii() and not name.startswith("_")
    if is_usable and name not in names:
        return names.claim(name)
    return names.claim(re.sub(r"\W|^(?=\d)|^$", "x", name, flags=re.ASCII).lstrip("_") + "_")
