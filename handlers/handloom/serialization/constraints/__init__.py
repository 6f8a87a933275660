"""The constraints that a class declares, checked on values rather than on raw input."""

from handloom.serialization.constraints.annotations import annotated_constraints
from handloom.serialization.constraints.pydantic_classes import pydantic_constraints
from handloom.serialization.constraints.records import Constraints

__all__ = ["Constraints", "annotated_constraints", "pydantic_constraints"]
