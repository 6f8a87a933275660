"""Pieces of Python source as text, laid out to fit a line where they can."""

import re
from collections.abc import Sequence
from functools import cache

LINE_LENGTH = 100


def docstring(text: str) -> str:
    """Spell a user's text as a docstring, which nothing in it can end."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    body = re.sub(r"[^\n -~]", lambda found: ascii(found[0])[1:-1], escaped)
    return f'"""{body}\n"""' if "\n" in body else f'"""{body}"""'


def literal(value: object) -> str:
    """Spell text or another constant in ASCII, which is the same bytes on every Python."""
    source = ascii(value).replace("inf", "1e999") if isinstance(value, float) else ascii(value)
    if isinstance(value, str) and '"' not in value and source[0] == "'":
        return f'"{source[1:-1]}"'
    return source


@cache
def snake_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[\W_]+", "_", words).strip("_").lower()


def indent(text: str, levels: int = 1) -> str:
    margin = "    " * levels
    if "\n" not in text:
        return text and margin + text
    return "\n".join([line and margin + line for line in text.split("\n")])


def bracketed(opening: str, items: Sequence[str], closing: str, *, column: int = 0) -> str:
    """Put items on one line if they fit when started at `column`, or else on a line each."""
    line = f"{opening}{', '.join(items)}{closing}"
    if not items or (column + len(line) <= LINE_LENGTH and "\n" not in line):
        return line
    lines = indent(",\n".join(items))
    return f"{opening}\n{lines},\n{closing}"


def call(function: str, arguments: Sequence[str], *, column: int = 0) -> str:
    return bracketed(f"{function}(", arguments, ")", column=column)


def tuple_of(items: Sequence[str], column: int = 0) -> str:
    if len(items) == 1 and "\n" not in items[0]:
        return f"({items[0]},)"
    return bracketed("(", items, ")", column=column)


def conditional(first: str, condition: str, second: str) -> str:
    """A conditional expression, on three lines if it is long."""
    line = f"{first} if {condition} else {second}"
    if len(line) <= LINE_LENGTH - 12 and "\n" not in line:
        return line
    return f"(\n{indent(first)}\n    if {condition}\n{indent(f'else {second}')}\n)"


def comprehension(brackets: str, item: str, loop: str) -> str:
    line = f"{brackets[0]}{item} for {loop}{brackets[1]}"
    if len(line) <= LINE_LENGTH - 12 and "\n" not in line:
        return line
    return f"{brackets[0]}\n{indent(item)}\n    for {loop}\n{brackets[1]}"


def if_line(tests: Sequence[str], operator: str) -> str:
    line = f"if {f' {operator} '.join(tests)}:"
    if len(line) <= LINE_LENGTH - 8:
        return line
    return "if (\n" + indent(f"\n{operator} ".join(tests)) + "\n):"
