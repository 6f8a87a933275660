"""The defaults of a handler's function that are not literals, which generated code cannot spell."""

import pkgutil
from functools import cached_property
from typing import Any

from handloom.errors import StaleCodeError
from handloom.staleness.signatures import defaults_of


class _Default:
    def __repr__(self) -> str:
        return "<the function's default>"


DEFAULT: Any = _Default()


class Defaults:
    """Those of the function at a `module:name`, which is imported when the first is needed."""

    def __init__(self, place: str) -> None:
        self._place = place

    def get(self, name: str, given: object = DEFAULT) -> Any:
        """Return what the caller gave, or else the parameter's default."""
        if given is not DEFAULT:
            return given
        if name not in self._values:
            raise StaleCodeError(f"{self._place} has no default for {name}")
        return self._values[name]

    @cached_property
    def _values(self) -> dict[str, object]:
        return defaults_of(pkgutil.resolve_name(self._place))
