"""The spec of the app-wide lists in pyproject.toml."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from handloom._util.project import Project


class SettingsSpec(NamedTuple):
    lists: Mapping[str, Sequence[str]]

    def changes(self, project: Project) -> Iterator[str]:
        for setting, listed in self.lists.items():
            if getattr(project, setting) != tuple(listed):
                yield f"`{setting}` in pyproject.toml has changed"
