"""What an application writes in its payload classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from typing_extensions import TypeAliasType

Class = TypeVar("Class", bound=type)

Json = TypeAliasType("Json", "bool | int | float | str | list[Json] | dict[str, Json] | None")
"""Free-form data: exactly what JSON can hold, so no tuples, and only `str` keys."""


@dataclass(frozen=True, init=False)
class RenamedFrom:
    """The earlier names of a field, or the earlier tags of a union member, which are still read.

    Write it as `Annotated[T, RenamedFrom("old")]`.
    """

    names: tuple[str, ...]

    def __init__(self, name: str, /, *others: str) -> None:
        object.__setattr__(self, "names", (name, *others))


def retired_fields(name: str, /, *others: str) -> Callable[[Class], Class]:
    """Name the fields that a class once had. Queued jobs that hold them are read without them."""

    def retire(cls: Class) -> Class:
        setattr(cls, "__retired_fields__", retired_from(cls) | {name, *others})  # noqa: B010
        return cls

    return retire


def retired_from(cls: type) -> frozenset[str]:
    """The fields retired by a class and its bases."""
    return frozenset().union(*(vars(base).get("__retired_fields__", ()) for base in cls.__mro__))
