"""The code for one record, enum, recursive alias or hooked type."""

import keyword
import re

from handloom.serialization.wire import FIELDS_SET
from handloom_codegen.emit.serializers.steps import (
    UNSET,
    Steps,
    either,
    in_wire_order,
    is_plain_literal,
    may_be_absent,
    tuple_of,
)
from handloom_codegen.emit.source import Names, bracketed, call, indent, literal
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
    names_in,
    parts_of,
)

_NOT_READ_BY_MSGSPEC = re.compile(r"Json|time|\w*Path")


class DefinitionWriter:
    def __init__(self, steps: Steps, name: str) -> None:
        self._steps = steps
        self._module = steps.module
        self._name = name
        self._home = steps.homes[name]
        self._table = self._home.table.name

    def write(self) -> None:
        match definition := self._steps.definitions[self._name]:
            case Record():
                self._record(definition)
            case Enumeration():
                self._enumeration(definition)
            case Alias(target):
                self._steps.function(
                    self._home.write.name,
                    f"value: {self._steps.any}",
                    self._steps.any,
                    [*self._descend(), f"return {self._steps.write(target, 'value', 'at')}"],
                )
                self._parsing_reader(target, "{}")
            case Custom():
                self._custom(definition)

    def _descend(self) -> list[str]:
        if not self._home.is_recursive:
            return []
        return [f"at = {self._steps.use('problems', 'deeper')}(at)"]

    def _parsing_reader(self, target: Shape, template: str) -> None:
        """A reader of unchecked JSON, since a form cannot refer to itself through an alias."""
        steps = self._steps
        body = [
            f"wire = {steps.use('wire', 'parse')}(data, {steps.form(target)}, at)",
            f"return {template.format(steps.read(target, 'wire', 'at'))}",
        ]
        steps.function(self._home.read.name, f"data: {steps.any}", steps.any, body)

    def _custom(self, custom: Custom) -> None:
        steps, table = self._steps, self._table
        assert custom.hook is not None
        homes = sorted({custom.hook.unstructure.module, custom.hook.structure.module})
        arguments = [self._module.expression(custom.type), steps.class_of(custom.type)]
        arguments.append(tuple_of([literal(home) for home in homes]))
        steps.declarations.append(call(f"{table} = {steps.use('hooks', 'Hooked')}", arguments))
        restored = f"{self._home.read.name}({steps.use('wire', 'as_json')}(wire, at), at)"
        body = [
            *self._descend(),
            f"data = {table}.unstructure(value, at)",
            f"wire = {steps.write(custom.target, 'data', 'at')}",
            f"{table}.check(value, {restored}, at)",
            "return wire",
        ]
        steps.function(self._home.write.name, f"value: {steps.any}", steps.any, body)
        self._parsing_reader(custom.target, f"{table}.structure({{}}, at)")

    def _enumeration(self, enum: Enumeration) -> None:
        steps = self._steps
        values = list(dict.fromkeys(enum.members.values()))
        arguments = [steps.class_of(enum.type)]
        if enum.is_flag:
            cls, form = "Flags", "list[str]"
            arguments.append(tuple_of([literal(name) for name in enum.members], column=4))
        else:
            cls, form = "Members", "int" if values else "str"
            if values and is_plain_literal(values):
                form = steps.literal_form(values)
            entries = [f"{literal(name)}: {literal(value)}" for name, value in enum.members.items()]
            arguments += (bracketed("{", entries, "}", column=4), f"by_name={enum.by_name}")
            arguments += () if enum.whole else ("whole=False",)
        alias = self._module.mention(Ref("typing", "TypeAlias"))
        steps.declarations.append(
            f"{self._home.form.name}: {alias} = {form}\n\n"
            + call(f"{self._table} = {steps.use('enums', cls)}", arguments)
        )

    def _record(self, record: Record) -> None:
        attributes = self._wire_class(record)
        self._table_of(record)
        self._record_writer(record)
        self._record_reader(record, attributes)
        self._shortcut(record, attributes)
        self._steps.serializer(self._home.serializer, Named(self._name), record.type)

    def _wire_class(self, record: Record) -> dict[str, str]:
        """Declare the wire form, and return its attribute for each stored name."""
        steps = self._steps
        forms = {each.name: steps.form(each.shape) for each in in_wire_order(record)}
        forms |= {name: forms[each.name] for each in record.fields for name in each.former_names}
        forms |= dict.fromkeys(record.retired, steps.any)
        required = {each.name for each in record.fields if not may_be_absent(each)}
        unset = unset_type = ""
        if len(required) < len(forms):
            unset, unset_type = (
                self._module.use(Ref("msgspec", x)) for x in ("UNSET", "UnsetType")
            )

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
            form = form if name in required else steps.or_else(form, unset_type)
            lines.append(f"{attributes[name]}: {form}{default and f' = {default}'}")
        header = f"class {self._home.form.name}({steps.use('wire', 'Wire')}):"
        steps.declarations.append("\n".join([header, *map(indent, lines or ["pass"])]))
        return attributes

    def _table_of(self, record: Record) -> None:
        module = self._module
        fields = [each for each in record.fields if each.name != FIELDS_SET]
        expected = [f"{literal(x.name)}: {self._steps.evaluated(x.type)}" for x in fields]
        arguments = [self._steps.evaluated(record.type), bracketed("{", expected, "}", column=4)]
        lists = {"optional": [x.name for x in fields if x.optional], "retired": record.retired}
        arguments += (
            f"{option}={tuple_of([literal(name) for name in names], column=14)}"
            for option, names in lists.items()
            if names
        )
        if plain := [f"{literal(x.name)}: {cls}" for x in fields if (cls := self._plain(x.shape))]:
            arguments.append(bracketed("plain={", plain, "}", column=4))
        cls = self._steps.use("records", "Record")
        target = f"{self._table}: {cls}[{module.annotation(record.type)}] = {cls}"
        self._steps.declarations.append(call(target, arguments))

    def _plain(self, shape: Shape) -> str:
        """The class that an abstract collection arrives as; nothing for any other shape."""
        match self._steps.nullable(shape) or shape:
            case Collection(kind, abstract=Ref()):
                return kind
            case Dictionary(abstract=Ref()):
                return "dict"
        return ""

    def _record_writer(self, record: Record) -> None:
        steps, table = self._steps, self._table
        check = [f"value = {table}.check(value, at)"]
        if not record.is_dict:
            check = [f"if type(value) is not {table}.unchecked_class:", indent(check[0])]
        values = [self._write_field(record, each) for each in in_wire_order(record)]
        form = self._home.form.name
        body = [*self._descend(), *check, call(f"return {form}", values, column=4)]
        steps.function(self._home.write.name, f"value: {steps.any}", form, body)

    def _write_field(self, record: Record, field: Field) -> str:
        name = literal(field.name)
        if field.name == FIELDS_SET:
            return f"{self._table}.fields_set(value)"
        source = f"value[{name}]" if record.is_dict else f"value.{field.name}"
        written = self._steps.write(field.shape, source, f"(at, {name})")
        if record.stores(field):
            return written
        return either(self._module.use(UNSET), f"{name} not in value", written)

    def _record_reader(self, record: Record, attributes: dict[str, str]) -> None:
        steps, table = self._steps, self._table
        builder = self._module.names.claim(f"build_{table.lower()}")
        steps.declarations.append(f"{builder} = {table}.builder()")
        body, values = [], []
        for field in record.fields:
            source = f"wire.{attributes[field.name]}"
            if field.former_names:
                stored = (field.name, *field.former_names)
                entries = [f"{literal(name)}: wire.{attributes[name]}" for name in stored]
                source = self._module.names.claim(f"stored_{attributes[field.name]}")
                arguments = [bracketed("{", entries, "}"), "at", f"required={not field.optional}"]
                body.append(
                    call(f"{source} = {steps.use('records', 'one_of')}", arguments, column=4)
                )
            value = steps.read(field.shape, source, f"(at, {literal(field.name)})")
            if field.optional and value != source:
                unset = self._module.use(UNSET)
                value = either(unset, f"{source} is {unset}", value)
            values.append(value)
        body.append(call(f"return {builder}", [*values, "at"], column=4))
        steps.function(
            self._home.read.name,
            f"wire: {self._home.form.name}",
            self._module.annotation(record.type),
            body,
        )

    def _shortcut(self, record: Record, attributes: dict[str, str]) -> None:
        steps = self._steps
        if (
            record.is_dict
            or self._home.is_recursive
            or any(x.former_names or attributes[x.name] != x.name for x in record.fields)
            or not all(self._is_transparent(each.shape) for each in record.fields)
        ):
            return
        unfinished = (each for each in record.fields if not steps.is_final(each.shape))
        readers = [f"{literal(each.name)}: {steps.reader(each.shape)}" for each in unfinished]
        arguments = [self._table, self._home.read.name, bracketed("{", readers, "}", column=4)]
        if parts := [ref for name in names_in(record) if (ref := steps.homes[name].shortcut)]:
            arguments.append(tuple_of([self._module.use(ref) for ref in parts]))
        name = self._module.names.claim(f"{self._table}_SHORTCUT")
        self._home.shortcut = Ref(self._module.name, name)
        steps.assemblies.append(call(f"{name} = {steps.use('shortcuts', 'Shortcut')}", arguments))

    def _is_transparent(self, shape: Shape) -> bool:
        """Whether msgspec, given the checked wire form, makes just what our reader would."""
        if inner := self._steps.nullable(shape):
            return self._is_transparent(inner)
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
                return all(map(self._is_transparent, parts_of(shape)))
            case Named(name) if isinstance(enum := self._steps.definitions[name], Enumeration):
                return (
                    enum.whole and not enum.by_name and is_plain_literal([*enum.members.values()])
                )
            case Named(name):
                return self._steps.homes[name].shortcut is not None
        return False


def _attribute(name: str, names: Names) -> str:
    is_usable = name.isidentifier() and name.isascii() and not name.startswith("__")
    if is_usable and name not in names and not keyword.iskeyword(name):
        return names.claim(name)
    return names.claim(re.sub(r"\W|^(?=\d)|^$", "x", name, flags=re.ASCII).lstrip("_") + "_")
