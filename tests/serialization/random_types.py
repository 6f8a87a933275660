"""Random graphs of types as source, values of them, and the edits that a next version makes.

A rename appends an x, so a name less its x's says what a class, field or member is in any version.
"""

import itertools
import random
import struct
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from ipaddress import IPv4Address, IPv6Network
from math import isfinite
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic

from tests.serialization.support import IMPORTS, job_source

_ZONES = [None, UTC, ZoneInfo("Europe/Paris"), timezone(timedelta(minutes=-210))]
# Text that another member of a union might take for its own.
_TEXTS = ["", "a", "b", "1", "2026-01-02", str(UUID(int=7)), "$type", 'é\0"\\😀', "null"]


def _moment(rng):
    # Half fall around the hour that Paris repeats.
    start, span = rng.choice([(datetime(2026, 10, 25, 1), 10**10), (datetime(1880, 1, 1), 10**16)])
    moment = start + timedelta(microseconds=rng.randrange(span))
    return moment.replace(tzinfo=rng.choice(_ZONES), fold=rng.randrange(2))


def _float(rng):
    [number] = struct.unpack("d", rng.randbytes(8))
    return number if isfinite(number) and rng.random() < 0.5 else float(rng.randrange(3))


def _json(rng):
    simple = [None, True, 1, 1.0, rng.choice(_TEXTS)]
    return rng.choice([*simple, simple, dict(zip(rng.sample(_TEXTS, 5), simple, strict=True))])


KEYS = {
    "str": lambda rng: rng.choice(_TEXTS),
    "int": lambda rng: rng.choice([0, 1, -1, 2**53 + 1, rng.randrange(10**40)]),
    "UUID": lambda rng: UUID(int=rng.getrandbits(128)),
    "date": lambda rng: date.fromordinal(rng.randint(1, date.max.toordinal())),
    "Literal['a', 'b']": lambda rng: rng.choice("ab"),
    "Literal[1]": lambda rng: 1,
    "ipaddress.IPv4Address": lambda rng: IPv4Address(rng.getrandbits(32)),
}
HASHABLE = KEYS | {
    "None": lambda rng: None,
    "bool": lambda rng: rng.random() < 0.5,
    "float": _float,
    "bytes": lambda rng: rng.randbytes(rng.randrange(5)),
    "Decimal": lambda rng: Decimal(rng.randint(-999, 999)).scaleb(rng.randint(-30, 30)),
    "datetime": _moment,
    "time": lambda rng: _moment(rng).timetz(),
    "timedelta": lambda rng: timedelta(microseconds=rng.randint(-(10**19), 10**19)),
    "Path": lambda rng: Path(rng.choice(["a", "/a/b", "é"])),
    "fractions.Fraction": lambda rng: Fraction(rng.randint(-9, 9), rng.randint(1, 9)),
    "ipaddress.IPv6Network": lambda rng: IPv6Network((rng.getrandbits(16) << 112, 16)),
    "ZoneInfo": lambda rng: ZoneInfo(rng.choice(["UTC", "Asia/Tokyo"])),
    "pydantic.HttpUrl": lambda rng: pydantic.HttpUrl(f"https://a.example/{rng.choice(_TEXTS)}"),
    "pydantic.PositiveInt": lambda rng: rng.randint(1, 9),
}
MARKS = {f"Literal[{mark!r}]": lambda rng, mark=mark: mark for mark in ("k0", "k1", "k2")}
SCALARS = (
    HASHABLE
    | MARKS
    | {
        "Json": _json,
        "Any": _json,
        "dict[str, object]": lambda rng: {"a": _json(rng)},
        "collections.Counter[str]": lambda rng: Counter(rng.choices(_TEXTS, k=3)),
        "collections.OrderedDict[str, int]": lambda rng: OrderedDict.fromkeys(
            rng.sample(_TEXTS, 3), 1
        ),
    }
)
COLLECTIONS = {
    "list": list,
    "many": tuple,
    "set": set,
    "frozenset": frozenset,
    "collections.deque": deque,
}
HEADERS = {
    "attrs": "@attrs.frozen(kw_only=True)\nclass {}:",
    "simple attrs": "@attrs.define\nclass {}:",
    "dataclass": "@dataclasses.dataclass\nclass {}:",
    "tuple": "class {}(NamedTuple):",
    "dict": "class {}(TypedDict):",
    "struct": "class {}(msgspec.Struct):",
    "pydantic": "class {}(pydantic.BaseModel, arbitrary_types_allowed=True):",
    "open": "class {}(pydantic.BaseModel, arbitrary_types_allowed=True, extra='allow'):",
}


