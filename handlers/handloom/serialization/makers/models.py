"""pydantic models, through their classes alone: pydantic itself is never imported."""

from contextlib import suppress
from typing import Any

import msgspec

from handloom.serialization.makers.base import (
    FIELDS_SET,
    NOT_REPEATABLE,
    Fields,
    Maker,
    run_own_code,
)
from handloom.serialization.problems import Place


class PydanticMaker(Maker):
    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self._fields = cls.model_fields
        self.names = tuple(self._fields)
        declared = cls.__pydantic_decorators__
        self.changes_fields = bool(
            cls.__pydantic_post_init__
            or declared.field_validators
            or declared.model_validators
            or declared.validators
            or declared.root_validators
            or any(field.metadata for field in self._fields.values())
        )
        self.has_checks = self.changes_fields or cls.model_config.get("extra") == "allow"

    def may_omit(self, name: str) -> bool:
        return not self._fields[name].is_required()

    def fields_set(self, value: Any) -> Any:
        given = value.model_fields_set
        return msgspec.UNSET if given == self._seem_set(vars(value)) else sorted(given)

    def _seem_set(self, stored: Fields) -> set[str]:
        def is_default(field: Any, value: Any) -> bool:
            return not value if field.default_factory else bool(value == field.default)

        return {
            name
            for name, field in self._fields.items()
            if name in stored and not is_default(field, stored[name])
        }

    def make(self, stored: Fields, at: Place) -> Any:
        listed = stored.pop(FIELDS_SET, None)
        given = self._seem_set(stored) if listed is None else set(listed) & set(self.names)
        if self.changes_fields:
            value, stored = run_own_code(lambda: self._validate(stored), stored, at)
        else:
            value = self.cls.model_construct(**stored)
        vars(value).update(stored)
        object.__setattr__(value, "__pydantic_fields_set__", given)
        return value

    def _validate(self, stored: Fields) -> Any:
        with suppress(*NOT_REPEATABLE):
            data = stored["root"] if self.cls.__pydantic_root_model__ else dict(stored)
            return self.cls.model_validate(data, by_alias=False, by_name=True)
        return self.cls.model_construct(**stored)

    def _is_exact(self, value: Any) -> bool:
        """`Page(...)` and `Page[int](...)` are of two classes, which pydantic holds equal."""
        origin = self.cls.__pydantic_generic_metadata__["origin"]
        return type(value) is self.cls or type(value) is origin

    def _lost(self, value: Any, rebuilt: Any) -> list[str]:
        ours, theirs = value.__pydantic_private__ or {}, rebuilt.__pydantic_private__ or {}
        changed = [name for name in ours if name not in theirs or ours[name] != theirs[name]]
        return [*(value.__pydantic_extra__ or ()), *changed]
