"""Run the shared rules on a definition when mypy applies one of its decorators."""

from functools import cached_property
from typing import TypeGuard

from mypy import nodes

from handloom_codegen.diagnostics import Code, Diagnostic, Finding
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.program import Handler, Service
from handloom_codegen.rules.behaviors import Pattern, pattern_of
from handloom_codegen.rules.declarations import declarations_of
from handloom_codegen.rules.markers import is_marker
from handloom_codegen.rules.review import Review
from handloom_mypy.checked_module import CheckedModule, stale_message
from handloom_mypy.outlines import encode
from handloom_mypy.statements import decorated
from handloom_mypy.translation import OUT_OF_SIGHT


class Declarations:
    def __init__(self, module: CheckedModule) -> None:
        self._module = module
        self._decorated = decorated(module.file.defs)

    def is_decorator(self, node: nodes.Context) -> TypeGuard[nodes.Expression]:
        return isinstance(node, nodes.Expression) and self._decorated.get(node) is not None

    def covers(self, node: nodes.Context) -> bool:
        """Whether a node lies inside a decorator, where the rules see it."""
        return node.line in self._decorator_lines

    def check(self, decorator: nodes.Expression) -> None:
        """Report every time: mypy tries a call more than once, and discards all but one try."""
        module = self._module
        name = self._decorated.get(decorator)
        if name is None:
            if module.workspace.is_scanned(module.name) and self._is_ours(decorator):
                message = (
                    "this cannot be registered, as generated code could not import it; "
                    "move it to the top level of its module, outside any condition"
                )
                module.fail(Code.DECLARATION, message, decorator)
            return
        for finding in self._findings.get(name, ()):
            place = nodes.Context(finding.location.line, finding.location.column - 1)
            module.fail(finding.code, finding.message, place)

    @cached_property
    def _findings(self) -> dict[str, list[Finding]]:
        """What the rules find in each definition that has a decorator of Handloom's."""
        names = (name for each, name in self._decorated.items() if name and self._is_ours(each))
        return {name: self._examine(Ref(self._module.name, name)) for name in dict.fromkeys(names)}

    def _is_ours(self, decorator: nodes.Expression) -> bool:
        catalog = self._module.catalog
        return is_marker(catalog, catalog.translate.value(encode(decorator)))

    @cached_property
    def _decorator_lines(self) -> set[int]:
        seen = filter(self.is_decorator, self._decorated)
        spans = ((each.line, each.end_line or each.line) for each in seen)
        return {line for first, last in spans for line in range(first, last + 1)}

    @cached_property
    def _app_behaviors(self) -> list[Pattern]:
        """A fault in the list itself lies in another file, and is the generator's to report."""
        catalog, workspace = self._module.catalog, self._module.workspace
        listed = workspace.behaviors if workspace.is_scanned(self._module.name) else []
        refs = (catalog.resolve(Ref(*each)) for each in listed)
        return [pattern for ref in refs if (pattern := pattern_of(Review(catalog), ref, Site(ref)))]

    def _examine(self, ref: Ref) -> list[Finding]:
        module, review = self._module, self._module.review
        review.diagnostics = [
            each
            for each in module.hook_review.diagnostics
            if isinstance(each.place, Site) and each.place.ref == ref
        ]
        declared = declarations_of(review, ref, self._app_behaviors)
        findings = [each.located(module.catalog) for each in review.diagnostics]
        # Advice to run the generator is of no use while another fault would stop it.
        if all(map(self._is_silenced, findings)) and any(map(self._is_stale, declared)):
            message = stale_message(ref.qualname)
            findings.append(Diagnostic(Code.STALE, message, Site(ref)).located(module.catalog))
        return [each for each in findings if OUT_OF_SIGHT.reason not in each.message]

    def _is_silenced(self, finding: Finding) -> bool:
        line = finding.location.line
        return finding.code.is_advisory and line in self._module.file.ignored_lines

    def _is_stale(self, declared: Handler | Service) -> bool:
        module = self._module
        workspace = module.workspace
        if not (isinstance(declared, Handler) and declared.is_stored):
            return False
        if not (workspace.contracts.text and workspace.is_scanned(module.name)):
            return False
        return module.staleness is None or module.staleness.affects(declared)
