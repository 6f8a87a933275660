"""From declared types to shapes, noting on the way all that cannot be stored."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from handloom.serialization.wire import MODEL_STATE
from handloom_codegen.diagnostics import Code
from handloom_codegen.model import classes, records, types
from handloom_codegen.model.config import may_allow_extra
from handloom_codegen.model.enums import enum_of
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import Instance, Type
from handloom_codegen.model.values import Call, Value, callee_key
from handloom_codegen.shapes import hazards, libraries, model as sh
from handloom_codegen.shapes.enums import enumeration
from handloom_codegen.shapes.known import ARRIVES_AS, SCALAR_NAMES, shipped_hook, without_wrapper
from handloom_codegen.shapes.limits import checks_of, limits_of
from handloom_codegen.shapes.model import Definition, Field, Shape
from handloom_codegen.shapes.naming import full_name, tags_for
from handloom_codegen.shapes.unions import kinds_of

_UNUSABLE_KEY = re.compile(r'^\$|["\\\x00-\x1f\ud800-\udfff]')
"""`$` starts the wire format's own keys, and msgspec's field names cannot need escaping."""
_MOST_SPECIALISATIONS = 8
"""How often one generic class may occur inside itself, each time with other arguments."""

_SEQUENCE = Ref("collections.abc", "Sequence")

_Options: TypeAlias = dict[Shape, tuple[Type, tuple[str, ...]]]
"""The shapes of a union's members, each with its type and its former tags."""


class Problem(Struct, frozen=True):
    code: Code
    message: str


class _Notes(Struct):
    """What was found in one definition or root, by the path from there."""

    lineage: tuple[Ref, ...] = ()
    problems: list[tuple[str, Code, str]] = field(default_factory=list)
    uses: dict[str, str] = field(default_factory=dict)
    omissions: int = 0
    """How many members of unions and optional keys were left out, as they cannot be stored."""


class _Place(Struct, frozen=True):
    """A path inside a definition, and the notes that take what is found there."""

    notes: _Notes
    path: str = ""
    free_form: bool = False
    """Whether `Any` means `Json`, as it does inside another type and in a hook's result."""
    in_library: bool = False
    """Whether this is inside an installed class, which the user cannot change."""

    def then(self, step: str) -> "_Place":
        return _Place(self.notes, self.path + step, True, self.in_library)

    def use(self, name: str) -> Shape:
        self.notes.uses.setdefault(name, self.path)
        return sh.Named(name)

    def refuse(self, why: str, code: Code = Code.UNSTORABLE) -> Shape:
        self.notes.problems.append((self.path, code, why))
        return sh.STR  # A placeholder, so that the rest of the type is checked too.


