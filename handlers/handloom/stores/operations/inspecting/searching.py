"""Turns what a person searches for into patterns that match it as it is stored."""

import re
from collections.abc import Callable

import msgspec

_STRING_OR_SPACE = re.compile(r'("(?:\\.|[^"\\])*"?)|\s+')


def patterns(text: str) -> dict[str, object]:
    """The parameters of the query `has_text`: globs for SQLite, and a regex for PostgreSQL."""
    forms = _stored_forms(text.strip())
    return {
        "globs": [f"*{_in_any_case(form, _escape_glob)}*" for form in forms],
        "regex": "|".join(_in_any_case(form, re.escape) for form in forms),
    }


def _stored_forms(text: str) -> list[str]:
    """JSON is shown indented, but is stored without spaces and with its strings escaped."""
    forms = {text, msgspec.json.encode(text).decode()[1:-1]}
    if '"' in text:
        # What was copied from a page may begin inside a string or outside one.
        forms |= {_STRING_OR_SPACE.sub(r"\1", text), _STRING_OR_SPACE.sub(r"\1", f'"{text}')[1:]}
    if phrase := re.fullmatch(r'"([^"]+)"', text):
        forms.add(phrase[1])
    return sorted(forms)


def _in_any_case(text: str, escape: Callable[[str], str]) -> str:
    """SQLite knows the case of ASCII letters alone, and so does PostgreSQL in the C locale."""
    parts = []
    for char in text:
        cases = {each for each in (char, char.lower(), char.upper()) if len(each) == 1}
        parts.append(escape(char.lower()) if char.isascii() else f"[{''.join(sorted(cases))}]")
    return "".join(parts)


def _escape_glob(char: str) -> str:
    return f"[{char}]" if char in "*?[" else char
