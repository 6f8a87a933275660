"""Dataclasses and attrs classes."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from inspect import getattr_static, isdatadescriptor, signature
from types import MemberDescriptorType
from typing import Any, Generic

import attr
import msgspec

from handloom._util import pydantic_internals
from handloom.serialization.adapters.base import (
    NO_DEFAULT,
    Adapter,
    BuildStyle,
    Fields,
    allocator_of,
    is_handwritten,
    run_own_code,
)
from handloom.serialization.attrs_internals import CACHED_HASH, caches_hash
from handloom.serialization.constraints import Constraints, pydantic_constraints
from handloom.serialization.constraints.marks import is_field_info
from handloom.serialization.problems import Place, refusal, refusing

_INNER_TYPES = ("type", "item_type", "value_type")


class _ObjectAdapter(Adapter):
    """Fills in an empty instance, as `copy` does."""

    def __init__(self, cls: Any, fields: Mapping[str, Any], post_init: str) -> None:
        super().__init__(cls)
        self.names = tuple(fields)
        self._fields = fields
        self._has_post_init = hasattr(cls, post_init)
        self._post_init = _given_only_a_value(getattr(cls, post_init, None))
        self._new = allocator_of(cls)
        self.changes_fields = bool(self._post_init or self.constraints.validators)
        self.has_checks = (
            self._has_post_init
            or bool(self.constraints)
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
        return self._has_default(field) or (not field.init and self._has_post_init)

    def rebuild(self, stored: Fields, at: Place) -> Any:
        value = self._new(self.cls)
        _fill(value, stored)
        if len(stored) < len(self.names):
            for name, field in self._fields.items():
                if name not in stored and self._has_default(field):
                    with refusing((at, name)):
                        object.__setattr__(value, name, self._default(field, value))
        self.constraints.check_fields(stored, lambda name: self._default_of(name, value), at)
        if self.changes_fields:
            _fill(value, run_own_code(lambda: self._run_hooks(value), stored, at)[1])
        for name in self.names:
            if name not in stored and not hasattr(value, name):
                raise refusal("is missing", (at, name))
        return value

    def _default_of(self, name: str, value: Any) -> Any:
        field = self._fields[name]
        return self._default(field, value) if self._has_default(field) else NO_DEFAULT

    def _run_hooks(self, value: Any) -> None:
        if self._post_init:
            self._post_init(value)
        self.constraints.check_whole(value)


class DataclassAdapter(_ObjectAdapter):
    def __init__(self, cls: Any) -> None:
        fields = {field.name: field for field in dataclasses.fields(cls)}
        super().__init__(cls, fields, "__post_init__")

    @cached_property
    def constraints(self) -> Constraints:
        if pydantic_internals.is_dataclass(self.cls):
            return pydantic_constraints(self.cls)
        return super().constraints

    def _has_default(self, field: Any) -> bool:
        return not (field.default is field.default_factory is dataclasses.MISSING)

    def _default(self, field: Any, value: Any) -> Any:
        if field.default is dataclasses.MISSING:
            return field.default_factory()
        if is_field_info(field.default):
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


def _given_only_a_value(hook: Any) -> Any:
    """A post-init hook, unless it needs an `InitVar`, which is raw input and is not stored."""
    parameters = list(signature(hook).parameters.values())[1:] if hook else []
    needs_input = any(
        each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        for each in parameters
    )
    return None if needs_input else hook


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
