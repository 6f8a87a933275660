"""Whether all that an old type writes is read by a new one, and as what it was.

This follows what the generated readers do, and assumes the worst where it cannot tell.
"""

from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from handloom_codegen.contracts.narrowing import Bounds
from handloom_codegen.shapes import model as sh
from handloom_codegen.shapes.model import Field, Limit, Record, Shape, brief, definition_of
from handloom_codegen.shapes.unions import Layout, Placed, choices_of, kinds_of, layout_of

_DISTINCT_FORMATS = {sh.Scalar(name) for name in ("UUID", "date", "time", "datetime", "timedelta")}
"""None of these can be read from the text of another."""

_NONE = Bounds()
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
    bounds: Bounds


_Findings: TypeAlias = Iterator[Fault | _Pair]


class TypeComparer:
    def __init__(self, old: sh.Definitions, new: sh.Definitions, *, compares_checks: bool) -> None:
        self._compares_checks = compares_checks
        self._old = old
        self._new = new

    def faults(
        self, old: Shape, new: Shape, root: str, had: tuple[Limit, ...], has: tuple[Limit, ...]
    ) -> Iterator[Fault]:
        """Yield what `new` cannot read. A class is reported once, at its shortest path.

        `had` and `has` are the old and the new checks of the value as a whole.
        """
        bounds = Bounds(had, has if self._compares_checks else (), root)
        pending = deque([_Pair(old, new, root, False, bounds)])
        compared: set[_Pair] = set()
        while pending:
            pair = pending.popleft()
            if isinstance(pair.old, sh.Named):
                anywhere = pair._replace(place="", bounds=pair.bounds if pair.bounds.new else _NONE)
                if anywhere in compared:
                    continue
                compared.add(anywhere)
            for finding in self._compare(pair):
                if isinstance(finding, Fault):
                    yield finding
                else:
                    pending.append(finding)

    def _compare(self, pair: _Pair) -> _Findings:
        """See through what only wraps or offers other types, with the bounds on each."""
        old = definition_of(pair.old, self._old) or pair.old
        new = definition_of(pair.new, self._new) or pair.new
        match old, new:
            case _ if len(cases := pair.bounds.cases()) > 1:
                yield from (pair._replace(bounds=each) for each in cases)
            case sh.Alias(target), _:
                yield pair._replace(old=target)
            case _, sh.Alias(target):
                yield pair._replace(new=target)
            case sh.Union() as union, _:
                for member in layout_of(union, self._old).members:
                    bounds = pair.bounds.from_member(union, member.member)
                    yield from self._member(member, pair._replace(bounds=bounds))
            case _, sh.Union() as union:
                yield from self._untagged(pair, layout_of(union, self._new))
            case sh.Custom(a), sh.Custom(b) if _class_name(pair.old) == _class_name(pair.new):
                yield pair._replace(old=a, new=b)
            case _:
                yield from self._contents(old, new, pair)
                yield from _narrowings(pair)

    def _contents(
        self, old: Shape | sh.Definition, new: Shape | sh.Definition, pair: _Pair
    ) -> _Findings:
        def part(a: Shape, b: Shape, step: str, was: int = 0, now: int = 0) -> _Pair:
            in_set = pair.in_set or (isinstance(old, sh.Collection) and old.kind.endswith("set"))
            return _Pair(a, b, pair.place + step, in_set, pair.bounds.of_part(was, now))

        match old, new:
            case Record() as before, Record() as after:
                yield from self._record(before, after, pair)
            case sh.Enumeration() as before, sh.Enumeration() as after if (
                before.is_flag == after.is_flag
            ):
                yield from self._enumeration(before, after, pair)
            case sh.Collection(kind, a), sh.Collection(other, b) if kind == other:
                yield part(a, b, "[]")
            case sh.FixedTuple(items), sh.FixedTuple(others) if len(items) == len(others):
                for index, (a, b) in enumerate(zip(items, others, strict=True)):
                    yield part(a, b, f"[{index}]", index, index)
            case sh.FixedTuple(items), sh.Collection("tuple", b):
                yield from (part(a, b, f"[{index}]", index) for index, a in enumerate(items))
            case sh.Dictionary(key, a), sh.Dictionary(other, b):
                yield from (part(key, other, "[key]"), part(a, b, "[]", 1, 1))
            case sh.Collection("list", a), sh.Scalar("Json"):
                yield part(a, sh.JSON, "[]")
            case sh.Dictionary(key, a), sh.Scalar("Json"):
                yield from (part(key, sh.STR, "[key]"), part(a, sh.JSON, "[]"))
            case Record(fields, is_dict=True), sh.Scalar("Json"):
                yield from (part(field.shape, sh.JSON, f".{field.name}") for field in fields)
            case _ if not _is_widened(pair.old, pair.new):
                yield _changed(pair)

    def _member(self, member: Placed, pair: _Pair) -> _Findings:
        if not member.tagged:
            yield pair._replace(old=member.shape)
            return
        tag = member.member.tag
        layout = layout_of(pair.new, self._new) if isinstance(pair.new, sh.Union) else None
        for each in (tag, *member.member.former_tags):
            heirs = [
                heir
                for heir in (layout.members if layout and layout.reads_tags else ())
                if each in (heir.member.tag, *heir.member.former_tags)
                and bool(heir.record) == bool(member.record)
            ]
            if heirs:
                yield _into(pair._replace(old=member.shape), heirs[0])
            else:
                yield Fault(
                    pair.place,
                    f"can no longer be read where it is tagged {each!r}",
                    "keep the union with that member, or if its class was renamed write it as "
                    f'Annotated[NewName, RenamedFrom("{each}")]',
                )

    def _untagged(self, pair: _Pair, layout: Layout) -> _Findings:
        old = pair.old
        if isinstance(old, sh.Literals) and len(old.values) > 1:
            yield from (pair._replace(old=sh.Literals.of([value])) for value in old.values)
            return
        kinds = {float} if old == sh.FLOAT else kinds_of(old, self._old)
        alike = [member for member in layout.members if member.kinds & kinds]
        takers = [member for member in alike if not self._are_apart(old, member.shape)]
        is_record = isinstance(definition_of(old, self._old), Record)
        may_look_tagged = layout.reads_tags and dict in kinds and not is_record
        # If no new member reads it, compare with the most similar one to show what changed.
        namesakes = [member for member in alike if brief(member.shape) == brief(old)]
        is_claimed_first = takers and takers[0].native and _is_widened(old, takers[0].shape)
        if layout.nullable and old != sh.NULL:
            yield _into(pair, next(x for x in layout.members if x.shape == layout.nullable))
        elif may_look_tagged or (len(takers) > 1 and not is_claimed_first):
            yield _ambiguous(pair)
        elif likely := takers or namesakes:
            yield _into(pair, likely[0])
        else:
            yield _changed(pair)

    def _are_apart(self, old: Shape, new: Shape, *, deep: bool = True) -> bool:
        """Whether it is certain that the new shape reads nothing that the old one writes."""
        if not kinds_of(old, self._old) & kinds_of(new, self._new):
            return True
        written, taken = choices_of(old, self._old), choices_of(new, self._new)
        if written is not None and taken is not None:
            return written.isdisjoint(taken)
        if old in _DISTINCT_FORMATS and new in _DISTINCT_FORMATS:
            return old != new
        if (choices := written or taken) and {old, new} & _DISTINCT_FORMATS:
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
                has = heir.limits + (heir.checks if self._compares_checks else ())
                bounds = Bounds(field.limits + field.checks, has, place)
                yield _Pair(field.shape, heir.shape, place, pair.in_set, bounds)
                if field.optional and not heir.optional:
                    yield Fault(place, "is now required, but may be absent", "keep it optional")
            elif field.name not in new.retired:
                yield Fault(
                    place,
                    "was removed or renamed",
                    f'mark its new name Annotated[T, RenamedFrom("{field.name}")], or add '
                    f'@retired_fields("{field.name}")',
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

    def _enumeration(self, old: sh.Enumeration, new: sh.Enumeration, pair: _Pair) -> _Findings:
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


def _into(pair: _Pair, heir: Placed) -> _Pair:
    """Go on with the member of the new union that reads the old shape."""
    assert isinstance(pair.new, sh.Union)
    return pair._replace(new=heir.shape, bounds=pair.bounds.into_member(pair.new, heir.member))


def _narrowings(pair: _Pair) -> Iterator[Fault]:
    """No bound holds for None, and those on a collection's parts are compared with the parts."""
    if pair.old != sh.NULL:
        own = pair.bounds.without_parts(len(sh.parts_of(pair.new)))
        for name, bound in own.unmet(pair.old):
            change = f"was narrowed by {name.rpartition('.')[2]}={bound!r}"
            remedy = "see that `handloom compat --store` lists no job, and accept the break"
            yield Fault(own.place, change, remedy)


def _forgotten_names(field: Field, heir: Field | None, new: Record, place: str) -> Iterator[Fault]:
    for name in field.former_names:
        if new.by_stored_name.get(name) is not heir or not (heir or name in new.retired):
            change = f"is no longer read as {field.name}, but older jobs may still hold it"
            yield Fault(f"{place}.{name}", change, "keep its RenamedFrom")


def _class_name(shape: Shape) -> str:
    return brief(shape).partition("[")[0]


def _is_word(value: object) -> bool:
    """Whether this is text that no UUID, date, time or duration could be."""
    return isinstance(value, str) and len(value) < 32 and not any(map(str.isdigit, value))


def _is_widened(old: Shape, new: Shape) -> bool:
    if isinstance(old, sh.Literals):
        if isinstance(new, sh.Literals):
            return set(old.choices) <= set(new.choices)
        return all(new in (sh.JSON, sh.Scalar(kind.__name__)) for kind, _ in old.choices)
    return isinstance(old, sh.Scalar) and (old == new or (new == sh.JSON and old in sh.IN_JSON))


def _changed(pair: _Pair) -> Fault:
    remedy = f"go on accepting {brief(pair.old)}, or {_NEW_FIELD}"
    if (pair.old, pair.new) == (sh.INT, sh.FLOAT):
        remedy = "write int | float, since a float would round a large int"
    return Fault(pair.place, f"was {brief(pair.old)}, and is now {brief(pair.new)}", remedy)


def _ambiguous(pair: _Pair) -> Fault:
    change = f"has no tag in queued jobs, so {brief(pair.new)} could take a {brief(pair.old)} amiss"
    return Fault(pair.place, change, _NEW_FIELD)
