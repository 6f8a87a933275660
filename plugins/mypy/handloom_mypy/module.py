"""The module that mypy is checking: what every check reads, and where it reports."""

from collections.abc import Mapping
from functools import cached_property

from mypy.checker import TypeChecker
from mypy.nodes import Context

from handloom_codegen.diagnostics import Code
from handloom_codegen.model.program import TypeHook
from handloom_codegen.model.types import Type
from handloom_codegen.rules.hooks import hooks_of
from handloom_codegen.rules.review import Review
from handloom_mypy.catalog import MypyCatalog
from handloom_mypy.codes import ERROR_CODES
from handloom_mypy.workspace import Workspace


class Module:
    def __init__(self, checker: TypeChecker, workspace: Workspace) -> None:
        self.checker = checker
        self.workspace = workspace
        self.name = checker.tree.fullname
        self.catalog = MypyCatalog(checker.tree, checker.modules)
        self.hook_review = Review(self.catalog)

    @cached_property
    def hooks(self) -> Mapping[Type, TypeHook]:
        """Those of the project and of this module. Their faults are left in `hook_review`."""
        needed = self.workspace.modules_needed_by(self.name, self.checker.tree.path)
        own = (
            [self.name] if self.workspace.traits(self.name, self.checker.tree.path).has_hook else []
        )
        modules = sorted({*own, *self.workspace.hook_modules.intersection(needed)})
        refs = (ref for module in modules for ref in sorted(self.catalog.functions(module)))
        return hooks_of(self.hook_review, refs)

    @cached_property
    def review(self) -> Review:
        return Review(self.catalog, self.hooks)

    def fail(self, code: Code, message: str, place: Context) -> None:
        self.checker.fail(message, place, code=ERROR_CODES[code])
