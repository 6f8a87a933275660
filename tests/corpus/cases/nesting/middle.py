from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from .leaf import Endpoint

T = TypeVar("T")


@dataclass
class Page(Generic[T]):
    items: list[T]


@dataclass
class Route:
    hops: dict[str, tuple[int, Endpoint | None]]


@dataclass
class Routes(Page[Route]): ...


class Processor(Generic[T]):
    async def handle(self, request: T) -> None: ...
