"""What is stored for an enum's members: their values if the source shows them, else their names."""

from handloom_codegen.model.classes import ancestors, constant, lineage
from handloom_codegen.model.enums import EnumClass
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.types import Instance
from handloom_codegen.model.values import Items, Opaque, Value, callee_key
from handloom_codegen.shapes.model import Enumeration

_CHANGE_VALUES = {"__new__", "_generate_next_value_"}
_MIXINS = {"builtins.str": str, "builtins.int": int, "enum.StrEnum": str, "enum.IntEnum": int}


def enumeration(catalog: Catalog, enum: EnumClass) -> Enumeration:
    values = None if enum.is_flag else _values(catalog, enum)
    return Enumeration(
        members=values or {name: name for name, _ in enum.members},
        is_flag=enum.is_flag,
        by_name=not values,
        type=Instance(enum.ref),
        is_stub=enum.is_stub,
    )


def _values(catalog: Catalog, enum: EnumClass) -> dict[str, str | int] | None:
    instance = Instance(enum.ref)
    bases = [base.ref for base in ancestors(catalog, instance)]
    keys = {base.key for base in bases}
    own = (facts for facts, _ in lineage(catalog, instance) if facts.ref.package != "django")
    if any(
        _CHANGE_VALUES.intersection(facts.methods) for facts in own if facts.ref.module != "enum"
    ):
        return None
    is_django = any(base.package == "django" for base in bases)

    values: dict[str, str | int] = {}
    for name, written in enum.members:
        if is_django and isinstance(written, Items) and len(written.items) == 2:
            written = written.items[0]  # Django's second item is the label.
        if callee_key(written) == "enum.auto" and not is_django:
            value = name.lower() if "enum.StrEnum" in keys else _next_number(values)
        else:
            value = _known_value(catalog, written, values)
        if not isinstance(value, str | int):
            return None
        values[name] = value

    # A mixed-in class converts what is written, so the two must already agree.
    kinds: set[object] = {type(value) for value in values.values()}
    kinds |= {_MIXINS.get(key) for key in keys if key in _MIXINS or key.startswith("builtins.")}
    return values if kinds in ({str}, {int}) else None


def _known_value(catalog: Catalog, written: Value, earlier: dict[str, str | int]) -> object:
    return earlier.get(written.text) if isinstance(written, Opaque) else constant(catalog, written)


def _next_number(earlier: dict[str, str | int]) -> object:
    numbers = [value for value in earlier.values() if isinstance(value, int)] or [0]
    return max(numbers) + 1
