"""Turn wall-clock patterns into instants, across changes of a zone's offset."""

from bisect import bisect_left
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from handloom._util.suggestions import did_you_mean
from handloom.schedules.schedule import ScheduleError

SECOND = timedelta(seconds=1)

WallTicks = Callable[[datetime], datetime | None]
"""Gives the first naive wall-clock time strictly after another, knowing nothing of zones."""


def zone(tz: str | tzinfo) -> ZoneInfo:
    """Look up an IANA time zone. Only a name can be stored, so nameless zones are refused."""
    name = "UTC" if tz is UTC else tz.key if isinstance(tz, ZoneInfo) else tz
    if not isinstance(name, str):
        raise ScheduleError(f'tz must be a name such as "Europe/Oslo" or a ZoneInfo, not {tz!r}')
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        advice = did_you_mean(name, available_timezones()) or '; use a name like "Europe/Oslo"'
        raise ScheduleError(f"Unknown time zone {name!r}{advice}") from None


def wall_time(moment: datetime, tz: ZoneInfo) -> datetime:
    """Return what the zone's clocks show at a moment."""
    local = moment.astimezone(tz)
    return datetime.combine(local, local.time())


def instant(wall: datetime, tz: ZoneInfo) -> datetime:
    """Return the first moment at which the zone's clocks have reached `wall`."""
    first, second = _readings(wall, tz)
    return first if first <= second else _transition(second, first, tz)


def next_instant(
    ticks: WallTicks, moment: datetime, tz: ZoneInfo, *, both_passes: bool = False
) -> datetime | None:
    """Return the first instant after `moment` at which a wall-clock pattern fires.

    Times that the clocks jump over fire once, as the gap ends. Times that they show twice fire on
    the first pass, and on the second too with `both_passes`.
    """
    wall = wall_time(moment, tz)
    following = ticks(wall)
    if following is not None:
        # Nearly always the offset stays as it is, and the clocks simply run on to the tick.
        wait = following - wall
        found = moment + wait
        local = found.astimezone(tz)
        is_plain = not local.fold and tz.utcoffset(local) == tz.utcoffset(wall)
        if is_plain and not (both_passes and wait.days):
            return found
    while following is not None and (found := instant(following, tz)) <= moment:
        if both_passes:
            return _readings(following, tz)[1]
        following = ticks(following)
    if both_passes and (again := _readings(wall, tz)[1]) > moment:
        # The clocks are about to go back, to times that come before `following`.
        turn = _transition(moment, again, tz)
        if following is None or found >= turn:
            repeated = ticks(wall_time(turn, tz) - SECOND)
            return repeated and max(instant(repeated, tz), _readings(repeated, tz)[1])
    return following and found


def _readings(wall: datetime, tz: ZoneInfo) -> tuple[datetime, datetime]:
    """Read a wall-clock time with the offsets from before and after a change, if one is near."""
    before = datetime.combine(wall, wall.time(), tz)
    if before.fold:
        before = before.replace(fold=0)
    return before.astimezone(UTC), before.replace(fold=1).astimezone(UTC)


def _transition(before: datetime, after: datetime, tz: ZoneInfo) -> datetime:
    """Find when the offset changes between two moments; zoneinfo does not publish that."""
    start = before.replace(microsecond=0)
    offset = start.astimezone(tz).utcoffset()
    seconds = bisect_left(
        range((after - start) // SECOND + 1),
        True,
        key=lambda elapsed: (start + elapsed * SECOND).astimezone(tz).utcoffset() != offset,
    )
    return start + seconds * SECOND
