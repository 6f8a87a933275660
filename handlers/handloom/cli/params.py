"""Options, and types of option, that several verbs take."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from handloom._util.durations import to_seconds
from handloom._util.moments import parse_moment, parse_past
from handloom.errors import ConfigError

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
limit_option = click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    default=50,
    show_default=True,
    help="The most to list; 0 for all.",
)


# This names no type argument, since `ParamType` takes one only in the newest versions of click.
class _Parsed(click.ParamType):  # type: ignore[type-arg]
    """Unlike a plain function as the type, it shows the error's message in every click."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except ConfigError as error:
            self.fail(str(error), param, ctx)


def _duration(text: str) -> timedelta:
    is_number = text.replace(".", "", 1).isdecimal()
    return timedelta(seconds=to_seconds(float(text) if is_number else text))


def _size(text: str) -> int:
    """Read a number of bytes. As in Kubernetes, `M` is a million and `Mi` is 2 ** 20."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])(I?)B?", text.upper())
    if not found or not float(found[1]):
        raise ConfigError(f"{text!r} is not a size; write one such as 500MB or 2GiB")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** ("KMGT".index(found[2]) + 1))


DURATION = _Parsed("duration", _duration)
MOMENT = _Parsed("time", parse_moment)
PAST = _Parsed("time", lambda text: parse_past(text, datetime.now(UTC)))
SIZE = _Parsed("size", _size)
