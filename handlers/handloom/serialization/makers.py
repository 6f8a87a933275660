"""How each library's classes are rebuilt from stored fields without changing them.

Converters are not run again. Validators and post-init hooks are, because they refuse bad data and
may set up state beside the fields, but whatever they do to a stored field is undone.
"""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import cached_property
from inspect import getattr_static, isdatadescriptor
from pathlib import Path
from types import MemberDescriptorType
from typing import Any, Generic, TypeAlias

import attr
import msgspec
from typing_extensions import is_typeddict

from handloom.errors import PayloadError, StaleCodeError
from handloom.serialization.problems import Place, mismatch, refusal, show

Fields: TypeAlias = dict[str, Any]

FIELDS_SET = "$set"

_CACHED_HASH = "_attrs_cached_hash"
_ATTRS_SOURCE = str(Path(attr.__file__).parent)
_ONE_PART = ("type", "item_type", "value_type")
_NOT_REPEATABLE = (TypeError, AttributeError)
"""What a hook raises when handed its own output, as `tags.split(",")` does for a list."""


class Maker:
    names: tuple[str, ...]
    has_checks = False
    """Whether the class runs code of its own, or a value may hold more or less than its fields."""
    is_positional = False
    is_transparent = False
    """Whether msgspec can fill in an instance by itself."""

    def __init__(self, cls: Any) -> None:
        self.cls = cls

    def may_omit(self, name: str) -> bool:
        raise NotImplementedError

    def make(self, stored: Fields, at: Place) -> Any:
        raise NotImplementedError

    def fields_set(self, value: Any) -> Any:
        return msgspec.UNSET

    def check(self, value: Any, optional: tuple[str, ...], at: Place) -> None:
        if not self._is_exact(value):
            name = self.cls.__qualname__
            if not isinstance(value, self.cls):
                raise mismatch(name, value, at)
            raise refusal(
                f"should be exactly {name}, found its subclass {show(value)}, which would arrive "
                f"as {name} without its own fields; declare a union of the two",
                at,
            )
        if unset := [name for name in self.names if not hasattr(value, name)]:
            raise refusal("is not set", (at, unset[0]))
        if self.has_checks:
            with _refusing(at):
                fields = deepcopy({name: getattr(value, name) for name in self.names})
            if lost := self._lost(value, self.make(fields, at)):
                raise refusal("is not a field, so it would be lost; declare it", (at, lost[0]))

    def _is_exact(self, value: Any) -> bool:
        return type(value) is self.cls

    def _lost(self, value: Any, rebuilt: Any) -> list[str]:
        return [
            name
            for name in getattr(value, "__dict__", ())
            if name not in vars(rebuilt)
            and name != "__orig_class__"
            and not isinstance(getattr_static(self.cls, name, None), cached_property)
        ]


class _TypedDictMaker(Maker):
    has_checks = True

    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.names = tuple(sorted(cls.__required_keys__ | cls.__optional_keys__))
        self._known = frozenset(self.names)

    def may_omit(self, name: str) -> bool:
        return True  # With postponed annotations, the class itself does not know.

    def make(self, stored: Fields, at: Place) -> Any:
        return stored

    def check(self, value: Any, optional: tuple[str, ...], at: Place) -> None:
        if type(value) is not dict:
            raise mismatch(f"a dict ({self.cls.__qualname__})", value, at)
        for key in value:
            if key not in self._known:
                raise refusal(f"is not a key of {self.cls.__qualname__}", (at, [key]))
        for name in self.names:
            if name not in value and name not in optional:
                raise refusal("is missing", (at, name))


class _NamedTupleMaker(Maker):
    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.names = cls._fields
        self.is_positional = not _is_customised(cls, "__new__", "__init__")

    def may_omit(self, name: str) -> bool:
        return name in self.cls._field_defaults

    def make(self, stored: Fields, at: Place) -> Any:
        return self.cls._make(map((self.cls._field_defaults | stored).get, self.names))


class _StructMaker(Maker):
    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.names = cls.__struct_fields__
        self.has_checks = hasattr(cls, "__post_init__")

    def may_omit(self, name: str) -> bool:
        defaults = dict(zip(self.names[::-1], self.cls.__struct_defaults__[::-1], strict=False))
        return defaults.get(name, msgspec.NODEFAULT) is not msgspec.NODEFAULT

    def make(self, stored: Fields, at: Place) -> Any:
        if not self.has_checks:
            return self.cls(**stored)
        value, kept = _run_own_code(lambda: self.cls(**stored), stored, at)
        for name, field in kept.items():
            msgspec.structs.force_setattr(value, name, field)
        return value


class _ObjectMaker(Maker):
    """Fills in an empty instance, as `copy` does."""

    def __init__(self, cls: Any, fields: Mapping[str, Any], post_init: str) -> None:
        super().__init__(cls)
        self.names = tuple(fields)
        self._fields = fields
        self._post_init = getattr(cls, post_init, None)
        self._new = next(base for base in cls.__mro__ if base.__module__ == "builtins").__new__
        self.has_checks = (
            self._post_init is not None
            or _is_customised(cls, "__new__", "__init__", "__setattr__", "__attrs_pre_init__")
            or any(not field.init or _is_managed(cls, name) for name, field in fields.items())
        )

    def _allow_shortcuts(self, parameters: list[str]) -> None:
        if self.has_checks:
            return
        code = getattr(self.cls.__init__, "__code__", None)
        taken = list(code.co_varnames[1 : code.co_argcount]) if code else None
        self.is_positional = taken == parameters
        self.is_transparent = _msgspec_sees(self.cls, self.names)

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
                    with _refusing((at, name)):
                        object.__setattr__(value, name, self._default(field, value))
        if self._post_init is not None:
            _fill(value, _run_own_code(lambda: self._repeat_post_init(value), stored, at)[1])
        if self.has_checks:
            for name in self.names:
                if not hasattr(value, name):
                    raise refusal("is missing", (at, name))
        return value

    def _repeat_post_init(self, value: Any) -> None:
        with suppress(*_NOT_REPEATABLE):
            self._post_init(value)  # type: ignore[misc]


