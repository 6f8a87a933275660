"""What a declared type is stored as, or why it cannot be."""

from handloom_codegen.shapes.builder import Problem, Shapes

__all__ = ["Problem", "Shapes"]
