"""What an application writes in its payload classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from typing_extensions import TypeAliasType

Target = TypeVar("Target", bound=Callable[..., object])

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


def retired_fields(name: str, /, *others: str) -> Callable[[Target], Target]:
    """Name the fields that a class once had, or the parameters that a job's function had.

    Queued jobs that hold them are read without them.
    """

    def retire(cls: Target) -> Target:
        setattr(cls, "__retired_fields__", retired_from(cls) | {name, *others})  # noqa: B010
        return cls

    return retire


def retired_from(target: object) -> frozenset[str]:
    """The fields retired by a function, or by a class and its bases."""
    owners = getattr(target, "__mro__", [target])
    return frozenset().union(*(vars(each).get("__retired_fields__", ()) for each in owners))
