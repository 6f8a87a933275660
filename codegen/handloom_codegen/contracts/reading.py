"""Whether all that an old type writes is read by a new one, and as what it was.

This follows what the generated readers do, and assumes the worst where it cannot tell.
"""

from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from handloom_codegen.shapes.limits import is_implied
from handloom_codegen.shapes.model import (
    FLOAT,
    INT,
    JSON,
    STR,
    Alias,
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
)
from handloom_codegen.shapes.unions import Layout, Placed, choices_of, kinds_of, layout_of

_PLAIN = {"None", "bool", "int", "float", "str"}
_OWN_SYNTAX = {Scalar(name) for name in ("UUID", "date", "time", "datetime", "timedelta")}
"""None of these can be read from the text of another."""

_NEW_FIELD = "add a field with a new name and a default, and retire this one later"


class Fault(NamedTuple):
    place: str
    change: str
    remedy: str


class _Pair(NamedTuple):
    old: Shape
    new: Shape
    place: str
    in_set: bool


_Findings: TypeAlias = Iterator[Fault | _Pair]


class Reading:
    def __init__(self, old: Definitions, new: Definitions) -> None:
        self._old = old
        self._new = new

    def faults(self, old: Shape, new: Shape, root: str) -> Iterator[Fault]:
        """A class that is used in several places is reported at the nearest."""
        pending = deque([_Pair(old, new, root, False)])
        compared: set[_Pair] = set()
        while pending:
            pair = pending.popleft()
            if isinstance(pair.old, Named):
                if (anywhere := pair._replace(place="")) in compared:
                    continue
                compared.add(anywhere)
            for finding in self._compare(pair):
                if isinstance(finding, Fault):
                    yield finding
                else:
                    pending.append(finding)

    def _compare(self, pair: _Pair) -> _Findings:
        def part(old: Shape, new: Shape, step: str = "", in_set: bool = False) -> _Pair:
            return _Pair(old, new, pair.place + step, pair.in_set or in_set)

        old = definition_of(pair.old, self._old) or pair.old
        new = definition_of(pair.new, self._new) or pair.new
        match old, new:
            case Alias(target), _:
                yield part(target, pair.new)
            case _, Alias(target):
                yield part(pair.old, target)
            case Union() as union, _:
                for member in layout_of(union, self._old).members:
                    yield from self._member(member, pair)
            case _, Union() as union:
                yield from self._untagged(pair, layout_of(union, self._new))
            case Record() as before, Record() as after:
                yield from self._record(before, after, pair)
            case Enumeration() as before, Enumeration() as after if before.is_flag == after.is_flag:
                yield from self._enumeration(before, after, pair)
            case Custom(a), Custom(b) if brief(pair.old) == brief(pair.new):
                yield part(a, b)
            case Collection(kind, a), Collection(other, b) if kind == other:
                yield part(a, b, "[]", in_set=kind.endswith("set"))
            case FixedTuple(items), FixedTuple(others) if len(items) == len(others):
                for index, (a, b) in enumerate(zip(items, others, strict=True)):
                    yield part(a, b, f"[{index}]")
            case FixedTuple(items), Collection("tuple", b):
                yield from (part(a, b, f"[{index}]") for index, a in enumerate(items))
            case Dictionary(key, a), Dictionary(other, b):
                yield from (part(key, other, "[key]"), part(a, b, "[]"))
            case Collection("list", a), Scalar("Json"):
                yield part(a, JSON, "[]")
            case Dictionary(key, a), Scalar("Json"):
                yield from (part(key, STR, "[key]"), part(a, JSON, "[]"))
            case Record(fields, is_dict=True), Scalar("Json"):
                yield from (part(field.shape, JSON, f".{field.name}") for field in fields)
            case _ if not _is_widened(pair.old, pair.new):
                yield _changed(pair)

    def _member(self, member: Placed, pair: _Pair) -> _Findings:
        if not member.tagged:
            yield pair._replace(old=member.shape)
            return
        tag = member.member.tag
        layout = layout_of(pair.new, self._new) if isinstance(pair.new, Union) else None
        for each in (tag, *member.member.former_tags):
            heirs = [
                heir
                for heir in (layout.members if layout and layout.reads_tags else ())
                if each in (heir.member.tag, *heir.member.former_tags)
                and bool(heir.record) == bool(member.record)
            ]
            if heirs:
                yield pair._replace(old=member.shape, new=heirs[0].shape)
            else:
                yield Fault(
                    pair.place,
                    f"can no longer be read where it is tagged {each!r}",
                    "keep the union with that member, or if its class was renamed write it as "
                    f'Annotated[NewName, RenamedFrom("{each}")]',
                )

    def _untagged(self, pair: _Pair, layout: Layout) -> _Findings:
        old = pair.old
        if isinstance(old, Literals) and len(old.values) > 1:
            yield from (pair._replace(old=Literals.of([value])) for value in old.values)
            return
        kinds = {float} if old == FLOAT else kinds_of(old, self._old)
        alike = [member for member in layout.members if member.kinds & kinds]
        takers = [member for member in alike if not self._are_apart(old, member.shape)]
        is_record = isinstance(definition_of(old, self._old), Record)
        may_look_tagged = layout.reads_tags and dict in kinds and not is_record
        # If no new member reads it, compare with the most similar one to show what changed.
        namesakes = [member for member in alike if brief(member.shape) == brief(old)]
        is_claimed_first = takers and takers[0].native and _is_widened(old, takers[0].shape)
        if layout.nullable and old != Scalar("None"):
            yield pair._replace(new=layout.nullable)
        elif may_look_tagged or (len(takers) > 1 and not is_claimed_first):
            yield _ambiguous(pair)
        elif likely := takers or namesakes:
            yield pair._replace(new=likely[0].shape)
        else:
            yield _changed(pair)

    def _are_apart(self, old: Shape, new: Shape, *, deep: bool = True) -> bool:
        """Whether it is certain that the new shape reads nothing that the old one writes."""
        if not kinds_of(old, self._old) & kinds_of(new, self._new):
            return True
        written, taken = choices_of(old, self._old), choices_of(new, self._new)
        if written is not None and taken is not None:
            return written.isdisjoint(taken)
        if old in _OWN_SYNTAX and new in _OWN_SYNTAX:
            return old != new
        if (choices := written or taken) and {old, new} & _OWN_SYNTAX:
            return all(_is_word(value) for _, value in choices)
        before, after = definition_of(old, self._old), definition_of(new, self._new)
        if not (deep and isinstance(before, Record) and isinstance(after, Record)):
            return False
        known = after.by_stored_name
        fed = {known[name].name for name in before.by_stored_name if name in known}
        return any(not field.optional and field.name not in fed for field in after.fields) or any(
            self._are_apart(field.shape, known[field.name].shape, deep=False)
            if field.name in known
            else field.name not in after.retired
            for field in before.fields
            if before.stores(field)
        )

    def _record(self, old: Record, new: Record, pair: _Pair) -> _Findings:
        known = new.by_stored_name
        for field in old.fields:
            place = f"{pair.place}.{field.name}"
            heir = known.get(field.name)
            if heir:
                yield _Pair(field.shape, heir.shape, place, pair.in_set)
                if field.optional and not heir.optional:
                    yield Fault(place, "is now required, but may be absent", "keep it optional")
                yield from _tightened(field, heir, place)
            elif field.name not in new.retired:
                yield Fault(
                    place,
                    "was removed or renamed",
                    f'mark its new name Annotated[T, RenamedFrom("{field.name}")], or give the '
                    f'class @retired_fields("{field.name}")',
                )
            elif pair.in_set:
                yield Fault(place, "tells the members of a set apart", "keep it, with a default")
            yield from _forgotten_names(field, heir, new, pair.place)
        for name in old.retired:
            if name not in new.retired:
                change = "is no longer retired, but older jobs may still hold it"
                yield Fault(f"{pair.place}.{name}", change, "keep it in @retired_fields")
        sources = Counter(known[field.name].name for field in old.fields if field.name in known)
        for field in new.fields:
            place = f"{pair.place}.{field.name}"
            if sources[field.name] > 1:
                yield Fault(place, "is renamed from two fields at once", "retire one of them")
            elif not sources[field.name] and not field.optional:
                yield Fault(place, "is a new required field", "give it a default")

    def _enumeration(self, old: Enumeration, new: Enumeration, pair: _Pair) -> _Findings:
        values = set(new.members.values())
        classes = {brief(shape).partition(".")[0] for shape in (pair.old, pair.new)}
        if len(classes) > 1 and old.members.keys().isdisjoint(new.members):
            yield _changed(pair)
            return
        for name, value in old.members.items():
            if new.members.get(name, value) != value:
                change = f"stores {name} as {new.members[name]!r}, no longer as {value!r}"
                yield Fault(pair.place, change, "give each member its old value, as a literal")
            elif value not in values:
                yield Fault(pair.place, f"lost the member {name}", "keep the member")


