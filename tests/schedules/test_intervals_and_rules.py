import random
import tracemalloc
from datetime import UTC, date, datetime, time, timedelta

import pytest
from dateutil.rrule import rrulestr

from handloom import ConfigError, Cron, Every, Exclude, RRule, ScheduleError
from handloom.schedules.timetable import Timetable

NOW = datetime(2026, 1, 31, 9, 10, 20, tzinfo=UTC)  # A Saturday.


def ticks(schedule, count, **bounds):
    """The ticks of a trigger added now, as a worker sees them after reading it from the store."""
    timetable = Timetable.loads(Timetable(schedule, NOW, **bounds).dumps(), NOW)
    found = zip(range(count), timetable.ticks_after(NOW), strict=False)
    return [tick.strftime("%m-%d %H:%M:%S") for _, tick in found]


def at(text):
    return datetime.fromisoformat(f"2026-{text}Z")


@pytest.mark.parametrize("every", [Every("90s"), Every(90), Every(minutes=1, seconds=30)])
def test_a_fixed_interval_counts_from_the_moment_given(every):
    assert every.next_after(NOW) == NOW + timedelta(seconds=90)


def test_a_monthly_interval_returns_to_its_day_after_a_short_month():
    assert ticks(Every(months=1), 3) == ["02-28 09:10:20", "03-31 09:10:20", "04-30 09:10:20"]


def test_a_calendar_day_keeps_the_time_on_the_clock_and_a_fixed_day_does_not():
    start = at("03-28T08:00")
    assert ticks(Every(days=1, tz="Europe/Oslo"), 2, start=start)[1] == "03-29 07:00:00"
    assert ticks(Every("1d", tz="Europe/Oslo"), 2, start=start)[1] == "03-29 08:00:00"


def test_a_calendar_interval_that_lands_in_a_gap_fires_as_it_ends_and_does_not_drift():
    found = ticks(Every(days=1, tz="Europe/Oslo"), 3, start=at("03-28T01:30"))
    assert found == ["03-28 01:30:00", "03-29 01:00:00", "03-30 00:30:00"]


def test_start_and_end_are_both_included():
    found = ticks(Every("1h"), 9, start=at("02-01T00:00"), end=at("02-01T02:00"))
    assert found == ["02-01 00:00:00", "02-01 01:00:00", "02-01 02:00:00"]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"interval": 0},
        {"interval": "soon"},
        {"days": -1},
        {"days": 1.5},
        {"days": 1, "hours": 1},
    ],
    ids=str,
)
def test_a_bad_interval_is_refused(arguments):
    with pytest.raises((ScheduleError, ConfigError)):
        Every(**arguments)


@pytest.mark.parametrize("schedule", [Every(years=1), Every("1h"), Cron("@daily")], ids=str)
def test_a_schedule_ends_with_the_calendar(schedule):
    assert schedule.next_after(datetime(9999, 12, 31, 23, 30, tzinfo=UTC)) is None


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=17;COUNT=2", ["02-27 17:00:00", "03-27 17:00:00"]),
        ("RRULE:FREQ=DAILY;COUNT=2", ["02-01 09:10:20", "02-02 09:10:20"]),
        # Positions count from the week's start, where dateutil counts from the rule's.
        ("FREQ=WEEKLY;BYDAY=MO,SU;BYSETPOS=2;COUNT=1", ["02-01 09:10:20"]),
        ("freq=weekly;interval=2;until=20260228", ["02-14 09:10:20", "02-28 09:10:20"]),
        ("DTSTART:20260130T120000Z\r\nRRULE:FREQ=DAILY;COUNT=2", ["01-31 12:00:00"]),
        (
            "DTSTART;TZID=Europe/Oslo:20260328T090000\nRRULE:FREQ=DAILY;UNTIL=20260329T070000Z",
            ["03-28 08:00:00", "03-29 07:00:00"],
        ),
    ],
)
def test_recurrence_rules(rule, expected):
    assert ticks(RRule(rule), 9) == expected


