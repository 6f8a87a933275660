"""In an import cycle, what mypy has inferred so far depends on which module it checks first."""

from typing import Final

import attrs

import cases.cycle.second  # noqa: F401
from handloom import job


def limit() -> complex:  # If this type were inferred for the field, it could not be stored.
    return 1


@attrs.define
class Page:
    size: Final = limit()  # noqa: RUF009
    number: Final[int] = 1


@job
class FirstInCycle:
    def handle(self, request: Page) -> None: ...
