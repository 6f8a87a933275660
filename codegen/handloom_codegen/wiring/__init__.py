"""Dependency injection at build time: what each parameter receives, and whether that can work."""

from handloom_codegen.program import Program
from handloom_codegen.wiring.checks import check
from handloom_codegen.wiring.plan import Plan

__all__ = ["Plan", "wire"]


def wire(program: Program, package: str) -> Plan:
    """Plan the program for the output package of this name. Emit it only if it has no findings."""
    plan = Plan(program, package)
    plan.diagnostics += check(plan)
    return plan
