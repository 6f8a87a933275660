"""Read Unix cron expressions, with cronsim."""

import re
from datetime import datetime

from cronsim import CronSim, CronSimError
from cronsim.cronsim import SYMBOLIC_DAYS

from handloom.schedules.pattern import Pattern

NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * SUN",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def fields_of(expression: str) -> list[str]:
    """Split an expression into six fields, seconds first."""
    fields = NICKNAMES.get(expression.lower(), expression).upper().split()
    if expression.startswith("@") and len(fields) == 1:
        raise ValueError(f"the nicknames are {', '.join(NICKNAMES)}")
    if len(fields) == 6 and re.search(r"(^|[,-])\d", fields[5]):
        raise ValueError(
            "a numeric weekday is ambiguous with six fields, as 1 is Monday in Unix and Sunday "
            "in Quartz; write its name (MON), or use Cron.quartz()"
        )
    if len(fields) == 7 or "?" in fields:
        raise ValueError("'?' and years belong to Quartz's dialect; use Cron.quartz()")
    if len(fields) not in (5, 6):
        raise ValueError(f"expected 5 fields, or 6 with seconds first, but found {len(fields)}")
    return fields if len(fields) == 6 else ["0", *fields]


def parse(fields: list[str]) -> Pattern:
    """Build the pattern of six fields. cronsim never sees a time zone: it mishandles DST."""
    # cronsim takes only numbers in FRIL, and Sunday only as 7 at the end of a range.
    weekdays = re.sub(r"(?<!SUN)-SUN", "-7", fields[5])
    for number, name in enumerate(SYMBOLIC_DAYS):
        weekdays = weekdays.replace(f"{name}L", f"{number}L")
    try:
        parsed = CronSim(" ".join([*fields[:5], weekdays]), datetime.min)
    except CronSimError as error:
        field = str(error).removeprefix("Bad ")
        never = ", or can never fire" if field == "day-of-month" else ""
        raise ValueError(f"its {field} field is malformed or out of range{never}") from None
    return Pattern(
        sorted(parsed.seconds),
        sorted(parsed.minutes),
        sorted(parsed.hours),
        parsed.match_day,
        sorted(parsed.months),
    )
