"""Dataclasses and attrs classes."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from inspect import getattr_static, isdatadescriptor
from itertools import repeat, starmap
from types import MemberDescriptorType
from typing import Any, Generic

import attr
import msgspec

from handloom.serialization.makers.base import (
    CACHED_HASH,
    NOT_REPEATABLE,
    Fields,
    Filling,
    Maker,
    is_customised,
    refusing,
    run_own_code,
)
from handloom.serialization.problems import Place, refusal

_ONE_PART = ("type", "item_type", "value_type")


class _ObjectMaker(Maker):
    """Fills in an empty instance, as `copy` does."""

    def __init__(self, cls: Any, fields: Mapping[str, Any], post_init: str) -> None:
        super().__init__(cls)
        self.names = tuple(fields)
        self._fields = fields
        self._post_init = getattr(cls, post_init, None)
        self._new = next(base for base in cls.__mro__ if base.__module__ == "builtins").__new__
        self.changes_fields = self._post_init is not None
        self._is_inert = True
        """False if a field or a hash needs more than storing, though there is nothing to check."""
        self.has_checks = (
            self.changes_fields
            or is_customised(cls, "__new__", "__init__", "__setattr__", "__attrs_pre_init__")
            or any(not field.init or _is_managed(cls, name) for name, field in fields.items())
        )

    def is_transparent(self) -> bool:
        is_plain = self._is_inert and not self.has_checks and Generic not in self.cls.__mro__
        return is_plain and _msgspec_sees(self.cls, self.names)

    def filling(self, sources: Sequence[str]) -> Filling | None:
        """Storing the fields directly is quicker than `__init__`, and far so for a frozen class."""
        if self.has_checks or not self._is_inert:
            return None
        # An endless iterator has the arguments of `__new__` ready, where a call must pack them.
        scope = {"cls": self.cls, "blanks": starmap(self._new, repeat((self.cls,)))}
        statements = ["it = next(blanks)"]
        for index, (name, source) in enumerate(zip(self.names, sources, strict=True)):
            if self.cls.__setattr__ is object.__setattr__:
                statements.append(f"it.{name} = {source}")
            elif isinstance(slot := getattr_static(self.cls, name, None), MemberDescriptorType):
                scope[f"set{index}"] = slot.__set__
                statements.append(f"set{index}(it, {source})")
            else:
                statements.append(f"it.__dict__[{name!r}] = {source}")
        return Filling(statements, scope)

    def _has_default(self, field: Any) -> bool:
        raise NotImplementedError

    def _default(self, field: Any, value: Any) -> Any:
        raise NotImplementedError

    def may_omit(self, name: str) -> bool:
        field = self._fields[name]
        return self._has_default(field) or (not field.init and self._post_init is not None)

    def make(self, stored: Fields, at: Place) -> Any:
        value = self._new(self.cls)
        _fill(value, stored)
        if len(stored) < len(self.names):
            for name, field in self._fields.items():
                if name not in stored and self._has_default(field):
                    with refusing((at, name)):
                        object.__setattr__(value, name, self._default(field, value))
        if self._post_init is not None:
            _fill(value, run_own_code(lambda: self._repeat_post_init(value), stored, at)[1])
        if self.has_checks:
            for name in self.names:
                if not hasattr(value, name):
                    raise refusal("is missing", (at, name))
        return value

    def _repeat_post_init(self, value: Any) -> None:
        with suppress(*NOT_REPEATABLE):
            self._post_init(value)  # type: ignore[misc]


class DataclassMaker(_ObjectMaker):
    def __init__(self, cls: Any) -> None:
        fields = {field.name: field for field in dataclasses.fields(cls)}
        super().__init__(cls, fields, "__post_init__")

    def _has_default(self, field: Any) -> bool:
        return not (field.default is field.default_factory is dataclasses.MISSING)

    def _default(self, field: Any, value: Any) -> Any:
        if field.default is dataclasses.MISSING:
            return field.default_factory()
        if type(field.default).__module__ == "pydantic.fields":
            return field.default.get_default(call_default_factory=True)
        return field.default


class AttrsMaker(_ObjectMaker):
    def __init__(self, cls: Any) -> None:
        fields = attr.fields_dict(cls)
        super().__init__(cls, fields, "__attrs_post_init__")
        self._validated = [field for field in fields.values() if field.validator]
        hashing = getattr(cls.__hash__, "__code__", None)
        self._caches_hash = hashing is not None and CACHED_HASH in hashing.co_names
        self.has_checks |= bool(self._validated)
        self._is_inert = not (self._caches_hash or any(x.converter for x in fields.values()))

    def _has_default(self, field: Any) -> bool:
        return field.default is not attr.NOTHING

    def _default(self, field: Any, value: Any) -> Any:
        default, convert = field.default, field.converter
        if hasattr(default, "takes_self"):
            default = default.factory(value) if default.takes_self else default.factory()
        if isinstance(convert, attr.Converter):
            takes: Any = convert
            return takes.converter(
                default, *[value] * takes.takes_self, *[field] * takes.takes_field
            )
        return convert(default) if convert else default

    def make(self, stored: Fields, at: Place) -> Any:
        value = super().make(stored, at)
        if self._caches_hash:
            object.__setattr__(value, CACHED_HASH, None)
        for field in self._validated if not attr.validators.get_disabled() else ():
            with refusing((at, field.name)):
                field.validator(value, field, getattr(value, field.name))  # type: ignore[misc]
        return value


def _fill(value: Any, fields: Fields) -> None:
    for name, field in fields.items():
        object.__setattr__(value, name, field)


def _is_managed(cls: type, name: str) -> bool:
    held = getattr_static(cls, name, None)
    return isdatadescriptor(held) and not isinstance(held, MemberDescriptorType)


def _msgspec_sees(cls: type, names: tuple[str, ...]) -> bool:
    """Whether msgspec finds the same fields, and can resolve the whole of each annotation."""
    try:
        found: Any = msgspec.inspect.type_info(cls)
    except Exception:  # It evaluates annotations, which may raise anything.
        return False
    types = [field.type for field in found.fields]
    for each in types:
        if isinstance(each, msgspec.inspect.AnyType | msgspec.inspect.CustomType):
            return False
        types += (getattr(each, part) for part in _ONE_PART if hasattr(each, part))
        types += getattr(each, "types", ()) + getattr(each, "item_types", ())
    return {field.name for field in found.fields} == set(names)
