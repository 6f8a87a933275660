"""The spec of a custom type, kept apart so that only such a type pays for importing cattrs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cattrs


class HooksSpec(NamedTuple):
    converter: cattrs.Converter
    modules: tuple[str, ...]
    """The modules that registered the type's hooks with the converter."""

    def changes(self, declared: Any) -> Iterator[str]:
        try:
            self.converter.get_structure_hook(declared)
        except cattrs.StructureHandlerNotFoundError:
            name = getattr(declared, "__qualname__", declared)
            yield f"{name} no longer has its hooks in {' and '.join(self.modules)}"
