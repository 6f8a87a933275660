"""The cattrs converter on which applications register hooks."""

import cattrs

converter = cattrs.Converter()
"""Decorate a function with its `register_unstructure_hook`, and one with its
`register_structure_hook`, to store a type that Handloom does not know."""
