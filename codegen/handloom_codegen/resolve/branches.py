"""Refuse a constraint that type checkers see, but that the code which runs does not have."""

from collections.abc import Iterator

from handloom_codegen.diagnostics import Code, Diagnostic
from handloom_codegen.read import summary as s
from handloom_codegen.resolve.catalog import SourceCatalog
from handloom_codegen.resolve.scopes import Binding
from handloom_codegen.shapes.bounds import is_implied
from handloom_codegen.shapes.limits import checks_of
from handloom_codegen.shapes.model import Limit, Named
from handloom_codegen.shapes.naming import full_name


def unchecked_constraints(catalog: SourceCatalog) -> Iterator[Diagnostic]:
    """The runtime takes constraints from live annotations, so it would never check these."""
    for seen, *others in list(catalog.names.branches):
        live = next((each for each in others if not each.statement.guard.never_runs), None)
        if live and seen.statement.guard.never_runs and not catalog.is_installed(seen.ref):
            kept = _limits(catalog, live)
            lost = [f"{x[0]}={x[1]}" for x in _limits(catalog, seen) if not is_implied(x, kept)]
            if lost:
                message = (
                    f"{seen.ref.name} has {', '.join(lost)} only under TYPE_CHECKING, so nothing "
                    "would check that; state it in the branch that runs too, or remove that branch"
                )
                yield Diagnostic(Code.STATIC, message, catalog.place(seen))


def _limits(catalog: SourceCatalog, binding: Binding) -> tuple[Limit, ...]:
    if not isinstance(binding.statement, s.Class):
        type_ = catalog.annotations.of_statement(binding)
        return checks_of(catalog, type_, lambda part: Named(full_name(part)))
    members = ((each.ref.name, _limits(catalog, each)) for each in binding.body.bindings)
    return tuple((f"{name}.{kind}", bound) for name, limits in members for kind, bound in limits)
