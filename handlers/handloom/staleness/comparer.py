"""The one comparison of what the generator saw with what is there now."""

from collections.abc import Iterator
from typing import Any, Protocol

from handloom.errors import StaleCodeError


class Spec(Protocol):
    """What the generator saw of a class, a function or a project."""

    def changes(self, target: Any, /) -> Iterator[str]:
        """Describe each way in which the live target differs, for the user to read."""


def expect(target: object, *specs: Spec) -> None:
    """Raise `StaleCodeError` at the first change, since later checks may rely on earlier ones."""
    for spec in specs:
        for change in spec.changes(target):
            raise StaleCodeError(change)