def _tightened(field: Field, heir: Field, place: str) -> Iterator[Fault]:
    for kind, bound in heir.limits:
        if not is_implied((kind, bound), field.limits):
            change = f"was narrowed by {kind.rpartition('.')[2]}={bound!r}"
            remedy = "see that `handloom compat --store` lists no job, and accept the break"
            yield Fault(place, change, remedy)


def _forgotten_names(field: Field, heir: Field | None, new: Record, place: str) -> Iterator[Fault]:
    for name in field.former_names:
        if new.by_stored_name.get(name) is not heir or not (heir or name in new.retired):
            change = f"is no longer read as {field.name}, but older jobs may still hold it"
            yield Fault(f"{place}.{name}", change, "keep its RenamedFrom")


def _is_word(value: object) -> bool:
    """Whether this is text that no UUID, date, time or duration could be."""
    return isinstance(value, str) and len(value) < 32 and not any(map(str.isdigit, value))


def _is_widened(old: Shape, new: Shape) -> bool:
    if isinstance(old, Literals):
        if isinstance(new, Literals):
            return set(old.choices) <= set(new.choices)
        return all(new in (JSON, Scalar(kind.__name__)) for kind, _ in old.choices)
    return isinstance(old, Scalar) and (old == new or (new == JSON and old.name in _PLAIN))


def _changed(pair: _Pair) -> Fault:
    remedy = f"go on accepting {brief(pair.old)}, or {_NEW_FIELD}"
    if (pair.old, pair.new) == (INT, FLOAT):
        remedy = "write int | float, since a float would round a large int"
    return Fault(pair.place, f"was {brief(pair.old)}, and is now {brief(pair.new)}", remedy)


def _ambiguous(pair: _Pair) -> Fault:
    change = f"has no tag in queued jobs, so {brief(pair.new)} could take a {brief(pair.old)} amiss"
    return Fault(pair.place, change, _NEW_FIELD)
