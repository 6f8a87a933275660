"""Dataclasses and attrs classes."""

import dataclasses
import sys
from collections.abc import Mapping
from contextlib import suppress
from inspect import getattr_static, isdatadescriptor
from types import MemberDescriptorType
from typing import Any, Generic

import attr
import msgspec

from handloom.serialization.adapters.base import (
    NOT_REPEATABLE,
    Adapter,
    BuildStyle,
    Fields,
    allocator_of,
    is_handwritten,
    refusing,
    run_own_code,
)
from handloom.serialization.attrs_internals import CACHED_HASH, caches_hash
from handloom.serialization.problems import Place, refusal

_INNER_TYPES = ("type", "item_type", "value_type")


class _ObjectAdapter(Adapter):
    """Fills in an empty instance, as `copy` does."""

    def __init__(self, cls: Any, fields: Mapping[str, Any], post_init: str) -> None:
        super().__init__(cls)
        self.names = tuple(fields)
        self._fields = fields
        self._post_init = getattr(cls, post_init, None)
        self._new = allocator_of(cls)
        self.changes_fields = self._post_init is not None
        self.has_checks = (
            self.changes_fields
            or is_handwritten(cls, "__new__", "__init__", "__setattr__", "__attrs_pre_init__")
            or any(not field.init or _has_descriptor(cls, name) for name, field in fields.items())
        )

    def allows(self, style: BuildStyle) -> bool:
        if style == "assignment" and self.cls.__setattr__ is not object.__setattr__:
            return False
        return style != "constructor" and not self.has_checks

    def msgspec_can_build(self) -> bool:
        is_plain = self.allows("setters") and Generic not in self.cls.__mro__
        return is_plain and _msgspec_understands(self.cls, self.names)

    def _has_default(self, field: Any) -> bool:
        raise NotImplementedError

    def _default(self, field: Any, value: Any) -> Any:
        raise NotImplementedError

    def may_omit(self, name: str) -> bool:
        field = self._fields[name]
        return self._has_default(field) or (not field.init and self._post_init is not None)

    def rebuild(self, stored: Fields, at: Place) -> Any:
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


class DataclassAdapter(_ObjectAdapter):
    def __init__(self, cls: Any) -> None:
        fields = {field.name: field for field in dataclasses.fields(cls)}
        super().__init__(cls, fields, "__post_init__")

    def _has_default(self, field: Any) -> bool:
        return not (field.default is field.default_factory is dataclasses.MISSING)

    def _default(self, field: Any, value: Any) -> Any:
        if field.default is dataclasses.MISSING:
            return field.default_factory()
        pydantic_fields = sys.modules.get("pydantic.fields")
        if pydantic_fields and isinstance(field.default, pydantic_fields.FieldInfo):
            return field.default.get_default(call_default_factory=True)
        return field.default


class AttrsAdapter(_ObjectAdapter):
    def __init__(self, cls: Any) -> None:
        fields = attr.fields_dict(cls)
        super().__init__(cls, fields, "__attrs_post_init__")
        self._validated = [field for field in fields.values() if field.validator]
        self._caches_hash = caches_hash(cls)
        self.has_checks |= bool(self._validated)

    def allows(self, style: BuildStyle) -> bool:
        converts = any(field.converter for field in self._fields.values())
        return super().allows(style) and not (converts or self._caches_hash)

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

    def rebuild(self, stored: Fields, at: Place) -> Any:
        value = super().rebuild(stored, at)
        if self._caches_hash:
            object.__setattr__(value, CACHED_HASH, None)
        for field in self._validated if not attr.validators.get_disabled() else ():
            with refusing((at, field.name)):
                field.validator(value, field, getattr(value, field.name))  # type: ignore[misc]
        return value


def _fill(value: Any, fields: Fields) -> None:
    for name, field in fields.items():
        object.__setattr__(value, name, field)


def _has_descriptor(cls: type, name: str) -> bool:
    held = getattr_static(cls, name, None)
    return isdatadescriptor(held) and not isinstance(held, MemberDescriptorType)


def _msgspec_understands(cls: type, names: tuple[str, ...]) -> bool:
    """Whether msgspec finds the same fields, and can resolve the whole of each annotation."""
    try:
        found: Any = msgspec.inspect.type_info(cls)
    except Exception:  # It evaluates annotations, which may raise anything.
        return False
    types = [field.type for field in found.fields]
    for each in types:
        if isinstance(each, msgspec.inspect.AnyType | msgspec.inspect.CustomType):
            return False
        types += (getattr(each, part) for part in _INNER_TYPES if hasattr(each, part))
        types += getattr(each, "types", ()) + getattr(each, "item_types", ())
    return {field.name for field in found.fields} == set(names)