@dataclass(eq=False)
class Node:
    """A type: a scalar's name, "union", a container's name, or "class" with the class as `of`."""

    kind: str
    parts: list = field(default_factory=list)
    of: object = None
    was: str = ""

    def __str__(self):
        inner = ", ".join(map(str, self.parts))
        text = {
            "class": self.of and self.of.name,
            "union": f"Union[{inner}]",
            "many": f"tuple[{inner}, ...]",
        }.get(self.kind, f"{self.kind}[{inner}]" if self.parts else self.kind)
        return f"Annotated[{text}, RenamedFrom({self.was!r})]" if self.was else text

    def walk(self):
        yield self
        for part in self.parts:
            yield from part.walk()


@dataclass(eq=False)
class Field:
    name: str
    type: Node
    optional: bool = False
    was: str = ""


@dataclass(eq=False)
class Record:
    name: str
    kind: str
    fields: list
    retired: list = field(default_factory=list)

    def __str__(self):
        lines = [f"@retired_fields({name!r})" for name in self.retired]
        lines += [HEADERS[self.kind].format(self.name), '    """A record."""']
        for each in sorted(self.fields, key=lambda each: each.optional):
            type_ = f"Annotated[{each.type}, RenamedFrom({each.was!r})]" if each.was else each.type
            if each.optional:
                type_ = f"NotRequired[{type_}]" if self.kind == "dict" else f"{type_} = None"
            lines.append(f"    {each.name}: {type_}")
        return "\n".join(lines)


@dataclass(eq=False)
class Enum:
    name: str
    base: str
    members: dict

    def __str__(self):
        lines = (f"    {name} = {value}" for name, value in self.members.items())
        return "\n".join([f"class {self.name}(enum.{self.base}):", *lines])


