"""Source that takes a shape to its wire form and back, inside one generated module.

A shape gives an expression where one will do, and otherwise a function that is written once.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import NoneType

from handloom_codegen.emit.serializers.symbols import MANY_LEVELS, Symbols, stem_of
from handloom_codegen.emit.source import ANY, Module, runtime
from handloom_codegen.emit.text import (
    bracketed,
    call,
    comprehension,
    conditional,
    if_line,
    indent,
    literal,
    snake_case,
    tuple_of,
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
    Definition,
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
    reachable,
)
from handloom_codegen.shapes.unions import KINDS, Placed, kinds_of, layout_of

LOCALS = (
    "at",
    "blanks",
    "data",
    "direct",
    "fields",
    "index",
    "item",
    "items",
    "key",
    "unchecked",
    "value",
    "wire",
)

_OWN_FORM = {"bool", "int", "float", "str", "bytes", "UUID", "date", "timedelta"}
"""The scalars that msgspec reads strictly by itself. The others travel as text."""

_NEXT_ITEM = "(at, len(items))"
UNSET = Ref("msgspec", "UNSET")


class ShapeWriter:
    def __init__(
        self, module: Module, definitions: Definitions, symbols: dict[str, Symbols]
    ) -> None:
        self.module = module
        self.definitions = definitions
        self.symbols = symbols
        self._helpers: dict[tuple[str, Shape], str] = {}
        self._layout = cache(lambda union: layout_of(union, definitions))
        # In the order in which they must run: each may need those above it.
        self.declarations: list[str] = []
        self._functions: list[str] = []
        self._unions: list[str] = []
        self._serializers: list[str] = []

    def finish(self) -> None:
        for block in (*self.declarations, *self._functions, *self._unions, *self._serializers):
            self.module.add(block)

    def use(self, name: str) -> str:
        return self.module.use(runtime(name))

    @property
    def any(self) -> str:
        return self.module.use(ANY)

    def function(
        self, name: str, parameter: str, body: Sequence[str], *, returns: str = "", above: str = ""
    ) -> None:
        place, returns = self.module.mention(runtime("Place")), returns or self.any
        signature = call(f"def {name}", [parameter, f"at: {place}"], column=len(returns) + 5)
        lines = [above, f"{signature} -> {returns}:", *map(indent, body)]
        self._functions.append("\n".join(filter(None, lines)))

    def serializer(self, ref: Ref, shape: Shape, type_: types.Type) -> None:
        cls = self.use("Serializer")
        arguments = [self.evaluated(type_), *self._transforms(shape)]
        arguments += ["nests=True"] * (self.levels(shape) == MANY_LEVELS)
        target = f"{ref.name}: {cls}[{self.module.annotation(type_)}] = {cls}"
        self._serializers.append(call(target, arguments))

    def levels(self, whole: Shape | Definition) -> int:
        """How deep collections may nest, given that the symbols of named types say so."""
        if isinstance(whole, Named):
            return self.symbols[whole.name].levels
        inner = max(map(self.levels, parts_of(whole)), default=MANY_LEVELS * (whole == JSON))
        return min(inner + isinstance(whole, Collection | Dictionary), MANY_LEVELS)

    def _transforms(self, shape: Shape) -> list[str]:
        form, write, read = self.form(shape), self.writer(shape), self.reader(shape)
        return [f"form={form}", f"write={write}", f"read={read}"]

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
                return self.module.use(SCALARS[name]) if name in _OWN_FORM else self.use("Text")
            case Literals() if is_plain_literal(shape.values):
                return self.literal_form(shape.values)
            case Collection(item=item):
                return f"list[{self.form(item)}]"
            case FixedTuple(items):
                return f"tuple[{', '.join(map(self.form, items)) or '()'}]"
            case Dictionary(value=value):
                return f"dict[str, {self.form(value)}]"
            case Named(name) if isinstance(self.definitions[name], Record | Enumeration):
                return self.module.use(self.symbols[name].form)
        return self.any

    def or_else(self, form: str, other: str) -> str:
        return form if form == self.any else f"{form} | {other}"

    def literal_form(self, values: Sequence[str | int]) -> str:
        name = self.module.use(Ref("typing", "Literal"))
        return f"{name}[{', '.join(map(literal, values))}]"

    def write(self, shape: Shape, value: str, at: str) -> str:
        """An expression that checks `value` and gives its wire form."""
        if inner := self.nullable(shape):
            return conditional("None", f"{value} is None", self.write(inner, value, at))
        if isinstance(shape, Literals):
            choices = tuple_of([literal(each) for each in shape.values])
            return call(self.use("write_literal"), [value, choices, at], column=16)
        otherwise = f"{self.writer(shape)}({value}, {at})"
        tests = self._inline_tests(shape, value)
        if not tests:
            return otherwise
        return conditional(self._inline_form(shape, value), " and ".join(tests), otherwise)

    def _inline_form(self, shape: Shape, value: str) -> str:
        is_decimal = shape == Scalar("Decimal")
        return f"{self.use('decimal_text')}({value})" if is_decimal else value

    def _inline_tests(self, shape: Shape, value: str) -> list[str]:
        """The tests under which a scalar needs no call of its writer; none if it always does."""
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
            return conditional("None", f"{wire} is None", self.read(inner, wire, at))
        if isinstance(shape, Literals):
            choices = tuple_of([literal(each) for each in shape.values])
            return f"{self.use('read_literal')}({wire}, {choices}, {at})"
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
        return self._transform("write", shape, self._write_body)

    def reader(self, shape: Shape) -> str:
        if self.is_final(shape):
            return self.use("unchanged")
        return self._transform("read", shape, self._read_body)

    def _transform(self, verb: str, shape: Shape, body: Callable[[Shape], list[str]]) -> str:
        if isinstance(shape, Scalar):
            return self.use(f"{verb}_{snake_case(shape.name)}")
        if isinstance(shape, Named):
            symbols = self.symbols[shape.name]
            if isinstance(self.definitions[shape.name], Enumeration):
                return f"{self.module.use(symbols.stored)}.{verb}"
            return self.module.use(symbols.write if verb == "write" else symbols.read)
        if isinstance(shape, Union) and not self.nullable(shape):
            return f"{self._union(shape)}.{verb}"
        if (verb, shape) not in self._helpers:
            name = self.module.names.claim(f"{verb}_{stem_of(self._title(shape))}")
            self._helpers[verb, shape] = name
            parameter = f"value: {self.any}" if verb == "write" else f"wire: {self.form(shape)}"
            above = self.msgspec_first(shape) if verb == "read" else ""
            self.function(name, parameter, body(shape), above=above)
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
                # After the check, pyrefly would take the name `list` for something narrower.
                declared, *loop = self._write_items(shape)
                return [declared, *self._check_class(kind, abstract), *loop]
            case FixedTuple(parts):
                each = [self.write(x, f"value[{i}]", f"(at, {i})") for i, x in enumerate(parts)]
                return [
                    f"if tuple is not type(value) or len(value) != {len(parts)}:",
                    f'    raise {self.use("mismatch")}("a tuple of {len(parts)}", value, at)',
                    f"return {tuple_of(each, column=11)}",
                ]
            case Dictionary(key, value, abstract):
                if key == STR:
                    text = self.write(key, "key", "(at, [key])")
                else:
                    text = f"{self.use('write_key')}({self.writer(key)}, key, at)"
                entries = self._entries(
                    key, text, self.write(value, "item", "(at, [key])"), "value"
                )
                return [*self._check_class("dict", abstract), f"return {entries}"]
        return [f"return {self.write(shape, 'value', 'at')}"]

    def _write_items(self, shape: Collection) -> list[str]:
        """A loop, since a comprehension with `enumerate` takes longer to start than to run."""
        items = "items"
        if shape.kind in ("set", "frozenset"):
            items = f"{self.use('in_order')}(items, at)"
        start = [f"items: list[{self.any}] = []"]
        written = self.write(shape.item, "item", _NEXT_ITEM)
        if isinstance(shape.item, Named) and (record := self.flat_record(shape.item.name)):
            symbols = self.symbols[shape.item.name]
            start.append(f"unchecked = {self.module.use(symbols.stored)}.unchecked_class")
            written = self._write_in_place(record, self.module.use(symbols.form), written)
        append = f"items.append{written}" if written[0] == "(" else f"items.append({written})"
        return [*start, "for item in value:", indent(append), f"return {items}"]

    def flat_record(self, name: str) -> Record | None:
        """The record, if a collection's loop may write it without a call of its own writer."""
        record = self.definitions[name]
        if not isinstance(record, Record) or record.is_dict or self.symbols[name].is_recursive:
            return None
        shapes = (each.shape for each in record.fields)
        nests = any(isinstance(shape, Collection | Dictionary | FixedTuple) for shape in shapes)
        return None if nests else record

    def _write_in_place(self, record: Record, form: str, otherwise: str) -> str:
        """A call for each item would cost as much as its checks."""
        values, tests = [], ["type(item) is unchecked"]
        tests += [f"len(fields := item.__dict__) == {len(record.fields)}"] * (not record.has_slots)
        for field in in_wire_order(record):
            source = field_of(record, field, "item")
            if usual := self._inline_tests(field.shape, source):
                if not record.has_slots:  # Looking a key up costs more than reading an attribute.
                    local = self.module.names.claim(f"item_{stem_of(field.name)}")
                    _, *others = self._inline_tests(field.shape, local)
                    usual = [usual[0].replace(source, f"{local} := {source}"), *others]
                    source = local
                values.append(self._inline_form(field.shape, source))
                tests += usual
            else:
                place = f"({_NEXT_ITEM}, {literal(field.name)})"
                values.append(self.write(field.shape, source, place))
        return conditional(call(form, values, column=12), "\n    and ".join(tests), otherwise)

    def _check_class(self, kind: str, abstract: Ref | None) -> list[str]:
        if abstract:
            arguments = ["value", self.module.use(abstract), "at"]
            check = call(self.use("check_abstract"), arguments)
        else:
            check = f'raise {self.use("mismatch")}("{kind}", value, at)'
        # The other way round, strict pyright would narrow `Any` to `list[Unknown]` and report it.
        return [f"if {kind} is not type(value):", indent(check)]

    def _entries(self, key: Shape, key_source: str, item_source: str, source: str) -> str:
        if " if " in key_source and not key_source.startswith("("):
            key_source = f"({key_source})"
        entry = f"{key_source}: {item_source}"
        entries = comprehension("{}", entry, f"key, item in {source}.items()")
        return entries if key == STR else self._distinct(entries, source)

    def _distinct(self, made: str, source: str) -> str:
        return call(self.use("distinct"), [made, source, "at"], column=11)

    def _read_body(self, shape: Shape) -> list[str]:
        match shape:
            case Collection("list", Named(name)) if self._is_built_in_loop(name):
                return self._build_items(name)
            case Collection("list", item):
                read = self.read(item, "item", "(at, index)")
                return [f"return {comprehension('[]', read, 'index, item in enumerate(wire)')}"]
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

    def msgspec_first(self, shape: Shape) -> str:
        """The decorator, if any, for the reader of a frozen record or of a list of them."""
        item = shape.item if isinstance(shape, Collection) and shape.kind == "list" else shape
        own = self.symbols[item.name] if isinstance(item, Named) else None
        if not (own and own.is_convertible and own.built_by == "setters"):
            return ""
        records = [x for x in reachable([item], self.definitions) if self.symbols[x].built_by]
        if item is shape and len(records) == 1:
            return ""  # For a single value, calling msgspec costs more than it saves.
        cls = self.class_of(self.definitions[records[0]].type)
        classes = [self.module.use(self.symbols[name].stored) for name in records]
        arguments = [cls if item is shape else f"list[{cls}]"]
        arguments.append(bracketed("classes=[", classes, "]", column=5))
        return call(f"@{self.use('msgspec_first')}", arguments)

    def _is_built_in_loop(self, name: str) -> bool:
        return self.symbols[name].is_convertible and self.symbols[name].built_by != "setters"

    def _build_items(self, name: str) -> list[str]:
        """A call for each item would cost as much as building it."""
        record, own = self.definitions[name], self.symbols[name]
        assert isinstance(record, Record)
        stored = self.module.use(own.stored)
        start = [f"items: list[{self.any}] = []", f"direct = {stored}.builds_directly"]
        if own.built_by == "assignment":
            start.append(f"blanks = {stored}.blanks")
        sources = {field: f"item.{field.name}" for field in record.fields}
        tests = (f"{sources[x]} is not {self.module.use(UNSET)}" for x in sources if x.optional)
        loop = [
            if_line(["direct", *tests], "and"),
            *map(indent, self.build(name, sources, _NEXT_ITEM, blanks="blanks")),
            "else:",
            f"    value = {self.module.use(own.read)}(item, {_NEXT_ITEM})",
            "items.append(value)",
        ]
        return [*start, "for item in wire:", *map(indent, loop), "return items"]

    def build(self, name: str, sources: Mapping[Field, str], at: str, *, blanks: str) -> list[str]:
        """Statements that leave a record in `value`, given the wire form of each field."""
        own = self.symbols[name]
        stored = self.module.use(own.stored)
        places = {field: f"({at}, {literal(field.name)})" for field in sources}
        if own.built_by == "constructor":
            each = [f"{x.name}={self.read(x.shape, sources[x], places[x])}" for x in sources]
            return [call(f"value = {stored}.cls", each, column=12)]
        lines, setters = [f"value = next({blanks})"], []
        for field, wire in sources.items():
            store = f"value.{field.name} = {{}}"
            if own.built_by == "setters":
                setter = self.module.names.claim(f"set_{field.name}")
                setters.append(f"{setter} = {stored}.setter({literal(field.name)})")
                store = f"{setter}(value, {{}})"
            if field.shape == Scalar("Decimal"):
                # This is `read_decimal` inline, since the call would add a half to its time.
                lines += ("try:", indent(store.format(f"{self.use('to_decimal')}({wire})")))
                error = call(f"raise {self.use('not_decimal')}", [wire, places[field]], column=26)
                lines += ("except ArithmeticError:", indent(f"{error} from None"))
            else:
                lines.append(store.format(self.read(field.shape, wire, places[field])))
        if setters:
            self.declarations.append("\n".join(setters))
        return lines

    def _read_key(self, key: Shape) -> str:
        if key == STR:
            return "key"
        name = "read_int_key" if kinds_of(key, self.definitions) == {int} else "read_key"
        return f"{self.use(name)}({self.reader(key)}, {self.form(key)}, key, at)"

    def _union(self, union: Union) -> str:
        if ("union", union) not in self._helpers:
            name = self.module.names.claim(stem_of(self._title(union)).upper())
            self._helpers["union", union] = name
            layout = self._layout(union)
            arguments = [literal(brief(union)), *map(self._alternative, layout.members)]
            arguments += () if layout.reads_tags else ("reads_tags=False",)
            cls = self.use("StoredUnion")
            self._unions.append(call(f"{name}: {cls} = {cls}", arguments))
        return self._helpers["union", union]

    def _alternative(self, placed: Placed) -> str:
        shape = placed.shape
        kinds = [self._class(kind) for kind in KINDS if kind in placed.kinds]
        arguments = [
            f"tag={literal(placed.member.tag)}",
            f"classes={tuple_of(self._classes(shape))}",
        ]
        arguments += (f"kinds={tuple_of(kinds)}", *self._transforms(shape))
        flags = {"tagged": placed.tagged, "native": placed.native, "record": placed.record}
        arguments += (f"{flag}=True" for flag, is_set in flags.items() if is_set)
        if former := placed.member.former_tags:
            arguments.append(f"former_tags={tuple_of([literal(tag) for tag in former])}")
        for name, values in placed.marks.items():
            arguments.append(
                f"discriminators={{{literal(name)}: {tuple_of([*map(literal, values)])}}}"
            )
        return call(self.use("Alternative"), arguments, column=4)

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


def field_of(record: Record, field: Field, value: str) -> str:
    """How a writer reads a field.

    It counts a `__dict__`, to notice attributes that are no fields. Python is then slow to find the
    instance's attributes, so the writer takes them from that dict, which it has in `fields`.
    """
    if record.is_dict:
        return f"{value}[{literal(field.name)}]"
    return f"{value}.{field.name}" if record.has_slots else f"fields[{literal(field.name)}]"


def may_be_absent(field: Field) -> bool:
    return field.optional or bool(field.former_names)


def in_wire_order(record: Record) -> list[Field]:
    """Fields with no default come first, so that a wire can be built by position."""
    return sorted(record.fields, key=may_be_absent)


def is_plain_literal(values: Sequence[str | int]) -> bool:
    """Whether msgspec can check these values: text, and ints that fit a machine word."""
    return all(type(x) is str or (type(x) is int and x.bit_length() < 64) for x in values)
