"""The version of the interface between generated code and `handloom.runtime`."""

from handloom.errors import StaleCodeError

INTERFACE = 2
"""Raise it in each release that changes what generated code imports or how it calls that."""


def require_interface(generated_for: int) -> None:
    if generated_for != INTERFACE:
        age = "an older" if generated_for < INTERFACE else "a newer"
        raise StaleCodeError(f"{age} version of Handloom wrote it")
