"""What a declared type is stored as, or why it cannot be."""

from handloom_codegen.shapes.builder import Shapes

__all__ = ["Shapes"]