def test_a_rule_counts_the_triggers_start_as_its_first_occurrence():
    found = ticks(RRule("FREQ=DAILY;COUNT=2"), 9, start=at("02-10T06:00"))
    assert found == ["02-10 06:00:00", "02-11 06:00:00"]
    found = ticks(RRule("FREQ=DAILY;COUNT=2"), 9, start=at("02-10T06:00:00.5"))
    assert found == ["02-10 06:00:01", "02-11 06:00:01"]


def test_a_rule_treats_gaps_and_folds_as_cron_does():
    zone = "America/New_York"
    pairs = [
        ("FREQ=DAILY;BYHOUR=1,2;BYMINUTE=30", "30 1,2 * * *"),
        ("FREQ=HOURLY;BYMINUTE=5", "5 * * * *"),
    ]
    for rule, expression in pairs:
        for start in (at("03-08T04:00"), at("11-01T04:00")):
            expected = ticks(Cron(expression, zone), 6, start=start)
            assert ticks(RRule(rule, zone), 6, start=start) == expected


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=WEEKLY;INTERVAL=3;BYDAY=MO,WE,SU;BYSETPOS=2",
        "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=SU",
        "FREQ=DAILY;INTERVAL=11;BYHOUR=3,20",
        "FREQ=HOURLY;INTERVAL=7;BYDAY=FR;BYMINUTE=0,50",
        "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
        "FREQ=MONTHLY;INTERVAL=2;BYMONTHDAY=1,-1;BYHOUR=6,18;BYSETPOS=2,3;COUNT=9",
        "FREQ=YEARLY;BYWEEKNO=1,20;BYDAY=MO",
        "FREQ=YEARLY;BYMONTH=3,9",
        "FREQ=MINUTELY;INTERVAL=1000;BYHOUR=1,2,3;BYSECOND=5,9;BYSETPOS=-1",
        "FREQ=SECONDLY;INTERVAL=100000;BYSECOND=0,20;COUNT=90",
    ],
)
def test_skipping_ahead_in_a_rule_gives_what_walking_it_gives(rule):
    text, draw = f"DTSTART:20250106T101500Z\nRRULE:{rule}", random.Random(rule)
    walked = rrulestr(text, cache=True)
    for _ in range(30):
        moment = at("01-01T00:00") + timedelta(days=draw.uniform(-400, 200))
        assert RRule(text).next_after(moment) == walked.after(moment)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("FREQ=SECONDLY", "2026-01-31T09:10:21Z"),
        ("FREQ=SECONDLY;COUNT=2000000000", "2026-01-31T09:10:21Z"),
        ("FREQ=SECONDLY;BYHOUR=23;BYMONTH=2;BYMONTHDAY=29;BYDAY=MO", "2044-02-29T23:00:00Z"),
    ],
)
def test_a_rule_answers_without_walking_through_billions_of_seconds(rule, expected):
    found = RRule(f"DTSTART:19700101T000000Z RRULE:{rule}").next_after(NOW)
    assert found == datetime.fromisoformat(expected)


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("", "FREQ"),
        ("FREQ=OFTEN", "FREQ"),
        ("FREQ=DAILY;BYMOON=1", "BYMOON"),
        ("FREQ=DAILY;BYDAY=XX", "BYDAY"),
        ("FREQ=DAILY;INTERVAL=0", "INTERVAL"),
        ("FREQ=SECONDLY;COUNT=0", "COUNT"),
        ("FREQ=DAILY;COUNT=1;UNTIL=20300101", "not both"),
        ("FREQ=HOURLY;BYHOUR=24", "BYHOUR"),
        ("FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30", "never fire"),
        ("FREQ=SECONDLY;BYSETPOS=2", "never fire"),
        ("FREQ=MONTHLY;BYDAY=60MO", "never fire"),
        ("RRULE:FREQ=DAILY\nEXDATE:20260101T000000Z", "calendar="),
    ],
)
def test_a_bad_rule_is_refused(rule, reason):
    with pytest.raises(ScheduleError, match=reason):
        RRule(rule)


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=HOURLY;INTERVAL=2;BYHOUR=10",
        "FREQ=SECONDLY;INTERVAL=2;BYSECOND=1",
        "FREQ=HOURLY;INTERVAL=168;BYDAY=MO",
        "FREQ=YEARLY;INTERVAL=4;BYMONTH=2;BYMONTHDAY=29",
    ],
)
def test_a_rule_whose_interval_misses_all_its_times_has_no_tick(rule):
    assert RRule(rule).next_after(NOW) is None


