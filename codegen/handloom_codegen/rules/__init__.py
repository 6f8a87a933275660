"""The rules: they turn facts into declarations, and say what is wrong with them.

The generator runs them over a whole program, and the mypy plugin over one definition at a time.
"""

from handloom_codegen.rules.program import build_program

__all__ = ["build_program"]
