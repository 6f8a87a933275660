"""The state that the rules share while they run."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar, cast

from handloom_codegen.diagnostics import Code, Diagnostic
from handloom_codegen.model.classes import constant, evaluate, spread
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.model.types import Type, Unresolved, walk
from handloom_codegen.model.values import Constant, Items, Value
from handloom_codegen.shapes import Shapes
from handloom_codegen.shapes.model import TypeHook

T = TypeVar("T")


class Review:
    """Where the rules look things up, and the diagnostics so far.

    A diagnostic about a declaration is placed inside that declaration, even when its cause lies
    elsewhere, because mypy can report only in the file that it is checking.
    """

    def __init__(
        self,
        catalog: Catalog,
        hooks: Mapping[Type, TypeHook] | None = None,
        diagnostics: Iterable[Diagnostic] = (),
    ) -> None:
        self.catalog = catalog
        self.diagnostics = list(diagnostics)
        self.shapes = Shapes(catalog, hooks or {})
        self._passed: dict[Hashable, object] = {}

    def report(self, code: Code, site: Site, message: str) -> None:
        self.diagnostics.append(Diagnostic(code, message, site))

    def once(self, key: Hashable, examine: Callable[[], T]) -> T:
        """Cache the check of what handlers share, unless it finds faults to report at each."""
        if key in self._passed:
            return cast("T", self._passed[key])
        reported = len(self.diagnostics)
        result = examine()
        if len(self.diagnostics) == reported:
            self._passed[key] = result
        return result

    def check_resolved(self, type_: Type, site: Site, subject: str) -> bool:
        missing = [part for part in walk(type_) if type(part) is Unresolved]
        for part in missing:
            self.report(
                Code.UNRESOLVED,
                site,
                f"{subject} mentions {part}, but {part.reason}; define or import it",
            )
        return not missing

    def check_storable(self, type_: Type, site: Site, root: str) -> None:
        for problem in self.shapes.problems(type_, root):
            self.report(problem.code, site, problem.message)

    def text(self, value: Value, site: Site, subject: str) -> str | None:
        """Read a string that generated code depends on."""
        text = constant(self.catalog, value)
        if isinstance(text, str):
            return text
        self.report_unreadable(site, subject, "a string literal")
        return None

    def texts(self, value: Value | None, site: Site, subject: str) -> tuple[str, ...]:
        """Read a display of strings, or a lone string."""
        if value is None:
            return ()
        known = evaluate(self.catalog, value)
        if not isinstance(known, Items | Constant):
            self.report_unreadable(site, subject, "a list of string literals")
            return ()
        items = spread(self.catalog, known.items) if isinstance(known, Items) else (known,)
        texts = (self.text(item, site, f"each of {subject}") for item in items)
        return tuple(dict.fromkeys(text for text in texts if text is not None))

    def flag(self, value: Value | None, site: Site, subject: str) -> bool:
        flag = constant(self.catalog, value) if value else False
        if not isinstance(flag, bool):
            self.report_unreadable(site, subject, "True or False")
        return flag is True

    def report_unreadable(self, site: Site, subject: str, wanted: str) -> None:
        self.report(
            Code.STATIC,
            site,
            f"{subject} must be readable without running code; "
            f"write {wanted} or a module constant that holds it",
        )


def within(definition: Ref, site: Site) -> Site:
    """The site if it lies in the definition; for what is inherited, the definition's own."""
    inside = site.ref in (definition, definition.member(site.ref.name))
    return site if inside else Site(definition)
