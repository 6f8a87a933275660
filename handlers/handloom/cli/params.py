"""Types of option that several verbs take."""

from datetime import UTC, datetime, timedelta
from typing import Any

import click

from handloom.durations import to_seconds
from handloom.errors import ConfigError


class _Duration(click.ParamType[timedelta]):
    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> timedelta:
        is_number = isinstance(value, str) and value.replace(".", "", 1).isdecimal()
        try:
            return timedelta(seconds=to_seconds(float(value) if is_number else value))
        except ConfigError as error:
            self.fail(str(error), param, ctx)


class _Moment(click.ParamType[datetime]):
    name = "time"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            self.fail(f"{value!r} is not a time such as 2027-03-01T09:00+01:00", param, ctx)
        if moment.tzinfo is None:
            example = moment.replace(tzinfo=UTC).isoformat()
            self.fail(f"{value!r} needs an offset from UTC, as in {example}", param, ctx)
        return moment


DURATION = _Duration()
MOMENT = _Moment()
