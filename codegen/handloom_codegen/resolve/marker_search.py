"""Tell whether a name is one of our decorators or is made from one, while parsing little.

Imports are followed through screenings alone. What a module defines can lead to a marker only if
something that it imports does, so only then is the module parsed to see what its definitions use.
Modules import each other in circles, so each question waits on others instead of recursing.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain

from handloom_codegen.dotted import absolute
from handloom_codegen.model.values import Name
from handloom_codegen.read import summary as s
from handloom_codegen.read.screen import Origin, Screening
from handloom_codegen.resolve.catalog import SourceCatalog
from handloom_codegen.resolve.names import External, Imported
from handloom_codegen.resolve.scopes import Binding, SourceModule
from handloom_codegen.rules.markers import is_marker

COMPOSE = "handloom.compose"
"""It counts as a marker, since a screening does not show what is passed to it."""

_ANY_IMPORT = ("*",)
"""As an origin's attributes, this stands for all that the module imports."""


class MarkerSearch:
    def __init__(self, catalog: SourceCatalog) -> None:
        self._catalog = catalog
        self._names = catalog.names
        self._sources = catalog.sources
        self._screening = cache(self._screen)
        self._found: set[Origin] = set()
        self._waiting: dict[Origin, list[Callable[[], None]]] = {}
        self._work: list[Callable[[], None]] = []

    def may_declare(self, module: str) -> bool:
        """Whether a module has to be read for its declarations."""
        screening = self._screening(module)
        applied = (Origin(module, tuple(name.split("."))) for name in screening.applied)
        direct = filter(_is_handloom, self._imports(module))
        return screening.is_suspect or any(map(self.leads_to_marker, chain(direct, applied)))

    def leads_to_marker(self, origin: Origin) -> bool:
        self._once_found(origin, lambda: None)
        while self._work:
            self._work.pop()()
        return origin in self._found

    def _once_found(self, origin: Origin, then: Callable[[], None]) -> None:
        if origin in self._found:
            self._work.append(then)
        elif origin in self._waiting:
            self._waiting[origin].append(then)
        else:
            self._waiting[origin] = [then]
            self._work.append(partial(self._explore, origin))

    def _mark_found(self, origin: Origin) -> None:
        self._found.add(origin)
        self._work += self._waiting.pop(origin, ())

    def _depend(self, origin: Origin, others: Iterable[Origin]) -> None:
        found = partial(self._mark_found, origin)
        for other in others:
            self._once_found(other, found)

    def _explore(self, origin: Origin) -> None:
        module = origin.module
        if self._names.is_unread(module):
            if _is_handloom(origin) and self._is_marker_or_module(origin):
                self._mark_found(origin)
        elif origin.attributes == _ANY_IMPORT:
            self._depend(origin, self._imports(module))
        else:
            self._depend(origin, self._imported_as(origin))
            if self._may_be_made_there(origin):
                parse = partial(self._depend, origin, self._made_from(origin))
                self._once_found(Origin(module, _ANY_IMPORT), parse)

    def _is_marker_or_module(self, origin: Origin) -> bool:
        target = self._names.attributes(Imported(origin.module), origin.attributes)
        if isinstance(target, External):
            return target.ref.key == COMPOSE or is_marker(self._catalog, Name(target.ref))
        return target == Imported("handloom")

    def _imports(self, module: str) -> Iterator[Origin]:
        return chain.from_iterable(self._screening(module).imports.values())

    def _imported_as(self, origin: Origin) -> Iterator[Origin]:
        if not origin.attributes:
            return
        name, rest = origin.attributes[0], origin.attributes[1:]
        imports = self._screening(origin.module).imports
        for each in imports.get(name, ()):
            yield Origin(each.module, each.attributes + rest)
        for each in imports.get("*", ()):
            yield Origin(each.module, origin.attributes)
        if self._is_package(origin.module) and self._sources.find(f"{origin.module}.{name}"):
            yield Origin(f"{origin.module}.{name}", rest)

    def _may_be_made_there(self, origin: Origin) -> bool:
        """A library's functions and classes count only in a module that imports Handloom."""
        module, screening = origin.module, self._screening(origin.module)
        if not origin.attributes or origin.attributes[0] in screening.assigned:
            return True
        return origin.attributes[0] not in screening.imports and (
            self._sources.is_own(module) or any(map(_is_handloom, self._imports(module)))
        )

    def _made_from(self, origin: Origin) -> Iterator[Origin]:
        """Parse the module, when first iterated, for the names that a definition uses."""
        module = self._names.module(origin.module)
        if not isinstance(module, SourceModule):
            return
        if origin.attributes:
            name, *rest = origin.attributes
            for binding in module.scope.names.get(name, ()):
                yield from (Origin(module.name, parts) for parts in _uses(binding, rest[-1:]))
            return
        # Were a module to count for the modules that it imports, most of a project would count.
        for name in module.scope.names:
            imports = self._screening(module.name).imports.get(name, ())
            if name == "*" or module.file.is_package:
                yield from imports
            if name != "*" and not any(map(self._is_module, imports)):
                yield Origin(module.name, (name,))

    def _is_module(self, origin: Origin) -> bool:
        name = ".".join((origin.module, *origin.attributes))
        return not _is_handloom(origin) and self._sources.find(name) is not None

    def _is_package(self, module: str) -> bool:
        file = self._sources.find(module)
        return bool(file and file.is_package)

    def _screen(self, module: str) -> Screening:
        """A module's screening, with its relative imports spelt out."""
        file = None if module.startswith(".") else self._sources.find(module)
        if not (file and file.path) or file.is_compiled:
            return Screening({})
        screening = self._sources.screening(file.path)
        for origins in screening.imports.values():
            for index, each in enumerate(origins):
                if each.module.startswith("."):
                    source = absolute(each.module, module, is_package=file.is_package)
                    origins[index] = Origin(source, each.attributes)
        return screening


def _is_handloom(origin: Origin) -> bool:
    return origin.module.partition(".")[0] == "handloom"


def _uses(binding: Binding, member: list[str]) -> Iterator[tuple[str, ...]]:
    """The dotted names that a definition, or the `member` of one, is made from."""
    statement = binding.statement
    if isinstance(statement, s.Assignment):
        yield from ((*name.parts, *member) for name in s.names_in(statement.value))
    elif isinstance(statement, s.Function):
        yield from (use.parts for use in statement.uses if use.parts[0] not in binding.parameters)
    elif isinstance(statement, s.Class):
        for each in binding.body.names.get(member[0] if member else "__call__", ()):
            yield from _uses(each, [])
        yield from ((*name.parts, *member) for name in s.names_in(s.Display(statement.bases)))
