"""The client's own classes: one for each type that the contracts define.

The definitions keep their shapes and tags, and so their wire format. Only the Python types behind
them are new.
"""

import keyword
import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from handloom.serialization.wire import EXTRA
from handloom_codegen.client.bounds import bounded
from handloom_codegen.contracts.document import ContractsError
from handloom_codegen.contracts.model import Contracts
from handloom_codegen.emit.serializers.shapes import UNSET
from handloom_codegen.emit.source import Module, runtime
from handloom_codegen.emit.text import bracketed, call, indent, literal
from handloom_codegen.model import types as t
from handloom_codegen.model.refs import Ref
from handloom_codegen.shapes import model as sh
from handloom_codegen.shapes.unions import layout_of

_UNSET_TYPE = t.Instance(Ref("msgspec", "UnsetType"))

MODEL_EXTRA = "model_extra"
"""The attribute for a model's extra fields. pydantic allows no field of this name."""


class Classes:
    def __init__(self, contracts: Contracts) -> None:
        self._stored = stored = contracts.types
        self.lists_checks = contracts.lists_checks
        records = (each for each in stored.values() if isinstance(each, sh.Record))
        # In a class body, a field would hide an import of the same name.
        reserved = {"value", *(field.name for each in records for field in each.fields)}
        self.module = Module(".types", "What the jobs take and return.", reserved)
        self._refs = {
            name: Ref(self.module.name, self.module.names.claim(title))
            for name, title in _titles(stored).items()
        }
        self._sent = set(sh.reachable(_sent_shapes(contracts), stored))
        self._marks = set(_marks(contracts))
        self.definitions = {name: self._retype(name, each) for name, each in stored.items()}
        for name, definition in self.definitions.items():
            self._write(self._refs[name].name, definition)

    def type_of(self, shape: sh.Shape) -> t.Type:
        parts = tuple(map(self.type_of, sh.parts_of(shape)))
        match shape:
            case sh.Scalar(name):
                return t.NONE if shape == sh.NULL else t.Instance(sh.SCALARS[name])
            case sh.Literals():
                return t.union(map(t.LiteralType, shape.values))
            case sh.Collection(kind):
                return t.builtin(kind, *parts)
            case sh.FixedTuple():
                return t.TupleType(parts)
            case sh.Dictionary():
                return t.builtin("dict", *parts)
            case sh.Union():
                return t.union(sorted(parts, key=lambda part: part == t.NONE))
            case sh.Named(name):
                is_alias = isinstance(self._stored[name], sh.Alias)
                return (t.AliasType if is_alias else t.Instance)(self._refs[name])

    def _retype(self, name: str, definition: sh.Definition) -> sh.Definition:
        if isinstance(definition, sh.Enumeration) and not (
            definition.members or definition.is_flag
        ):
            definition = sh.Custom(sh.STR)  # Its members are made only as the service runs.
        definition = replace(definition, type=self.type_of(sh.Named(name)))
        if isinstance(definition, sh.Enumeration):
            for member in definition.members:
                _check_name(member, name)
        if not isinstance(definition, sh.Record):
            return definition
        # What else a model stores beside its fields is never sent, and is ignored in a result.
        state = [x.name for x in definition.fields if x.name.startswith("$") and x.name != EXTRA]
        fields = [
            self._field(name, definition, x) for x in definition.fields if x.name not in state
        ]
        return replace(definition, fields=tuple(fields), retired=(*definition.retired, *state))

    def _field(self, owner: str, record: sh.Record, field: sh.Field) -> sh.Field:
        """An optional field that is left unset is not sent, so the service's default applies."""
        type_ = self.type_of(field.shape)
        if record.is_dict:
            return replace(field, type=type_)
        if field.name == EXTRA:
            return replace(field, name=MODEL_EXTRA, type=type_)
        _check_name(field.name, owner)
        if field.optional and (owner, field.name) in self._marks:
            # It tells the members of a union apart, so it must be sent.
            return replace(field, type=type_, optional=isinstance(type_, t.LiteralType))
        if field.optional and owner in self._sent:
            return replace(field, type=t.union([type_, _UNSET_TYPE]))
        return replace(field, type=type_, optional=False)

    def _write(self, name: str, definition: sh.Definition) -> None:
        module = self.module
        match definition:
            case sh.Record(is_dict=True):
                module.add(
                    typed_dict(module, name, {x: self._annotation(x) for x in definition.fields})
                )
                if definition.retired:
                    module.add(f"{self._retiring(definition)}({name})")
            case sh.Record():
                self._write_record(name, definition)
            case sh.Enumeration(members, is_flag):
                base = module.use(Ref("enum", "Flag" if is_flag else "Enum"))
                values = {x: 1 << bit for bit, x in enumerate(members)} if is_flag else members
                lines = [f"{member} = {literal(value)}" for member, value in values.items()]
                module.add(f"class {name}({base}):", *map(indent, lines or ["pass"]))
            case sh.Alias(target):
                alias = module.use(Ref("typing", "TypeAlias"))
                module.add(f"{name}: {alias} = {literal(module.expression(self.type_of(target)))}")
            case sh.Custom(target):
                module.add(
                    self._dataclass(kw_only=False),
                    f"class {name}:",
                    '    """A type of the service\'s own, in the form that it is stored in."""\n',
                    f"    value: {module.expression(self.type_of(target))}",
                )

    def _write_record(self, name: str, record: sh.Record) -> None:
        lines = []
        for field in record.fields:
            line = f"{field.name}: {self._annotation(field)}"
            if is_extra(field):
                maker = self.module.use(Ref("dataclasses", "field"))
                line += f" = {maker}(default_factory=lambda: {{}}, hash=False)"
            elif may_be_unset(field):
                line += f" = {self.module.use(UNSET)}"
            elif field.optional and isinstance(field.type, t.LiteralType):
                line += f" = {literal(field.type.value)}"
            lines.append(line)
        optional = [field.optional for field in record.fields]
        decorators = [f"@{self._retiring(record)}"] if record.retired else []
        decorators.append(self._dataclass(kw_only=optional != sorted(optional)))
        self.module.add(*decorators, f"class {name}:", *map(indent, lines or ["pass"]))

    def _annotation(self, field: sh.Field) -> str:
        """A field's type, with its bounds. A file of 0.1.0 does not show a pattern's flags."""
        limits = (x for x in field.limits if self.lists_checks or not x[0].endswith("pattern"))
        # A check corrects the limit of the same name, such as a pattern that has flags.
        if not (bounds := list(dict([*limits, *field.checks]).items())):
            return self.module.expression(field.type)
        spelt = bounded(self.module, field.shape, self.type_of, bounds)
        return f"{spelt} | {self.module.expression(_UNSET_TYPE)}" if may_be_unset(field) else spelt

    def _dataclass(self, *, kw_only: bool) -> str:
        options = ["frozen=True", "slots=True", *["kw_only=True"] * kw_only]
        return call(f"@{self.module.use(Ref('dataclasses', 'dataclass'))}", options)

    def _retiring(self, record: sh.Record) -> str:
        return call(self.module.use(runtime("retired_fields")), [*map(literal, record.retired)])


