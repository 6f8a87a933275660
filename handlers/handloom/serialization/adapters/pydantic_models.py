"""pydantic models. This module is imported only once a model is stored."""

from enum import Enum
from functools import cached_property, partial
from typing import Any, get_args

import msgspec
from pydantic import BaseModel, TypeAdapter, ValidationError

from handloom._util import pydantic_internals
from handloom.serialization.adapters.base import NO_DEFAULT, Adapter, Fields, Storage, run_own_code
from handloom.serialization.constraints import Constraints, pydantic_constraints
from handloom.serialization.equality import strictly_equal
from handloom.serialization.problems import OtherCodeError, Place, path_of, refusal, refusing
from handloom.serialization.scalars import write_json
from handloom.serialization.wire import ATTACHED, EXTRA, FIELDS_SET
from handloom.staleness.annotations import members_of
from handloom.staleness.matching import annotation_matches


class PydanticAdapter(Adapter):
    has_checks = True

    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self._fields = cls.model_fields
        self.names = tuple(self._fields)
        self.other_slots = {}  # A model's slots are pydantic's own.
        self._allows_extra = cls.model_config.get("extra") == "allow"
        self._has_post_init = cls.model_post_init is not BaseModel.model_post_init
        self._raw_enums = {
            name: TypeAdapter(field.annotation, config={"arbitrary_types_allowed": True})
            for name, field in self._fields.items()
            if cls.model_config.get("use_enum_values") and _has_enum(field.annotation, cls)
        }
        """The fields that `use_enum_values` leaves raw, each with an adapter back to members."""

    @cached_property
    def constraints(self) -> Constraints:
        """Read on first use, since an SDK defers building the schemas of its many models."""
        return pydantic_constraints(self.cls)

    @cached_property
    def changes_fields(self) -> bool:  # type: ignore[override]
        return self._has_post_init or bool(self.constraints.validators)

    def _rebuilding_checks(self) -> bool:
        return self._has_post_init or bool(self.constraints)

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
        return members if strictly_equal(members, self._default_of(name, stored)) else _raw(members)

    def _default_of(self, name: str, stored: Fields) -> Any:
        if not self.may_omit(name):
            return NO_DEFAULT
        others = {key: x for key, x in stored.items() if key != name}
        return self.constraints.completed(others, {})[name]

    def may_omit(self, name: str) -> bool:
        return name in self._fields and not self._fields[name].is_required()

    def model_state(self, entry: str, value: Any, at: Place) -> Any:
        if entry == FIELDS_SET:
            given = value.model_fields_set
            implied = self._implied_fields_set(vars(value)).union(value.model_extra or ())
            return msgspec.UNSET if given == implied else sorted(given)
        held = value.model_extra if entry == EXTRA else self._kept_attributes(vars(value))
        written = {name: write_json(x, (at, name)) for name, x in (held or {}).items()}
        return written or msgspec.UNSET

    def _kept_attributes(self, attributes: Fields) -> Fields:
        return {
            name: held
            for name, held in attributes.items()
            if self._allows_extra and name.startswith("_") and not hasattr(self.cls, name)
        }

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
        extra, attached = stored.pop(EXTRA, {}), stored.pop(ATTACHED, {})
        raw = self._take_new_fields(extra, stored)
        unknown = attached.keys() - self._kept_attributes(attached) if attached else ()
        for name in (*unknown, *(() if self._allows_extra else extra)):
            raise OtherCodeError("is not a field that this code knows", path_of((at, name)))
        if listed is None:
            given = self._implied_fields_set(stored).union(extra, raw)
        else:
            given = set(listed).intersection((*self.names, *extra)).union(raw)
        for name in self._raw_enums.keys() & stored.keys():
            stored[name] = self._as_held(name, stored, given)
        self.constraints.check_fields(
            stored | {EXTRA: extra}, lambda name: self._default_of(name, stored), at
        )
        fields = dict(stored) if len(stored) == len(self.names) else self._complete(stored, raw, at)
        value = pydantic_internals.new_model(
            self.cls, fields | attached, set(given), extra if self._allows_extra else None
        )
        if self.changes_fields:
            vars(value).update(run_own_code(lambda: self._run_hooks(value), stored, at)[1])
            value.model_fields_set.intersection_update(given)
        return value

    def _take_new_fields(self, extra: Fields, stored: Fields) -> Fields:
        """Take out the extra fields that the class has since declared. They are still raw input."""
        raw = {}
        for name, field in self._fields.items() if extra else ():
            key = field.alias or name
            if name not in stored and key in extra:
                raw[name] = extra.pop(key)
        return raw

    def _complete(self, stored: Fields, raw: Fields, at: Place) -> Fields:
        with refusing(at):
            try:
                return self.constraints.completed(stored, raw)
            except ValidationError as error:
                fault = error.errors()[0]
                problem = f"is refused by its class: {fault['msg']}"
                raise refusal(problem, (at, fault["loc"][0])) from error

    def _run_hooks(self, value: Any) -> None:
        value.model_post_init(None)
        self.constraints.check_whole(value)

    def _is_exact(self, value: Any) -> bool:
        """`Page`, `Page[int]` and `Page[PositiveInt]` are classes that pydantic holds equal."""
        if type(value) is self.cls:
            return True
        origin, declared = pydantic_internals.generic_parts(self.cls)
        own, arguments = pydantic_internals.generic_parts(type(value))
        matches = map(partial(annotation_matches, self.cls), arguments, declared)
        return (own or type(value)) is origin and all(matches)

    def fields_of(self, value: Any) -> Fields:
        extra = dict(value.model_extra or {}) if self._allows_extra else {}
        state = {FIELDS_SET: value.model_fields_set, EXTRA: extra}
        return super().fields_of(value) | state

    def _attached(self, value: Any, storage: Storage) -> Fields:
        found = super()._attached(value, storage) if len(vars(value)) > len(self.names) else {}
        if storage.keeps_extras and self._allows_extra:
            kept = self._kept_attributes(found)
            found = {name: held for name, held in found.items() if name not in kept}
        elif value.model_extra:
            found |= dict.fromkeys(value.model_extra, NO_DEFAULT)
        return found | pydantic_internals.private_attributes(value)


def _has_enum(annotation: Any, owner: type, levels: int = 8) -> bool:
    """`levels` ends the search of a recursive alias."""
    if isinstance(annotation, Enum):
        return True
    return any(
        (isinstance(member, type) and issubclass(member, Enum))
        or (levels and any(_has_enum(part, owner, levels - 1) for part in get_args(member)))
        for member in members_of(annotation, owner)
    )


def _raw(held: Any) -> Any:
    """Put each member's value in its place."""
    if type(held) is dict:
        return dict(map(_raw, held.items()))
    if type(held) in (list, tuple, set, frozenset):
        return type(held)(map(_raw, held))
    return held.value if isinstance(held, Enum) else held
