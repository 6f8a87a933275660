"""Tables for people, JSON for scripts. Stored text reaches the terminal only as inert text."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import click
from rich.cells import cell_len, set_cell_size

from handloom._util.text import inert
from handloom.admin.as_json import plain

if TYPE_CHECKING:
    from rich.progress import Progress


class Styled(NamedTuple):
    text: str
    style: str = ""
    """A colour, `bold` or `dim`."""


Cell: TypeAlias = Styled | str | int | None

_COLOURS = {
    "succeeded": "green",
    "active": "green",
    "failed": "red",
    "lost": "red",
    "broken": "red",
    "overdue": "red",
    "worker lost": "red",
    "pending": "yellow",
    "retried": "yellow",
    "paused": "yellow",
    "running": "blue",
    "scheduled": "cyan",
    "waiting": "magenta",
}
_GAP = "  "
_INDENT = "    "
_NARROWEST = 30
"""With less room than this, the last column is cut too short to be of use."""


def print_json(value: object) -> None:
    # ASCII only, so every control character is an escape sequence of JSON's and not the terminal's.
    click.echo(json.dumps(plain(value), indent=2))


def say(*cells: Cell, aside: bool = False) -> None:
    """Print a line. An aside goes to standard error, where it does not disturb a pipe."""
    click.echo("".join(_painted(*_inert(cell)) for cell in cells), err=aside)


def report(sentence: str, facts: object, as_json: bool) -> None:
    """Say what a verb did, to a person or to a script."""
    if as_json:
        print_json(facts)
    else:
        say(sentence)


def say_there_are_more(limit: int) -> None:
    say(f"There are more than these {limit}; narrow the list or raise --limit.", aside=True)


def state(name: str) -> Styled:
    return Styled(name, _COLOURS.get(name, "dim"))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """A pipe gets a whole line a row. On a terminal the last column is cut to fit."""
    table = [[Styled(heading, "bold") for heading in headings]]
    table += [[_inert(cell) for cell in row] for row in rows]
    widths = [max(cell_len(cell.text) for cell in each) for each in zip(*table, strict=True)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    lines = _columns_by_line(widths, room)
    for row in table:
        for number, columns in enumerate(lines):
            *cells, (last, last_style) = (row[column] for column in columns)
            start = _INDENT if number else ""
            left = room - len(start)
            for column, (text, style) in zip(columns, cells, strict=False):
                start += _painted(text, style) + " " * (widths[column] - cell_len(text)) + _GAP
                left -= widths[column] + len(_GAP)
            if columns is lines[-1] and cell_len(last) > left:
                last = set_cell_size(last, max(left - 1, 0)) + "…"
            if line := (start + _painted(last, last_style)).rstrip():
                click.echo(line)


def _columns_by_line(widths: list[int], room: int) -> list[list[int]]:
    """Spread the columns over as many lines as a row needs, so that the terminal wraps none."""
    lines: list[list[int]] = [[]]
    left = room
    for column, width in enumerate([*widths[:-1], min(widths[-1], _NARROWEST)]):
        if width > left and lines[-1]:
            lines.append([])
            left = room - len(_INDENT)
        lines[-1].append(column)
        left -= width + len(_GAP)
    return lines


def print_fields(fields: dict[str, Cell]) -> None:
    given = {label: value for label, value in fields.items() if value is not None}
    width = max(map(len, given))
    for label, value in given.items():
        say(Styled(label.ljust(width), "dim"), _GAP, value)


def progress() -> "Progress":
    """A progress bar that shows on a terminal only, and leaves no trace."""
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())


def _inert(cell: Cell) -> Styled:
    text, style = cell if isinstance(cell, Styled) else ("" if cell is None else str(cell), "")
    # What the output's encoding lacks is spelt out as well, and does not end the listing.
    encoding = sys.stdout.encoding
    return Styled(inert(text).encode(encoding, "backslashreplace").decode(encoding), style)


def _painted(text: str, style: str) -> str:
    """`click.echo` takes the colours out again unless it writes to a terminal."""
    if not text or not style or os.environ.get("NO_COLOR"):
        return text
    options: dict[str, Any] = {style: True} if style in ("bold", "dim") else {"fg": style}
    return click.style(text, **options)