class Shapes:
    """The shapes of one program. Each class is read once, however often it is used."""

    def __init__(self, catalog: Catalog, hooks: Mapping[Type, sh.TypeHook]) -> None:
        self.definitions: dict[str, Definition] = {}
        self._catalog = catalog
        self._hooks = hooks
        self._notes: dict[str, _Notes] = {}
        self._roots: dict[Type, tuple[Shape, _Notes]] = {}
        # Queued rather than recursive, since a chain of classes may be long.
        self._undefined: deque[tuple[str, Callable[[_Place], Definition]]] = deque()
        self._checks: list[Callable[[], object]] = []

    def of(self, type_: Type) -> Shape:
        if type_ not in self._roots:
            notes = _Notes()
            self._roots[type_] = self._shape(type_, _Place(notes)), notes
            while self._undefined:
                name, define = self._undefined.popleft()
                self.definitions[name] = define(_Place(self._notes[name]))
            while self._checks:
                self._checks.pop()()
        return self._roots[type_][0]

    def checks(self, type_: Type) -> tuple[sh.Limit, ...]:
        return checks_of(self._catalog, type_, self._known_shape)

    def _known_shape(self, type_: Type) -> Shape:
        """The shape of a part of a type whose problems have been noted already."""
        return self._shape(type_, _Place(_Notes(), free_form=True))

    def former_names(self, type_: Type) -> tuple[str, ...]:
        """The names that `RenamedFrom` gives a type."""
        return self._former_names(type_, _Place(_Notes()))

    def problems(self, type_: Type, root: str = "payload") -> list[Problem]:
        """All that stops a type being stored, each with its shortest path from `root`."""
        self.of(type_)
        found: list[Problem] = []
        places, seen = [(root, self._roots[type_][1])], set()
        for start, notes in places:
            for path, code, why in notes.problems:
                found.append(Problem(code, f"{start}{path} {why}"))
            for name, path in notes.uses.items():
                if name not in seen:
                    seen.add(name)
                    places.append((start + path, self._notes[name]))
        return found

    def _shape(self, type_: Type, at: _Place) -> Shape:
        if self._hooks and (hook := self._hooks.get(types.plain(type_))):
            return self._named(hook.type, at, lambda inner: self._custom(hook, inner))
        type_ = without_wrapper(type_)
        if type(type_) is Instance and type_.ref.key != "builtins.object":
            return self._instance(type_, at)
        match type_:
            case types.NoneType():
                return sh.NULL
            case types.UnionType() | types.LiteralType():
                return self._union(type_, at)
            case types.Annotated(inner) | types.NewType(base=inner):
                return self._shape(inner, at)
            case types.TupleType(items):
                shapes = (self._shape(item, at.then(f"[{i}]")) for i, item in enumerate(items))
                return sh.FixedTuple(tuple(shapes))
            case types.AliasType():
                target = classes.expand(self._catalog, type_)
                return self._named(type_, at, lambda at: sh.Alias(self._shape(target, at), type_))
            case types.CallableType():
                return at.refuse(f"is a callable, and code cannot be stored; {hazards.INJECT}")
            case types.Unresolved(text, reason):
                return at.refuse(f"is {text}, which cannot be followed: {reason}", Code.UNRESOLVED)
        if at.free_form:
            return sh.JSON
        return at.refuse(f"is {type_}, which could hold anything; {hazards.FREE_FORM}")

    def _named(self, type_: Type, at: _Place, define: Callable[[_Place], Definition]) -> Shape:
        name = full_name(type_)
        if name not in self._notes:
            ref = (type_.ref,) if isinstance(type_, Instance | types.AliasType) else ()
            if ref and at.notes.lineage.count(*ref) >= _MOST_SPECIALISATIONS:
                return at.refuse(f"is {ref[0].name} with type arguments that grow without end")
            self._notes[name] = _Notes((*at.notes.lineage, *ref))
            self._undefined.append((name, define))
        return at.use(name)

    def _custom(self, hook: sh.TypeHook, at: _Place) -> sh.Custom:
        target = self._shape(hook.wire, replace(at, free_form=True))
        return sh.Custom(target, hook, hook.type)

    def _instance(self, instance: Instance, at: _Place) -> Shape:
        ref, key, catalog = instance.ref, instance.ref.key, self._catalog
        if key in SCALAR_NAMES:
            return sh.Scalar(SCALAR_NAMES[key])
        if key in ARRIVES_AS:
            return self._container(instance, at)
        if hook := shipped_hook(instance):
            if ref.name.endswith("Dsn"):
                at.refuse(f"may hold a password, and {hazards.FETCH_SECRET}", Code.CREDENTIAL)
            return self._named(hook.type, at, lambda inner: self._custom(hook, inner))
        if (name := full_name(instance)) in self._notes:
            return at.use(name)
        if libraries.is_like_sequence(catalog, instance):
            return self._container(Instance(_SEQUENCE, instance.args), at)
        if enum := enum_of(catalog, ref):
            return self._named(instance, at, lambda _: enumeration(catalog, enum))
        code_and_reason = hazards.forbidden(catalog, instance)
        if base := not code_and_reason and classes.unresolved_base(catalog, instance):
            why = f"is {instance}, whose base {base} cannot be followed: {base.reason}"
            return at.refuse(why, Code.UNRESOLVED)
        record = None if code_and_reason else records.record_of(catalog, instance)
        if record is None:
            code, why = code_and_reason or hazards.unsupported(catalog, instance)
            return at.refuse(why, code)
        facts = classes.class_facts(catalog, ref)
        given = len(instance.args)
        if facts and any(each.default is None for each in facts.type_parameters[given:]):
            if record.kind is not records.RecordKind.PYDANTIC and not catalog.is_installed(ref):
                return at.refuse(f"is a bare {instance}; give it type arguments")
            # pydantic takes a type variable that is left open for its bound.
            widest = Instance(ref, tuple(map(libraries.widest, facts.type_parameters)))
            record = replace(records.record_of(catalog, widest) or record, type=instance)
        return self._named(instance, at, lambda inner: self._record(record, inner))

    def _container(self, instance: Instance, at: _Place) -> Shape:
        kind = ARRIVES_AS[instance.ref.key]
        abstract = None if instance.ref.module == "builtins" else instance.ref
        arguments = instance.args or (types.ANY,) * (2 if kind == "dict" else 1)
        if len(arguments) != (2 if kind == "dict" else 1):
            example = {"dict": "str, int", "tuple": "int, ..."}.get(kind, "int")
            name = instance.ref.name
            return at.refuse(f"is {instance}; say what it holds, as in {name}[{example}]")
        item = self._shape(arguments[-1], at.then("[]"))
        if kind == "dict":
            untyped = arguments[0] in (types.ANY, types.builtin("object"))
            key = sh.STR if untyped else self._shape(arguments[0], at.then("[key]"))
            self._checks.append(lambda: self._check_key(key, arguments[0], at))
            return sh.Dictionary(key, item, abstract)
        if kind in ("set", "frozenset"):
            self._checks.append(lambda: self._check_hashable(item, at))
        return sh.Collection(kind, item, abstract)

    def _check_key(self, key: Shape, written: Type, at: _Place) -> None:
        if isinstance(key, sh.Union) or kinds_of(key, self.definitions) not in ({str}, {int}):
            at.refuse(
                f"has keys of type {written}, which JSON cannot hold; "
                "use str, int, UUID, date or an enum, or a list of pairs"
            )

    def _check_hashable(self, item: Shape, at: _Place) -> None:
        wholes: list[Shape | Definition] = [item]
        wholes += (self.definitions[name] for name in sh.reachable([item], self.definitions))
        for part in (part for whole in wholes for part in sh.inside(whole)):
            if isinstance(part, sh.Collection | sh.Dictionary) and part.abstract:
                at.refuse(
                    f"is a set whose members hold a {part.abstract.name}, which would arrive "
                    "unhashable; declare a tuple or a frozenset there"
                )
                return

    def _record(self, record: records.RecordClass, at: _Place) -> sh.Record:
        at = replace(at, in_library=self._catalog.is_installed(record.type.ref))
        fields = [
            self._field(record, each, at.then(f".{each.name}"))
            for each in record.fields
            if not each.is_init_var
        ]
        if not fields and (
            root := classes.find_base(self._catalog, record.type, "pydantic.RootModel")
        ):
            [held] = root.args or [types.ANY]
            fields = [Field("root", self._shape(held, at.then(".root")), type=held)]
        retired: set[str] = set()
        for facts, _ in classes.lineage(self._catalog, record.type):
            retired.update(
                self._names("retired_fields", classes.decorators_of(self._catalog, facts), at)
            )
        names = [name for each in fields for name in (each.name, *each.former_names)]
        names += retired
        repeated = _repeated(names)
        for name in dict.fromkeys(names):
            if name in repeated:
                at.refuse(f"has two meanings for the stored name {name!r}; choose a new name")
            elif _UNUSABLE_KEY.search(name) and not (name in MODEL_STATE and name in retired):
                at.refuse(f"has a key {name!r} that cannot be stored; use dict[str, ...]")
        is_pydantic = record.kind is records.RecordKind.PYDANTIC
        if is_pydantic:
            may_omit = bool(retired) or any(each.optional for each in fields)
            fields += libraries.model_state(may_omit, may_allow_extra(self._catalog, record.type))
            retired -= {each.name for each in fields}
        is_dict = record.kind is records.RecordKind.TYPED_DICT
        has_slots = records.has_slots(self._catalog, record)
        return sh.Record(tuple(fields), tuple(sorted(retired)), is_dict, record.type, has_slots)

    def _field(self, record: records.RecordClass, declared: records.Field, at: _Place) -> Field:
        type_ = types.substitute(declared.type, {"Self": record.type})
        known, omissions = len(at.notes.problems), at.notes.omissions
        shape = self._shape(type_, at)
        may_be_absent = declared.has_default and record.kind is records.RecordKind.TYPED_DICT
        if at.in_library and may_be_absent and libraries.may_be_left_out(at.notes.problems[known:]):
            del at.notes.problems[known:]
            at.notes.omissions += 1
            shape = sh.NULL
        if len(at.notes.problems) == known and hazards.may_be_credential(declared.name, shape):
            advice = hazards.SILENCE if at.in_library else ""
            at.refuse(hazards.LIKE_A_CREDENTIAL + advice, Code.CREDENTIAL)
        # In `Annotated[int, RenamedFrom("old")] | None`, the name can only be the field's.
        former = self._former_names(types.without_none(type_), at)
        is_derived = record.has_post_init and not declared.in_init
        name = declared.name
        if name.startswith("__") and not name.endswith("__"):
            name = f"_{declared.owner.name.lstrip('_')}{name}"  # As Python mangles it.
        # Generated code spells the type to compare it with the live one, where that can be done.
        is_wrapped = any(without_wrapper(part) is not part for part in types.walk(type_))
        is_comparable = not (declared.varies or is_wrapped or at.notes.omissions > omissions)
        return Field(
            name,
            shape,
            declared.has_default or is_derived,
            former,
            type_ if is_comparable else types.ANY,
            *limits_of(self._catalog, record, declared, self._known_shape),
            hides_default=declared.hides_default,
        )

    def _former_names(self, type_: Type, at: _Place) -> tuple[str, ...]:
        metadata: list[Value] = []
        while isinstance(type_, types.Annotated):
            metadata += (classes.evaluate(self._catalog, each) for each in type_.metadata)
            type_ = type_.type
        return tuple(self._names("RenamedFrom", metadata, at))

    def _names(self, marker: str, values: Iterable[Value], at: _Place) -> Iterator[str]:
        for value in values:
            if type(value) is Call and callee_key(value) == f"handloom.{marker}":
                for argument in classes.spread(self._catalog, value.args):
                    if isinstance(name := classes.constant(self._catalog, argument), str):
                        yield name
                    else:
                        at.refuse(f"gives {marker} a name that is not a literal", Code.STATIC)

    def _union(self, type_: Type, at: _Place) -> Shape:
        written = dict(self._members(type_, (), at, ()))
        shapes: _Options = {}
        literals, left_out = [], []
        for member, former in written.items():
            if type(member) is types.LiteralType:
                literals.append(member.value)
                continue
            known = len(at.notes.problems)
            shape = self._shape(member, at)
            if at.in_library and libraries.may_be_left_out(at.notes.problems[known:]):
                left_out += at.notes.problems[known:]
                del at.notes.problems[known:]
            else:
                shapes.setdefault(shape, (member, former))
        if left_out and not (shapes or literals):
            at.notes.problems += left_out
            return sh.STR
        at.notes.omissions += len(left_out)

        def is_covered(value: object) -> bool:
            if isinstance(value, types.EnumMember):
                return Instance(value.enum) in written
            return sh.Scalar(type(value).__name__) in shapes

        if literals:
            shapes |= self._literals([x for x in literals if not is_covered(x)], type_, at)
        if sh.JSON in shapes:
            shapes = {shape: x for shape, x in shapes.items() if shape not in sh.IN_JSON}
        if len(shapes) == 1:
            return next(iter(shapes))
        tags = tags_for({shape: member for shape, (member, _) in shapes.items()})
        is_optional = len(shapes) == 2 and sh.NULL in shapes
        found = [sh.Member(tags[s], s, () if is_optional else shapes[s][1]) for s in shapes]
        if twice := _repeated([tag for each in found for tag in (each.tag, *each.former_tags)]):
            at.refuse(f"has two members that answer to the tag {twice[0]!r}; rename one class")
        return sh.Union(tuple(sorted(found, key=attrgetter("tag"))))

    def _literals(self, literals: Sequence[object], union: Type, at: _Place) -> _Options:
        shapes: _Options = {}
        if values := [value for value in literals if isinstance(value, str | int)]:
            shapes[sh.Literals.of(values)] = (types.LiteralType(values[0]), ())
        if any(isinstance(value, bytes) for value in literals):
            shapes[at.refuse("is a Literal of bytes; use text, or plain bytes")] = (union, ())
        members = [value for value in literals if isinstance(value, types.EnumMember)]
        for enum in dict.fromkeys(member.enum for member in members):
            part = [member for member in members if member.enum == enum]
            shapes[self._part_of_enum(part, at)] = (Instance(enum), ())
        return shapes

    def _members(
        self, type_: Type, former: tuple[str, ...], at: _Place, aliases: tuple[Ref, ...]
    ) -> Iterator[tuple[Type, tuple[str, ...]]]:
        """The members of a union through every wrapper, each with its former tags."""
        match type_ := without_wrapper(type_):
            case Instance() | types.NoneType():
                yield type_, former
            case types.UnionType(members):
                for member in members:
                    yield from self._members(member, (), at, aliases)
            case types.Annotated(inner):
                yield from self._members(
                    inner, former or self._former_names(type_, at), at, aliases
                )
            case types.NewType(base=base) if type_ not in self._hooks:
                yield from self._members(base, former, at, aliases)
            case types.AliasType(ref) if ref in aliases:
                yield types.Unresolved(str(type_), "it is a member of itself"), ()
            case types.AliasType(ref):
                yield from self._members(
                    classes.expand(self._catalog, type_), former, at, (*aliases, ref)
                )
            case _:
                yield type_, former

    def _part_of_enum(self, part: list[types.EnumMember], at: _Place) -> Shape:
        enum = enum_of(self._catalog, part[0].enum)
        whole = enum and enumeration(self._catalog, enum)
        if not whole or whole.is_flag or any(each.name not in whole.members for each in part):
            return at.refuse(f"is a Literal of {part[0]!r}, which is not a plain enum's member")
        members = {name: whole.members[name] for name in sorted(each.name for each in part)}
        chosen: sh.Enumeration = replace(whole, members=members, whole=False)
        return self._named(types.union(map(types.LiteralType, part)), at, lambda _: chosen)


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
