"""The types that are recognised by name, under their `Ref.key`."""

from handloom.serialization.hooks import SHIPPED
from handloom_codegen.model import types
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import ANY, Instance, Type, builtin
from handloom_codegen.shapes.model import SCALARS, TypeHook

_PYDANTIC_SCALARS = {
    "bool": "StrictBool",
    "bytes": "Base64Bytes Base64UrlBytes StrictBytes",
    "str": "Base64Str Base64UrlStr EmailStr StrictStr",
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

_WRAPPERS = {
    f"pydantic.{name}"
    for name in [
        "InstanceOf",
        "Json",
        "OnErrorOmit",
        "SerializeAsAny",
        "SkipJsonSchema",
        "SkipValidation",
    ]
}
"""Each `Wrapper[T]` is an `Annotated[T, ...]`."""

_ADDRESSES = ("Address", "Interface", "Network")
_EITHER_VERSION = {
    f"pydantic.IPvAny{kind}": types.union(Instance(Ref("ipaddress", f"IPv{v}{kind}")) for v in "46")
    for kind in _ADDRESSES
}

_SHIPPED_AS_TEXT = {
    **{f"ipaddress.IPv{version}{kind}": "text" for version in "46" for kind in _ADDRESSES},
    **dict.fromkeys(("httpx.URL", "yarl.URL", "pydantic_core.Url"), "text"),
    **dict.fromkeys(("fractions.Fraction", "zoneinfo.ZoneInfo"), "standard"),
}
"""The module of `handloom.serialization.shipped` for each class, by its package and name."""


def without_wrapper(type_: Type) -> Type:
    """The type that one of pydantic's names stands for, or any other type as it is."""
    while type(type_) is Instance and type_.ref.key in _WRAPPERS:
        type_ = type_.args[0] if type_.args else ANY
    return _EITHER_VERSION.get(type_.ref.key, type_) if type(type_) is Instance else type_


def shipped_hook(instance: Instance) -> TypeHook | None:
    """The hooks that come with Handloom for a class, if there are any."""
    ref, (first, second, *_) = instance.ref, (*instance.args, ANY, ANY)
    stored_as = builtin("str")
    match ref.package, ref.name:
        case "collections", "deque":
            module, stored_as = "standard", builtin("list", first)
        case "collections", "OrderedDict":
            module, stored_as = "standard", builtin("dict", first, second)
        case "collections", "Counter":
            module, stored_as = "standard", builtin("dict", first, builtin("int"))
        case "pydantic", name if name.endswith(("Url", "Dsn")) or name in ("NameEmail", "ByteSize"):
            module, stored_as = "pydantic_types", builtin("int" if name == "ByteSize" else "str")
            ref = Ref("pydantic", name)
        case package, name if f"{package}.{name}" in _SHIPPED_AS_TEXT:
            module, ref = _SHIPPED_AS_TEXT[f"{package}.{name}"], Ref(package, name)
        case _:
            return None
    hooks = Ref(f"{SHIPPED}.{module}", "converter")
    return TypeHook(Instance(ref, instance.args), stored_as, hooks, hooks)
