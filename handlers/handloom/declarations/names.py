"""The names that handlers and jobs go by."""

import keyword
import re

_WORD_START = re.compile(r"(?<=[^\W_A-Z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_SUFFIX = re.compile(r"(?<=[^_])_*(Job|Handler)$")


def kebab_case(name: str) -> str:
    return _WORD_START.sub("-", name.strip("_")).replace("_", "-").lower()


def default_name(class_name: str) -> str:
    """Return the class name in kebab case, less a `Job` or `Handler` suffix."""
    return kebab_case(_SUFFIX.sub("", class_name))


def attribute_name(name: str) -> str:
    """Turn a handler's name into an identifier; a keyword gains an underscore."""
    identifier = name.replace("-", "_").replace(".", "_")
    return f"{identifier}_" if keyword.iskeyword(identifier) else identifier


MARK = "@2"
"""Ends the stored name of a job that uses a feature which workers of 0.1.0 would ignore.

They claim only the names that they know.
"""


def marked(name: str) -> str:
    return unmarked(name) + MARK


def is_marked(stored_name: str) -> bool:
    return stored_name.endswith(MARK)


def unmarked(stored_name: str) -> str:
    return stored_name.removesuffix(MARK)


def stored_forms(*names: str) -> tuple[str, ...]:
    return (*names, *map(marked, names))
