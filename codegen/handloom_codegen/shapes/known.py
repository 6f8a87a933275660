"""The scalars and collections that are recognised by name, under their `Ref.key`."""

from handloom_codegen.shapes.model import SCALARS

_PYDANTIC_SCALARS = {
    "bool": "StrictBool",
    "bytes": "StrictBytes",
    "str": "EmailStr StrictStr",
    "int": "NegativeInt NonNegativeInt NonPositiveInt PositiveInt StrictInt",
    "float": "FiniteFloat NegativeFloat NonNegativeFloat NonPositiveFloat "
    "PositiveFloat StrictFloat",
    "date": "FutureDate PastDate",
    "datetime": "AwareDatetime FutureDatetime NaiveDatetime PastDatetime",
    "Path": "DirectoryPath FilePath NewPath",
    "UUID": "UUID1 UUID3 UUID4 UUID5 UUID6 UUID7 UUID8",
    "Json": "JsonValue",
}
"""pydantic's source is not read, so these are known by name to be constrained scalars."""

SCALAR_NAMES = {
    **{ref.key: name for name, ref in SCALARS.items()},
    **{f"pydantic.{x}": name for name, xs in _PYDANTIC_SCALARS.items() for x in xs.split()},
    "typing.LiteralString": "str",
}

ARRIVES_AS = {
    **{f"builtins.{name}": name for name in ("list", "tuple", "set", "frozenset", "dict")},
    "collections.abc.Collection": "list",
    "collections.abc.Iterable": "list",
    "collections.abc.MutableSequence": "list",
    "collections.abc.Reversible": "list",
    "collections.abc.Sequence": "list",
    "collections.abc.MutableSet": "set",
    "collections.abc.Set": "set",
    "collections.abc.Mapping": "dict",
    "collections.abc.MutableMapping": "dict",
}