def test_a_calendar_excludes_weekdays_and_holidays():
    calendar = Exclude(weekdays=["sat", "Sunday"], dates=[date(2026, 2, 3)], annual=[(2, 5)])
    found = ticks(Cron("0 12 * * *"), 3, calendar=calendar)
    assert found == ["02-02 12:00:00", "02-04 12:00:00", "02-06 12:00:00"]


def test_a_window_may_span_midnight_and_leaves_out_its_end():
    calendar = Exclude(windows=[("11:00", time(9))])
    found = ticks(Cron("@hourly"), 3, calendar=calendar)
    assert found == ["01-31 10:00:00", "02-01 09:00:00", "02-01 10:00:00"]


def test_a_calendar_is_read_in_the_schedules_zone_unless_it_has_its_own():
    cron = Cron("0 1 * * *", "Asia/Tokyo")  # 16:00 UTC on the day before.
    assert ticks(cron, 1, calendar=Exclude(weekdays=["sun"])) == ["02-01 16:00:00"]
    assert ticks(cron, 1, calendar=Exclude(weekdays=["sun"], tz="UTC")) == ["01-31 16:00:00"]


def test_a_window_that_ends_in_a_fold_holds_on_both_passes():
    calendar = Exclude(windows=[("00:00", "01:30")])
    cron = Cron("*/30 * * * *", "America/New_York")
    found = ticks(cron, 3, calendar=calendar, start=at("11-01T04:00"))
    assert found == ["11-01 05:30:00", "11-01 06:30:00", "11-01 07:00:00"]


def test_a_calendar_that_excludes_every_tick_is_refused():
    with pytest.raises(ScheduleError, match="excludes every tick"):
        ticks(Cron("0 3 * * *"), 1, calendar=Exclude(windows=[("02:00", "04:00")]))


@pytest.mark.parametrize(
    "arguments",
    [
        {"weekdays": "sat"},
        {"weekdays": [7]},
        {"weekdays": range(7)},
        {"dates": [datetime(2026, 1, 1)]},
        {"annual": [(2, 30)]},
        {"windows": ("22:00", "06:00")},
        {"windows": [("22:00Z", "06:00")]},
        {"windows": [("06:00", "06:00")]},
    ],
    ids=str,
)
def test_a_bad_calendar_is_refused(arguments):
    with pytest.raises(ScheduleError, match="calendar"):
        Exclude(**arguments)


@pytest.mark.parametrize("period", ["MONTHLY", "YEARLY", "YEARLY;BYMONTH=2,12"])
@pytest.mark.parametrize("days", ["1MO,FR", "1MO,MO", "-1SU,2TU,WE,SA"])
def test_byday_is_the_union_of_its_days(period, days):
    def matches(listed):
        timetable = Timetable(RRule(f"FREQ={period};BYDAY={listed}"), NOW)
        return set(timetable.ticks_after(NOW, NOW + timedelta(days=1500)))

    assert matches(days) == set().union(*map(matches, days.split(",")))


def test_a_rule_in_seconds_with_a_long_interval_keeps_little_memory():
    tracemalloc.start()
    rules = [RRule(f"FREQ=SECONDLY;INTERVAL={100_000 + step}") for step in range(5)]
    found = [rule.next_after(NOW) for rule in rules]
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == [NOW + timedelta(seconds=100_000 + step) for step in range(5)]
    assert kept < 2_000_000
