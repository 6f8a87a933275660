"""pydantic models. This module is imported only once a model is stored."""

from enum import Enum
from typing import Annotated, Any, get_args, get_origin

import msgspec
from pydantic import BaseModel, RootModel, TypeAdapter, ValidationError

from handloom._util import pydantic_internals
from handloom.serialization.adapters.base import (
    NOT_REPEATABLE,
    Adapter,
    Fields,
    Storage,
    run_own_code,
)
from handloom.serialization.equality import differs, strictly_equal
from handloom.serialization.problems import Place, refusal
from handloom.serialization.wire import FIELDS_SET

_TEXT_RULES = ("str_min_length", "str_max_length")
_EXPIRING_RULES = {"date_future", "datetime_future"}
"""Rules that a value stops meeting by waiting in a queue."""


class PydanticAdapter(Adapter):
    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self._fields = cls.model_fields
        self.names = tuple(self._fields)
        config = cls.model_config
        parts = {name: _parts(field.annotation) for name, field in self._fields.items()}
        self.changes_fields = bool(
            cls.model_post_init is not BaseModel.model_post_init
            or pydantic_internals.has_validators(cls)
            or any(field.metadata for field in self._fields.values())
            or any(_has_rules(part) for each in parts.values() for part in each)
            or any(config.get(rule) is not None for rule in _TEXT_RULES)
        )
        self._raw_enums = {
            name: TypeAdapter(
                self._fields[name].annotation, config={"arbitrary_types_allowed": True}
            )
            for name, each in parts.items()
            if config.get("use_enum_values") and any(map(_is_enum, each))
        }
        """The fields that `use_enum_values` leaves raw, each with an adapter back to members."""
        self.has_checks = bool(
            self.changes_fields or self._raw_enums or config.get("extra") == "allow"
        )

    def check(self, value: Any, storage: Storage, at: Place) -> Any:
        """Raw values are written as the members that they stand for."""
        super().check(value, storage, at)
        if not self._raw_enums:
            return value
        declared = value.model_copy()
        for name, adapter in self._raw_enums.items():
            held = getattr(value, name)
            try:
                members = adapter.validate_python(held)
            except ValueError:
                continue  # The field's writer says what is wrong.
            if strictly_equal(_raw(members), _raw(held)):  # Nothing else was coerced.
                vars(declared)[name] = members
                if self._as_held(name, vars(declared), value.model_fields_set) != held:
                    problem = "should hold an enum's value, since its class has use_enum_values"
                    raise refusal(problem, (at, name))
        return declared

    def _as_held(self, name: str, stored: Fields, given: set[str]) -> Any:
        """A field as a model holds it: raw, unless it is a default, which is left as written."""
        field, members = self._fields[name], stored[name]
        if name in given or field.validate_default or self.cls.model_config.get("validate_default"):
            return _raw(members)
        default = field.get_default(call_default_factory=True, validated_data=stored)
        return members if strictly_equal(members, default) else _raw(members)

    def may_omit(self, name: str) -> bool:
        return not self._fields[name].is_required()

    def fields_set(self, value: Any) -> Any:
        given = value.model_fields_set
        return msgspec.UNSET if given == self._implied_fields_set(vars(value)) else sorted(given)

    def _implied_fields_set(self, stored: Fields) -> set[str]:
        def is_default(field: Any, value: Any) -> bool:
            return not value if field.default_factory else bool(value == field.default)

        return {
            name
            for name, field in self._fields.items()
            if name in stored and not is_default(field, stored[name])
        }

    def rebuild(self, stored: Fields, at: Place) -> Any:
        listed = stored.pop(FIELDS_SET, None)
        given = (
            self._implied_fields_set(stored) if listed is None else set(listed) & set(self.names)
        )
        for name in self._raw_enums.keys() & stored.keys():
            stored[name] = self._as_held(name, stored, given)
        if self.changes_fields:
            value, stored = run_own_code(lambda: self._validate(stored, at), stored, at)
        else:
            value = self.cls.model_construct(**stored)
        vars(value).update(stored)
        pydantic_internals.set_fields_set(value, given)
        return value

    def _validate(self, stored: Fields, at: Place) -> Any:
        try:
            data = stored["root"] if issubclass(self.cls, RootModel) else dict(stored)
            return self.cls.model_validate(data, by_alias=False, by_name=True)
        except NOT_REPEATABLE:
            pass
        except ValidationError as error:
            for fault in error.errors():
                if fault["type"] not in _EXPIRING_RULES:
                    # Past the field's name, pydantic's path has the labels of union members.
                    name = fault["loc"][0] if fault["loc"] else None
                    place: Place = (at, name) if name in stored else at
                    raise refusal(f"is refused by its class: {fault['msg']}", place) from error
        return self.cls.model_construct(**stored)

    def _is_exact(self, value: Any) -> bool:
        """`Page(...)` and `Page[int](...)` are of two classes, which pydantic holds equal."""
        origin, _ = pydantic_internals.generic_parts(self.cls)
        return type(value) is self.cls or type(value) is origin

    def _lost_attributes(self, value: Any, rebuilt: Any) -> list[str]:
        ours, theirs = map(pydantic_internals.private_attributes, (value, rebuilt))
        changed = [x for x in ours if x not in theirs or differs(ours[x], theirs[x])]
        return [*(value.model_extra or ()), *changed]


def _parts(annotation: Any) -> list[Any]:
    return [annotation, *(part for each in get_args(annotation) for part in _parts(each))]


def _has_rules(part: Any) -> bool:
    """`PositiveInt` is an `Annotated`, and `AwareDatetime` a class of pydantic's."""
    is_own = isinstance(part, type) and part.__module__.startswith("pydantic.")
    return is_own or get_origin(part) is Annotated


def _is_enum(part: Any) -> bool:
    return isinstance(part, Enum) or (isinstance(part, type) and issubclass(part, Enum))


def _raw(held: Any) -> Any:
    """Put each member's value in its place."""
    if type(held) is dict:
        return dict(map(_raw, held.items()))
    if type(held) in (list, tuple, set, frozenset):
        return type(held)(map(_raw, held))
    return held.value if isinstance(held, Enum) else held
