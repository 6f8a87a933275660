"""Types of option that several verbs take."""

from datetime import datetime, timedelta
from typing import Any

import click

from handloom._util.durations import to_seconds
from handloom._util.moments import parse_moment
from handloom.errors import ConfigError


# These name no type argument, since `ParamType` takes one only in the newest versions of click.
class _Duration(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> timedelta:
        is_number = isinstance(value, str) and value.replace(".", "", 1).isdecimal()
        try:
            return timedelta(seconds=to_seconds(float(value) if is_number else value))
        except ConfigError as error:
            self.fail(str(error), param, ctx)


class _Moment(click.ParamType):  # type: ignore[type-arg]
    name = "time"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        try:
            return parse_moment(value, "2027-03-01T09:00+01:00")
        except ConfigError as error:
            self.fail(str(error), param, ctx)


DURATION = _Duration()
MOMENT = _Moment()