class Graph:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self._numbers = itertools.count()
        self.enums = [self._enum(base) for base in rng.sample(["Enum", "IntEnum", "Flag"], 2)]
        self.records = [Record(self._name("R"), rng.choice([*HEADERS]), []) for _ in range(3)]
        for index, record in enumerate(self.records):
            record.fields = [self._field(index) for _ in range(rng.randint(1, 3))]
            if rng.random() < 0.4:
                record.fields.append(Field("kind", Node(rng.choice([*MARKS]))))
        if rng.random() < 0.3:  # Two classes that JSON cannot tell apart.
            self.records[1].fields = [
                Field(x.name, x.type, x.optional) for x in self.records[2].fields
            ]

    def _name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def _enum(self, base):
        values = ["enum.auto()"] * 3
        if base == "Enum":
            values = self.rng.choice([values, ["'a'", "'b'", "'c'"], ["(1,)", "(2,)", "(3,)"]])
        return Enum(self._name("E"), base, {self._name("M"): value for value in values})

    def _field(self, index):
        return Field(self._name("f"), self._type(index), optional=self.rng.random() < 0.3)

    def _leaf(self, table=SCALARS):
        enums = [each for each in self.enums if table is not KEYS or each.base != "Flag"]
        if self.rng.random() < 0.25:
            return Node("class", of=self.rng.choice(enums))
        return Node(self.rng.choice([*table]))

    def _type(self, index, depth=0):
        """A record holds later ones directly, and any in a list, so that values can end."""
        rng = self.rng
        kinds = [
            "leaf",
            "record",
            "union",
            "union",
            "list",
            "many",
            "collections.deque",
            "tuple",
            "set",
            "dict",
            "cycle",
        ]
        kind = rng.choice(kinds if depth < 3 else kinds[:2])
        later = self.records[index + 1 :]
        if kind == "record" and later:
            return Node("class", of=rng.choice(later))
        if kind == "cycle":
            return Node("list", [Node("class", of=rng.choice(self.records))])
        if kind == "set":
            return Node(rng.choice(["set", "frozenset"]), [self._leaf(HASHABLE)])
        if kind in ("leaf", "record"):
            return self._leaf()
        count = rng.randint(2, 3) if kind in ("union", "tuple") else 1
        parts = [self._type(index, depth + 1 + rng.randrange(2)) for _ in range(count)]
        return Node(kind, [self._leaf(KEYS), *parts] if kind == "dict" else parts)

    def source(self, job_name):
        classes = map(str, [*self.enums, *self.records])
        job = job_source(job_name, self.records[0].name)
        return "\n".join(["from __future__ import annotations", IMPORTS, *classes, job])

    def value(self, module, node=None, depth=0):
        node, rng = node or Node("class", of=self.records[0]), self.rng

        def some(part):
            return self.value(module, part, depth + 1)

        count = rng.choice([0, 1, 2, 5 if depth < 3 else 1]) if depth < 6 else 0
        match node.kind:
            case "union":
                return some(rng.choice(node.parts))
            case "tuple":
                return tuple(map(some, node.parts))
            case "dict":
                return dict(map(some, node.parts) for _ in range(count))
            case kind if kind in COLLECTIONS:
                return COLLECTIONS[kind](some(node.parts[0]) for _ in range(count))
            case "class":
                cls = getattr(module, node.of.name)
                if isinstance(node.of, Enum):
                    return cls(rng.randrange(8)) if node.of.base == "Flag" else rng.choice([*cls])
                kept = [
                    x
                    for x in node.of.fields
                    if not (x.optional and node.of.kind == "dict" and count)
                ]
                make = getattr(cls, "model_construct", cls)
                extra = {"added": _json(rng)} if node.of.kind == "open" and count else {}
                return make(**{each.name: some(each.type) for each in kept}, **extra)
        return SCALARS[node.kind](rng)

    def edit(self):
        """Make one change, safe or not, and return its name."""
        rng = self.rng
        index = rng.choice([0, 0, 1, 2])
        record, enum = self.records[index], rng.choice(self.enums)
        chosen, member = rng.choice(record.fields), rng.choice([*enum.members])
        # Keys and the members of sets take fewer types than other places do.
        fixed = [n.parts[0] for n in chosen.type.walk() if n.kind in ("dict", "set", "frozenset")]
        node = rng.choice([each for each in chosen.type.walk() if each not in fixed])
        unions = [each for each in chosen.type.walk() if each.kind == "union"]
        edits = ["add", "remove", "rename", "require", "retype", "class", "member", "library"]
        edit = rng.choice([*edits, *["widen"] * 5, *["narrow", "shuffle"] * bool(unions)])
        carefully = rng.random() < 0.6
        match edit:
            case "add":
                record.fields.append(Field(self._name("f"), self._leaf(), optional=carefully))
            case "remove":
                record.fields.remove(chosen)
                record.retired += [chosen.name] * carefully
            case "rename":
                chosen.was, chosen.name = chosen.name * carefully, f"{chosen.name}x"
            case "require":
                chosen.optional = not chosen.optional
            case "retype":
                vars(node).update(vars(self._leaf()))
            case "widen":
                parts = [Node(**vars(node)), self._type(index, rng.choice([2, 3, 3]))]
                vars(node).update(vars(Node("union", rng.sample(parts, 2))))
            case "narrow":
                rng.choice(unions).parts.pop()
            case "shuffle":
                rng.shuffle(rng.choice(unions).parts)
            case "class":
                nodes = (n for each in self.records for x in each.fields for n in x.type.walk())
                for union in [n for n in nodes if n.kind == "union" and carefully]:
                    for part in (part for part in union.parts if part.of is record):
                        part.was = record.name
                record.name += "x"
            case "member" if carefully:
                enum.members = {f"{k}x" if k == member else k: v for k, v in enum.members.items()}
            case "member":
                del enum.members[member]
            case "library" if record.kind != "dict":
                record.kind = rng.choice([kind for kind in HEADERS if kind != "dict"])
        return edit
