"""Tables for people, JSON for scripts. Stored text reaches the terminal only as inert text."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import click
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table
from rich.text import Text

from handloom.admin.display import plain
from handloom.text import inert

Cell: TypeAlias = Text | str | int | None

_COLOURS = {
    "succeeded": "green",
    "failed": "red",
    "lost": "red",
    "broken": "red",
    "running": "blue",
    "scheduled": "cyan",
    "waiting": "magenta",
    "pending": "yellow",
    "retried": "yellow",
    "paused": "yellow",
    "active": "green",
}
_NO_WRAPPING = 1_000_000

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
limit_option = click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    default=50,
    show_default=True,
    help="The most to list; 0 for all.",
)


def print_json(value: object) -> None:
    # ASCII only, so every control character is an escape sequence of JSON's and not the terminal's.
    click.echo(json.dumps(plain(value), indent=2))


def say(sentence: str, *, aside: bool = False) -> None:
    """Print a line. An aside goes to standard error, where it does not disturb a pipe."""
    click.echo(inert(sentence), err=aside)


def say_there_are_more(limit: int) -> None:
    say(f"There are more than these {limit}; narrow the list or raise --limit.", aside=True)


def styled(text: str, style: str = "") -> Text:
    return Text(inert(text), style=style)


def state(name: str) -> Text:
    return styled(name, _COLOURS.get(name, "dim"))


def console() -> Console:
    """Fits a terminal, and cuts nothing from what goes to a pipe."""
    return Console(highlight=False, width=None if sys.stdout.isatty() else _NO_WRAPPING)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Print a line a row. On a narrow terminal the last column gives way, never an id or a name."""
    lines = [[styled(heading, "bold dim") for heading in headings]]
    lines += [[_text(cell) for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*lines, strict=True)]
    out = console()
    room = out.width - sum(width + 2 for width in widths[:-1])
    for *cells, last in lines:
        for cell, width in zip(cells, widths, strict=False):
            cell.align("left", width)
        last.truncate(room if room >= 12 else 60, overflow="ellipsis")
        line = Text("  ").join([*cells, last])
        line.rstrip()
        out.print(line, soft_wrap=True)


def print_fields(fields: dict[str, Cell]) -> None:
    table = Table.grid(Column(style="dim"), Column(overflow="fold"), padding=(0, 2))
    for label, value in fields.items():
        if value is not None:
            table.add_row(label, _text(value))
    console().print(table)


def progress() -> Progress:
    """A progress bar that shows on a terminal only, and leaves no trace."""
    return Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())


def _text(cell: Cell) -> Text:
    return cell if isinstance(cell, Text) else styled("" if cell is None else str(cell))