def is_extra(field: sh.Field) -> bool:
    return field.name == MODEL_EXTRA and not field.in_fingerprint


def may_be_unset(field: sh.Field) -> bool:
    return isinstance(field.type, t.UnionType) and _UNSET_TYPE in field.type.members


def typed_dict(module: Module, name: str, fields: dict[sh.Field, str]) -> str:
    """The functional form, since a key need not be an identifier."""
    entries = []
    for field, annotation in fields.items():
        spelt = literal(annotation)
        if field.optional:
            spelt = f"{module.use(Ref('typing', 'NotRequired'))}[{spelt}]"
        entries.append(f"{literal(field.name)}: {spelt}")
    maker = module.use(Ref("typing", "TypedDict"))
    return bracketed(f"{name} = {maker}({literal(name)}, {{", entries, "})")


def _check_name(name: str, owner: str) -> None:
    if not name.isidentifier() or keyword.iskeyword(name) or name.startswith("__"):
        raise ContractsError(
            f"{owner} has the member {name!r}, which no class statement can define"
        )


def _titles(definitions: sh.Definitions) -> dict[str, str]:
    """Name each class as the service does, with its module in front only if two would clash."""

    def title(text: str) -> str:
        words = re.findall(r"[^\W_]+", text.replace("()", " payload"))
        return "".join(word[0].upper() + word[1:] for word in words)

    short = {name: title(sh.brief(sh.Named(name))) for name in definitions}
    counts = Counter(short.values())
    return {name: each if counts[each] == 1 else title(name) for name, each in short.items()}


def _sent_shapes(contracts: Contracts) -> Iterator[sh.Shape]:
    for job in contracts.jobs.values():
        yield from replace(job, result=None).shapes


def _marks(contracts: Contracts) -> Iterator[tuple[str, str]]:
    """Each record and field by which some union tells its members apart."""
    roots = (shape for job in contracts.jobs.values() for shape in job.shapes)
    wholes: list[sh.Shape | sh.Definition] = [*roots, *contracts.types.values()]
    for union in {x for whole in wholes for x in sh.inside(whole) if isinstance(x, sh.Union)}:
        for placed in layout_of(union, contracts.types).members:
            yield from ((str(placed.shape), field) for field in placed.marks)
