"""The module that mypy is checking: what every check reads, and where it reports."""

from collections.abc import Mapping
from functools import cached_property, lru_cache, partial

from mypy.nodes import Context

from handloom_codegen.contracts import document
from handloom_codegen.contracts.model import Contracts
from handloom_codegen.contracts.staleness import Staleness
from handloom_codegen.diagnostics import Code
from handloom_codegen.model.types import Type
from handloom_codegen.rules.hooks import hooks_of
from handloom_codegen.rules.review import Review
from handloom_codegen.shapes.model import Shape, TypeHook
from handloom_mypy.catalog import Library, MypyCatalog
from handloom_mypy.codes import ERROR_CODES
from handloom_mypy.internals import TypeChecker, add_dependency, file_of
from handloom_mypy.workspace import Workspace


class CheckedModule:
    def __init__(self, checker: TypeChecker, workspace: Workspace, library: Library) -> None:
        self.checker = checker
        self.workspace = workspace
        self.file = file_of(checker)
        self.name = self.file.fullname
        self.traits = workspace.traits(self.name, self.file.path)
        self.catalog = MypyCatalog(self.file, library, partial(add_dependency, checker))
        self.hook_review = Review(self.catalog)

    @cached_property
    def hooks(self) -> Mapping[Type, TypeHook]:
        """The cattrs hooks of the project and this module. Their faults go to `hook_review`."""
        needed = self.workspace.modules_needed_by(self.name, self.file.path)
        own = [self.name] if self.traits.has_hook else []
        modules = sorted({*own, *self.workspace.hook_modules.intersection(needed)})
        refs = (ref for module in modules for ref in sorted(self.catalog.functions(module)))
        return hooks_of(self.hook_review, refs) if modules else {}

    @cached_property
    def review(self) -> Review:
        return Review(self.catalog, self.hooks)

    @cached_property
    def staleness(self) -> Staleness | None:
        return Staleness(self.recorded, self.review.shapes) if self.recorded else None

    @property
    def recorded(self) -> Contracts | None:
        """What contracts.json holds; None if it is absent or damaged."""
        return _read_contracts(self.workspace.contracts.text)

    def stored_as(self, type_: Type) -> Shape | None:
        """A type's shape, if it is sound and there are contracts to compare it with."""
        # Only a module with `may_call` is checked again when the contracts change.
        if not (self.traits.may_call and self.recorded):
            return None
        shapes = self.review.shapes
        is_sound = all(each.code.is_advisory for each in shapes.problems(type_))
        return shapes.of(type_) if is_sound else None

    def fail(self, code: Code, message: str, place: Context) -> None:
        self.checker.fail(message, place, code=ERROR_CODES[code])


def stale_message(name: str) -> str:
    return f"{document.FILE_NAME} no longer describes {name}; run `handloom generate`"


@lru_cache(maxsize=1)
def _read_contracts(text: str) -> Contracts | None:
    try:
        return document.loads(text, document.FILE_NAME)
    except document.ContractsError:
        return None
