"""Source that takes a shape to its wire form and back, inside one generated module.

A shape gives an expression where one will do, and otherwise a function that is written once.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import NoneType

from handloom_codegen.emit.serializers.homes import Home, stem_of
from handloom_codegen.emit.source import (
    ANY,
    LINE_LENGTH,
    Module,
    bracketed,
    call,
    indent,
    literal,
    snake_case,
)
from handloom_codegen.model import types
from handloom_codegen.model.refs import Ref
from handloom_codegen.shapes.model import (
    JSON,
    NULL,
    SCALARS,
    STR,
    Collection,
    Custom,
    Definitions,
    Dictionary,
    Enumeration,
    Field,
    FixedTuple,
    Literals,
    Named,
    Record,
    Scalar,
    Shape,
    Union,
    brief,
    definition_of,
    parts_of,
)
from handloom_codegen.shapes.unions import KINDS, Placed, kinds_of, layout_of

LOCALS = ("at", "data", "fields", "index", "item", "items", "key", "unchecked", "value", "wire")

_OWN_FORM = {"bool", "int", "float", "str", "bytes", "UUID", "date", "timedelta"}
"""The scalars that msgspec reads strictly by itself. The others travel as text."""

_NEXT_ITEM = "(at, len(items))"
_TEXT = Ref("handloom.runtime", "Text")
UNSET = Ref("msgspec", "UNSET")


@cache
def runtime(module: str, name: str) -> Ref:
    return Ref("handloom.runtime", name)


def either(first: str, condition: str, second: str) -> str:
    """A conditional expression, on three lines if it is long."""
    line = f"{first} if {condition} else {second}"
    if len(line) <= LINE_LENGTH - 12 and "\n" not in line:
        return line
    return f"(\n{indent(first)}\n    if {condition}\n{indent(f'else {second}')}\n)"


def tuple_of(items: Sequence[str], column: int = 0) -> str:
    if len(items) == 1 and "\n" not in items[0]:
        return f"({items[0]},)"
    return bracketed("(", items, ")", column=column)


class Steps:
    def __init__(self, module: Module, definitions: Definitions, homes: Mapping[str, Home]) -> None:
        self.module = module
        self.definitions = definitions
        self.homes = homes
        self._helpers: dict[tuple[str, Shape], str] = {}
        self._layout = cache(lambda union: layout_of(union, definitions))
        # In the order in which they must run: each may need those above it.
        self.declarations: list[str] = []
        self._functions: list[str] = []
        self.assemblies: list[str] = []
        self._serializers: list[str] = []

    def finish(self) -> None:
        for block in (*self.declarations, *self._functions, *self.assemblies, *self._serializers):
            self.module.add(block)

    def use(self, module: str, name: str) -> str:
        return self.module.use(runtime(module, name))

    @property
    def any(self) -> str:
        return self.module.use(ANY)

    def function(self, name: str, parameter: str, returns: str, body: Sequence[str]) -> None:
        place = self.module.mention(runtime("problems", "Place"))
        signature = call(f"def {name}", [parameter, f"at: {place}"], column=len(returns) + 5)
        self._functions.append("\n".join([f"{signature} -> {returns}:", *map(indent, body)]))

    def serializer(self, ref: Ref, shape: Shape, type_: types.Type) -> None:
        cls = self.module.use(Ref("handloom.runtime", "Serializer"))
        arguments = [self.evaluated(type_), self.form(shape)]
        arguments += (self.writer(shape), self.reader(shape))
        target = f"{ref.name}: {cls}[{self.module.annotation(type_)}] = {cls}"
        self._serializers.append(call(target, arguments))

    def evaluated(self, type_: types.Type) -> str:
        """Spell a type for run time, where a recursive alias may be no more than a string."""
        if not any(isinstance(part, types.AliasType) for part in types.walk(type_)):
            return self.module.expression(type_)
        return self.module.use(type_.ref) if isinstance(type_, types.Instance) else self.any

    def nullable(self, shape: Shape) -> Shape | None:
        return self._layout(shape).nullable if isinstance(shape, Union) else None

    def form(self, shape: Shape) -> str:
        """The type against which msgspec checks the JSON."""
        if inner := self.nullable(shape):
            return self.or_else(self.form(inner), "None")
        match shape:
            case Scalar("None"):
                return "None"
            case Scalar(name) if shape != JSON:
                return self.module.use(SCALARS[name] if name in _OWN_FORM else _TEXT)
            case Literals() if is_plain_literal(shape.values):
                return self.literal_form(shape.values)
            case Collection(item=item):
                return f"list[{self.form(item)}]"
            case FixedTuple(items):
                return f"tuple[{', '.join(map(self.form, items)) or '()'}]"
            case Dictionary(value=value):
                return f"dict[str, {self.form(value)}]"
            case Named(name) if isinstance(self.definitions[name], Record | Enumeration):
                return self.module.use(self.homes[name].form)
        return self.any

    def or_else(self, form: str, other: str) -> str:
        return form if form == self.any else f"{form} | {other}"

    def literal_form(self, values: Sequence[str | int]) -> str:
        name = self.module.use(Ref("typing", "Literal"))
        return f"{name}[{', '.join(map(literal, values))}]"

    def write(self, shape: Shape, value: str, at: str) -> str:
        """An expression that checks `value` and gives its wire form."""
        if inner := self.nullable(shape):
            return either("None", f"{value} is None", self.write(inner, value, at))
        if isinstance(shape, Literals):
            choices = tuple_of([literal(each) for each in shape.values])
            return call(self.use("scalars", "write_literal"), [value, choices, at], column=16)
        otherwise = f"{self.writer(shape)}({value}, {at})"
        tests = self._is_usual(shape, value)
        if not tests:
            return otherwise
        return either(self._usual(shape, value), " and ".join(tests), otherwise)

    def _usual(self, shape: Shape, value: str) -> str:
        is_decimal = shape == Scalar("Decimal")
        return f"{self.use('scalars', 'decimal_text')}({value})" if is_decimal else value

    def _is_usual(self, shape: Shape, value: str) -> list[str]:
        """The tests by which a scalar needs no writer; none if it always does."""
        if not (isinstance(shape, Scalar) and shape.name in {*_OWN_FORM, "Decimal", "datetime"}):
            return []
        tests = [f"type({value}) is {self.module.use(SCALARS[shape.name])}"]
        if shape.name == "float":
            tests.append(f"{self.module.use(Ref('math', 'isfinite'))}({value})")
        if shape.name == "datetime":
            tests.append(f"{value}.tzinfo is {self.module.use(Ref('datetime', 'UTC'))}")
        return tests

    def read(self, shape: Shape, wire: str, at: str) -> str:
        """An expression that gives the value of a checked wire form."""
        if self.is_final(shape):
            return wire
        if inner := self.nullable(shape):
            return either("None", f"{wire} is None", self.read(inner, wire, at))
        if isinstance(shape, Literals):
            choices = tuple_of([literal(each) for each in shape.values])
            return f"{self.use('scalars', 'read_literal')}({wire}, {choices}, {at})"
        return f"{self.reader(shape)}({wire}, {at})"

    def is_final(self, shape: Shape) -> bool:
        """Whether the wire form, as msgspec gives it, is already the value."""
        if inner := self.nullable(shape):
            return self.is_final(inner)
        match shape:
            case Scalar(name):
                return name in _OWN_FORM or shape in (NULL, JSON)
            case Literals():
                return is_plain_literal(shape.values)
            case Collection("list") | FixedTuple() | Dictionary(Scalar("str")):
                return all(map(self.is_final, parts_of(shape)))
        return False

    def writer(self, shape: Shape) -> str:
        """The name of a function of `(value, at)`."""
        return self._step("write", shape, self._write_body)

    def reader(self, shape: Shape) -> str:
        if self.is_final(shape):
            return self.use("scalars", "unchanged")
        match shape:
            case Collection("list", Named(name)) if shortcut := self.homes[name].shortcut:
                return f"{self.module.use(shortcut)}.read_all"
        return self._step("read", shape, self._read_body)

    def _step(self, verb: str, shape: Shape, body: Callable[[Shape], list[str]]) -> str:
        if isinstance(shape, Scalar):
            return self.use("scalars", f"{verb}_{snake_case(shape.name)}")
        if isinstance(shape, Named):
            home = self.homes[shape.name]
            if isinstance(self.definitions[shape.name], Enumeration):
                return f"{self.module.use(home.table)}.{verb}"
            if verb == "read" and home.shortcut:
                return f"{self.module.use(home.shortcut)}.read"
            return self.module.use(home.write if verb == "write" else home.read)
        if isinstance(shape, Union) and not self.nullable(shape):
            return f"{self._choice(shape)}.{verb}"
        if (verb, shape) not in self._helpers:
            name = self.module.names.claim(f"{verb}_{stem_of(self._title(shape))}")
            self._helpers[verb, shape] = name
            parameter = f"value: {self.any}" if verb == "write" else f"wire: {self.form(shape)}"
            self.function(name, parameter, self.any, body(shape))
        return self._helpers[verb, shape]

    def _title(self, shape: Shape) -> str:
        parts = [self._title(part) for part in parts_of(shape)]
        match shape:
            case Named(name):
                return str(self.definitions[name].type)
            case Collection(kind):
                return f"{kind} of {parts[0]}"
            case FixedTuple():
                return f"tuple of {' '.join(parts) or 'nothing'}"
            case Dictionary():
                return f"{parts[1]} by {parts[0]}"
            case Union():
                return " or ".join(parts)
        return str(shape)

    def _write_body(self, shape: Shape) -> list[str]:
        match shape:
            case Collection(kind, _, abstract):
                return [*self._check_class(kind, abstract), *self._write_items(shape)]
            case FixedTuple(parts):
                each = [self.write(x, f"value[{i}]", f"(at, {i})") for i, x in enumerate(parts)]
                return [
                    f"if type(value) is not tuple or len(value) != {len(parts)}:",
                    f'    raise {self.use("problems", "mismatch")}("a tuple of {len(parts)}", '
                    "value, at)",
                    f"return {tuple_of(each, column=11)}",
                ]
            case Dictionary(key, value, abstract):
                if key == STR:
                    text = self.write(key, "key", "(at, [key])")
                else:
                    text = f"{self.use('containers', 'write_key')}({self.writer(key)}, key, at)"
                entries = self._entries(
                    key, text, self.write(value, "item", "(at, [key])"), "value"
                )
                return [*self._check_class("dict", abstract), f"return {entries}"]
        return [f"return {self.write(shape, 'value', 'at')}"]

    def _write_items(self, shape: Collection) -> list[str]:
        """A loop, since a comprehension with `enumerate` takes longer to start than to run."""
        items = "items"
        if shape.kind in ("set", "frozenset"):
            items = f"{self.use('containers', 'in_order')}(items, at)"
        start = [f"items: list[{self.any}] = []"]
        written = self.write(shape.item, "item", _NEXT_ITEM)
        if isinstance(shape.item, Named) and (record := self._flat_record(shape.item.name)):
            home = self.homes[shape.item.name]
            start.append(f"unchecked = {self.module.use(home.table)}.unchecked_class")
            written = self._write_in_place(record, self.module.use(home.form), written)
        append = f"items.append{written}" if written[0] == "(" else f"items.append({written})"
        return [*start, "for item in value:", indent(append), f"return {items}"]

    def _flat_record(self, name: str) -> Record | None:
        record = self.definitions[name]
        if not isinstance(record, Record) or record.is_dict or self.homes[name].is_recursive:
            return None
        shapes = (each.shape for each in record.fields)
        nests = any(isinstance(shape, Collection | Dictionary | FixedTuple) for shape in shapes)
        return None if nests else record

    def _write_in_place(self, record: Record, form: str, otherwise: str) -> str:
        """A call for each item would cost as much as its checks."""
        values, tests = [], ["type(item) is unchecked"]
        for field in in_wire_order(record):
            source = f"item.{field.name}"
            if usual := self._is_usual(field.shape, source):
                values.append(self._usual(field.shape, source))
                tests += usual
            else:
                place = f"({_NEXT_ITEM}, {literal(field.name)})"
                values.append(self.write(field.shape, source, place))
        return either(call(form, values, column=12), "\n    and ".join(tests), otherwise)

    def _check_class(self, kind: str, abstract: Ref | None) -> list[str]:
        if abstract:
            arguments = ["value", self.module.use(abstract), "at"]
            check = call(self.use("containers", "check_abstract"), arguments)
        else:
            check = f'raise {self.use("problems", "mismatch")}("{kind}", value, at)'
        return [f"if type(value) is not {kind}:", indent(check)]

    def _entries(self, key: Shape, key_source: str, item_source: str, source: str) -> str:
        if " if " in key_source and not key_source.startswith("("):
            key_source = f"({key_source})"
        entry = f"{key_source}: {item_source}"
        entries = _comprehension("{}", entry, f"key, item in {source}.items()")
        return entries if key == STR else self._distinct(entries, source)

    def _distinct(self, made: str, source: str) -> str:
        return call(self.use("containers", "distinct"), [made, source, "at"], column=11)

    def _read_body(self, shape: Shape) -> list[str]:
        match shape:
            case Collection("list", item):
                read = self.read(item, "item", "(at, index)")
                return [f"return {_comprehension('[]', read, 'index, item in enumerate(wire)')}"]
            case Collection(kind, item):
                made = f"{kind}({self.read(Collection('list', item), 'wire', 'at')})"
                return [f"return {self._distinct(made, 'wire') if 'set' in kind else made}"]
            case FixedTuple(parts):
                each = [self.read(x, f"wire[{i}]", f"(at, {i})") for i, x in enumerate(parts)]
                return [f"return {tuple_of(each, column=11)}"]
            case Dictionary(key, value):
                read = self.read(value, "item", "(at, [key])")
                return [f"return {self._entries(key, self._read_key(key), read, 'wire')}"]
        return [f"return {self.read(shape, 'wire', 'at')}"]

    def _read_key(self, key: Shape) -> str:
        if key == STR:
            return "key"
        name = "read_int_key" if kinds_of(key, self.definitions) == {int} else "read_key"
        return f"{self.use('containers', name)}({self.reader(key)}, {self.form(key)}, key, at)"

    def _choice(self, union: Union) -> str:
        if ("choose", union) not in self._helpers:
            name = self.module.names.claim(stem_of(self._title(union)).upper())
            self._helpers["choose", union] = name
            layout = self._layout(union)
            arguments = [literal(brief(union)), *map(self._member, layout.members)]
            arguments += () if layout.reads_tags else ("reads_tags=False",)
            cls = self.use("unions", "Choice")
            self.assemblies.append(call(f"{name}: {cls} = {cls}", arguments))
        return self._helpers["choose", union]

    def _member(self, placed: Placed) -> str:
        shape = placed.shape
        kinds = [self._class(kind) for kind in KINDS if kind in placed.kinds]
        arguments = [literal(placed.member.tag), tuple_of(self._classes(shape)), tuple_of(kinds)]
        arguments += (self.form(shape), self.writer(shape), self.reader(shape))
        flags = {"tagged": placed.tagged, "native": placed.native, "record": placed.record}
        arguments += (f"{flag}=True" for flag, is_set in flags.items() if is_set)
        if former := placed.member.former_tags:
            arguments.append(f"former_tags={tuple_of([literal(tag) for tag in former])}")
        for name, values in placed.marks.items():
            arguments.append(f"marks={{{literal(name)}: {tuple_of([*map(literal, values)])}}}")
        return call(self.use("unions", "Member"), arguments, column=4)

    def _class(self, kind: type) -> str:
        return self.module.use(SCALARS["None"]) if kind is NoneType else kind.__name__

    def _classes(self, shape: Shape) -> list[str]:
        """The classes that a value of this shape may have."""
        match definition_of(shape, self.definitions) or shape:
            case Scalar("Json"):
                return [self._class(kind) for kind in KINDS]
            case Scalar(name):
                return [self.module.use(SCALARS[name])]
            case Literals(choices):
                return sorted({kind.__name__ for kind, _ in choices})
            case Collection(abstract=Ref() as ref) | Dictionary(abstract=Ref() as ref):
                return [self.module.use(ref)]
            case Collection(kind):
                return [kind]
            case FixedTuple():
                return ["tuple"]
            case Dictionary() | Record(is_dict=True):
                return ["dict"]
            case Record(type=type_) | Enumeration(type=type_) | Custom(type=type_):
                return [self.class_of(type_)]
        raise AssertionError(f"{shape} cannot be a member of a union")

    def class_of(self, type_: types.Type) -> str:
        while isinstance(type_, types.NewType):
            type_ = type_.base
        return self.module.use(type_.ref) if isinstance(type_, types.Instance) else "object"


def may_be_absent(field: Field) -> bool:
    return field.optional or bool(field.former_names)


def in_wire_order(record: Record) -> list[Field]:
    """Fields with no default come first, so that a wire can be built by position."""
    return sorted(record.fields, key=may_be_absent)


def is_plain_literal(values: Sequence[str | int]) -> bool:
    """Whether msgspec can check these values: text, and ints that fit a machine word."""
    return all(type(x) is str or (type(x) is int and x.bit_length() < 64) for x in values)


def _comprehension(brackets: str, item: str, loop: str) -> str:
    line = f"{brackets[0]}{item} for {loop}{brackets[1]}"
    if len(line) <= LINE_LENGTH - 12 and "\n" not in line:
        return line
    return f"{brackets[0]}\n{indent(item)}\n    for {loop}\n{brackets[1]}"
