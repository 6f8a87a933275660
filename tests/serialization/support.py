"""Building serializers for a list of types, and comparing values down to their types."""

import collections
import dataclasses
import enum
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path

import attrs
import msgspec
import pydantic

KINDS = Path(__file__).parent / "samples" / "kinds.py"

IMPORTS = """
import collections, dataclasses, enum, fractions, ipaddress, typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, NotRequired, Optional
from typing import Protocol, TypeAlias, TypeVar, Union
from typing_extensions import TypedDict
from uuid import UUID
from zoneinfo import ZoneInfo
import attrs, msgspec, pydantic
from handloom import ContextExtractor, Data, Json, RenamedFrom, job, retired_fields, uses_context
"""


def job_source(name, payload, options=""):
    return (
        f'@job(name="{name}", {options})\n'
        f"class {name.title().replace('-', '')}Job:\n"
        f"    def handle(self, request: {payload}) -> None: ...\n"
    )


class Samples:
    """One job for each type. Types and values are source, written as in samples/kinds.py."""

    def __init__(self, make_project, types, kinds=KINDS):
        self._names = {type_: f"j{index}" for index, type_ in enumerate(dict.fromkeys(types))}
        jobs = "".join(job_source(name, type_) for type_, name in self._names.items())
        files = {"kinds.py": kinds, "jobs.py": f"{IMPORTS}from .kinds import *\n{jobs}"}
        self.project = make_project(files).generate()
        self.app = self.project.App("memory://")

    def scheduler(self, type_):
        return getattr(self.app.jobs, self._names[type_])

    def serializer(self, type_):
        return self.scheduler(type_).serializer

    def value(self, source, **names):
        return eval(source, vars(self.project.module("jobs")) | names)


def fields_of(value):
    """The fields of a record of any kind, or None for any other value."""
    if attrs.has(type(value)):
        names = attrs.fields_dict(type(value))
    elif dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    elif isinstance(value, pydantic.BaseModel):
        names = type(value).model_fields
    elif isinstance(value, msgspec.Struct):
        names = value.__struct_fields__
    else:
        names = getattr(value, "_fields", None)
    return None if names is None else {name: getattr(value, name) for name in names}


def exactly(value):
    """A form that is equal only for values that are equal and of the same types throughout."""
    if (fields := fields_of(value)) is not None:
        return type(value), exactly(fields | (getattr(value, "model_extra", None) or {}))
    if isinstance(value, collections.OrderedDict):
        return type(value), tuple(map(exactly, value.items()))
    if isinstance(value, dict):
        return type(value), frozenset(map(exactly, value.items()))
    if isinstance(value, list | tuple | collections.deque):
        return type(value), tuple(map(exactly, value))
    if isinstance(value, set | frozenset):
        return type(value), frozenset(map(exactly, value))
    if isinstance(value, datetime | time):
        return type(value), value.isoformat(), getattr(value.tzinfo, "key", None)
    if isinstance(value, float | Decimal) and not isinstance(value, enum.Enum):
        return type(value), str(value)
    return type(value), value if value.__hash__ else repr(getattr(value, "__dict__", value))