class _DataclassMaker(_ObjectMaker):
    def __init__(self, cls: Any) -> None:
        fields = {field.name: field for field in dataclasses.fields(cls)}
        super().__init__(cls, fields, "__post_init__")
        self._allow_shortcuts(list(fields))

    def _has_default(self, field: Any) -> bool:
        return not (field.default is field.default_factory is dataclasses.MISSING)

    def _default(self, field: Any, value: Any) -> Any:
        if field.default is dataclasses.MISSING:
            return field.default_factory()
        if type(field.default).__module__ == "pydantic.fields":
            return field.default.get_default(call_default_factory=True)
        return field.default


class _AttrsMaker(_ObjectMaker):
    def __init__(self, cls: Any) -> None:
        fields = attr.fields_dict(cls)
        super().__init__(cls, fields, "__attrs_post_init__")
        self._validated = [field for field in fields.values() if field.validator]
        hashing = getattr(cls.__hash__, "__code__", None)
        self._caches_hash = hashing is not None and _CACHED_HASH in hashing.co_names
        self.has_checks |= bool(self._validated)
        if not self._caches_hash and not any(field.converter for field in fields.values()):
            self._allow_shortcuts([str(field.alias) for field in fields.values()])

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
            object.__setattr__(value, _CACHED_HASH, None)
        for field in self._validated if not attr.validators.get_disabled() else ():
            with _refusing((at, field.name)):
                field.validator(value, field, getattr(value, field.name))  # type: ignore[misc]
        return value


class _PydanticMaker(Maker):
    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self._fields = cls.model_fields
        self.names = tuple(self._fields)
        declared = cls.__pydantic_decorators__
        self._runs_code = bool(
            cls.__pydantic_post_init__
            or declared.field_validators
            or declared.model_validators
            or declared.validators
            or declared.root_validators
            or any(field.metadata for field in self._fields.values())
        )
        self.has_checks = self._runs_code or cls.model_config.get("extra") == "allow"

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
        if self._runs_code:
            value, stored = _run_own_code(lambda: self._validate(stored), stored, at)
        else:
            value = self.cls.model_construct(**stored)
        vars(value).update(stored)
        object.__setattr__(value, "__pydantic_fields_set__", given)
        return value

    def _validate(self, stored: Fields) -> Any:
        with suppress(*_NOT_REPEATABLE):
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


def maker_for(cls: type) -> Maker:
    pydantic = sys.modules.get("pydantic")
    if is_typeddict(cls):
        return _TypedDictMaker(cls)
    if pydantic and issubclass(cls, pydantic.BaseModel):
        return _PydanticMaker(cls)
    if issubclass(cls, msgspec.Struct):
        return _StructMaker(cls)
    for base in cls.__mro__:
        if "__attrs_attrs__" in vars(base):
            return _AttrsMaker(cls)
        if "__dataclass_fields__" in vars(base):
            return _DataclassMaker(cls)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return _NamedTupleMaker(cls)
    raise StaleCodeError(f"{cls.__qualname__} is no longer a class made of fields")


def _fill(value: Any, fields: Fields) -> None:
    for name, field in fields.items():
        object.__setattr__(value, name, field)


def _run_own_code(run: Callable[[], Any], stored: Fields, at: Place) -> tuple[Any, Fields]:
    """Return what `run` does, and the stored fields as they were before it could change them."""
    with _refusing(at):
        before = deepcopy(stored)
        result = run()
        return result, {
            name: x if x == before[name] else before[name] for name, x in stored.items()
        }


@contextmanager
def _refusing(at: Place) -> Iterator[None]:
    try:
        yield
    except (PayloadError, RecursionError):
        raise
    except Exception as error:
        # attrs' validators add the attribute and the value to their message.
        message = error.args[0] if error.args and isinstance(error.args[0], str) else error
        raise refusal(f"is refused by its class: {message}", at) from error


def _is_customised(cls: type, *methods: str) -> bool:
    """Whether any of these methods was written by hand, rather than by the class's library."""
    codes = (getattr(getattr(cls, name, None), "__code__", None) for name in methods)
    return any(code and not code.co_filename.startswith(("<", _ATTRS_SOURCE)) for code in codes)


def _is_managed(cls: type, name: str) -> bool:
    held = getattr_static(cls, name, None)
    return isdatadescriptor(held) and not isinstance(held, MemberDescriptorType)


def _msgspec_sees(cls: type, names: tuple[str, ...]) -> bool:
    """Whether msgspec finds the same fields, and can resolve the whole of each annotation."""
    try:
        found: Any = msgspec.inspect.type_info(cls)
    except (NameError, TypeError):
        return False
    types = [field.type for field in found.fields]
    for each in types:
        if isinstance(each, msgspec.inspect.AnyType | msgspec.inspect.CustomType):
            return False
        types += (getattr(each, part) for part in _ONE_PART if hasattr(each, part))
        types += getattr(each, "types", ()) + getattr(each, "item_types", ())
    return {field.name for field in found.fields} == set(names) and Generic not in cls.__mro__
