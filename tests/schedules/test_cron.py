import random
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from handloom import Cron, ScheduleError


def ticks(schedule, after, count):
    moment, found = datetime.fromisoformat(after), []
    while len(found) < count and (moment := schedule.next_after(moment)):
        found.append(moment)
    return found


def days(schedule, count):
    return [tick.strftime("%m-%d") for tick in ticks(schedule, "2025-12-31T23:59:59Z", count)]


def clock_times(schedule, after, count):
    local = (tick.astimezone(schedule.zone) for tick in ticks(schedule, after, count))
    return [tick.strftime("%d %H:%M:%S%z") for tick in local]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("*/15 * * * *", "2026-03-04T10:30:00"),
        ("0 9 * * 1", "2026-03-09T09:00:00"),
        ("0 9 * * 0", "2026-03-08T09:00:00"),
        ("0 9 * * 7", "2026-03-08T09:00:00"),
        ("0 9 * * sat-sun", "2026-03-07T09:00:00"),
        ("0 0 13 * FRI", "2026-03-06T00:00:00"),
        ("0 0 29 2 *", "2028-02-29T00:00:00"),
        ("*/20 * * * * *", "2026-03-04T10:20:40"),
        ("5 0 9 * * MON", "2026-03-09T09:00:05"),
        ("0 0 9 * * MON#3", "2026-03-16T09:00:00"),
        ("0 0 9 * * FRIL", "2026-03-27T09:00:00"),
        ("@hourly", "2026-03-04T11:00:00"),
        ("@daily", "2026-03-05T00:00:00"),
        ("@midnight", "2026-03-05T00:00:00"),
        ("@weekly", "2026-03-08T00:00:00"),
        ("@monthly", "2026-04-01T00:00:00"),
        ("@yearly", "2027-01-01T00:00:00"),
        (" @ANNUALLY\r\n", "2027-01-01T00:00:00"),
    ],
)
def test_unix_expressions(expression, expected):
    following = Cron(expression).next_after(datetime(2026, 3, 4, 10, 20, 30, 5, UTC))
    assert following == datetime.fromisoformat(f"{expected}Z")


def test_unix_expressions_agree_with_cronsims_own_search():
    draw = random.Random(6)

    def field(low, high):
        a, b = sorted(draw.choices(range(low, high + 1), k=2))
        return draw.choice(["*", "*", f"{a}", f"{a},{b}", f"{a}-{b}", f"*/{b or 1}"])

    for _ in range(400):
        spans = [(0, 59), (0, 23), (1, 28), (1, 12), (0, 7)]
        expression = " ".join(field(*span) for span in spans)
        start = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=draw.random() * 1e8)
        reference = CronSim(expression, start)
        expected = [next(reference) for _ in range(3)]
        assert ticks(Cron(expression), start.isoformat(), 3) == expected, expression


@pytest.mark.parametrize(
    ("day_fields", "expected"),
    [
        ("L * ?", ["01-31", "02-28", "03-31"]),
        ("L-3 * ?", ["01-28", "02-25", "03-28"]),
        ("L-30 * ?", ["01-01", "03-01", "05-01"]),
        ("15W * ?", ["01-15", "02-16", "03-16"]),
        ("15W 8 ?", ["08-14"]),
        ("1W 8 ?", ["08-03"]),
        ("31W 2,4,5 ?", ["02-27", "04-30", "05-29"]),
        ("LW-28 2,3 ?", ["02-01", "03-03"]),
        ("L-30W 2,3 ?", ["03-02"]),
        ("? 2 ?", ["02-01", "02-02", "02-03"]),
        ("LW * ?", ["01-30", "02-27", "03-31"]),
        ("L-3W 3 ?", ["03-27"]),
        ("LW-2 * ?", ["01-28", "02-25", "03-29"]),
        ("1,2 * MON", ["01-01", "01-02", "01-05", "01-12"]),
        ("* * MON", ["01-05", "01-12"]),
        ("1,L * ?", ["01-01", "01-31", "02-01"]),
        ("30-2 * ?", ["01-01", "01-02", "01-30", "01-31", "02-01"]),
        ("1/10 * ?", ["01-01", "01-11", "01-21", "01-31", "02-01"]),
        ("1 nov-feb ?", ["01-01", "02-01", "11-01", "12-01"]),
        ("? * 1", ["01-04", "01-11"]),
        ("? * 7", ["01-03", "01-10"]),
        ("? * L", ["01-03", "01-10"]),
        ("? * 6L", ["01-30", "02-27"]),
        ("? * FRIL", ["01-30", "02-27"]),
        ("? * 6#3", ["01-16", "02-20"]),
        ("? * MON#5", ["03-30", "06-29"]),
        ("? * FRI-MON", ["01-02", "01-03", "01-04", "01-05", "01-09"]),
        ("? * 2/2", ["01-02", "01-05", "01-07"]),
        ("? * *", ["01-01", "01-02"]),
    ],
)
def test_quartz_days(day_fields, expected):
    assert days(Cron.quartz(f"0 0 0 {day_fields}"), len(expected)) == expected


def test_quartz_time_ranges_wrap_with_their_steps():
    found = ticks(Cron.quartz("0 0 22-3/2 * * ?"), "2026-01-01T12:00Z", 4)
    assert [tick.hour for tick in found] == [22, 0, 2, 22]


def test_quartz_years_bound_the_schedule():
    found = ticks(Cron.quartz("0 0 0 1 1 ? 2020,2030-2034/2,2150"), "2026-01-01T00:00Z", 9)
    assert [tick.year for tick in found] == [2030, 2032, 2034, 2150]


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("0 0 12 * * 1", "ambiguous"),
        ("0 0 12 ? * 2-6", "ambiguous"),
        ("0 0 12 * * MON,3", "ambiguous"),
        ("0 0 12 * * 6L", "ambiguous"),
        ("0 0 12 * * ?", "Cron.quartz"),
        ("0 0 30 2 *", "never fire"),
        ("0 0 31 4,6 *", "never fire"),
        ("0 0 */20 * MON#2", "never fire"),
        ("61 * * * *", "minute"),
        ("*/0 * * * *", "minute"),
        ("* * * *", "5 fields"),
        ("", "5 fields"),
        ("@reboot", "@daily"),
        ("1," * 600, "at most"),
    ],
)
def test_bad_unix_expressions_are_refused(expression, reason):
    with pytest.raises(ScheduleError, match=reason):
        Cron(expression)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("0 0 * * *", "6 fields"),
        ("0 0 0 ? * MON/2", "every other week"),
        ("? 0 0 * * ?", "second"),
        ("0 0 0 ? * 0", "day-of-week"),
        ("0 0 0 ? * 2#6", "'#'"),
        ("0 0 0 L-31 * ?", "offset"),
        ("0 0 0 W * ?", "day-of-month"),
        ("0 0/60 0 * * ?", "step"),
        ("0 0 0 * * ? 2030-2027", "backwards"),
        ("0 0 0 30 2 ?", "never fire"),
        ("0 0 0 29 2 ? 2027", "never fire"),
        ("0 0 0 L-29 2 ?", "never fire"),
    ],
)
def test_bad_quartz_expressions_are_refused(expression, reason):
    with pytest.raises(ScheduleError, match=reason):
        Cron.quartz(expression)


def test_quartz_takes_the_nicknames_too():
    assert days(Cron.quartz("@weekly"), 2) == ["01-04", "01-11"]


def test_a_zone_must_have_a_known_name():
    assert Cron("@daily", ZoneInfo("Europe/Oslo")) == Cron("@daily", "Europe/Oslo")
    with pytest.raises(ScheduleError, match="did you mean 'Europe/Oslo'"):
        Cron("@daily", tz="Europe/Olso")
    for zone in ("../../etc/passwd", "Europe", "", timezone(timedelta(hours=1))):
        with pytest.raises(ScheduleError):
            Cron("@daily", tz=zone)


def test_a_naive_moment_is_refused():
    with pytest.raises(ScheduleError, match="time zone"):
        Cron("@daily").next_after(datetime(2026, 1, 1))


@pytest.mark.parametrize("expression", ["30 2 * * *", "0,20,40 2 * * *", "15 30 2 * * *"])
def test_times_in_a_gap_fire_once_as_it_ends(expression):
    first, second = clock_times(Cron(expression, "America/New_York"), "2026-03-08T00:00-05:00", 2)
    assert first == "08 03:00:00-0400"
    assert second.startswith("09 02:")


@pytest.mark.parametrize("expression", ["30 1 * * *", "0 30 1 * * *"])
def test_a_fixed_time_in_a_fold_fires_on_the_first_pass(expression):
    cron = Cron(expression, "America/New_York")
    assert clock_times(cron, "2026-11-01T00:00-04:00", 2) == [
        "01 01:30:00-0400",
        "02 01:30:00-0500",
    ]
    assert clock_times(cron, "2026-11-01T01:10-05:00", 1) == ["02 01:30:00-0500"]


def test_a_fine_pattern_confined_to_the_folded_hour_goes_through_both_passes():
    assert clock_times(Cron("*/30 1 * * *", "America/New_York"), "2026-11-01T00:00-04:00", 5) == [
        "01 01:00:00-0400",
        "01 01:30:00-0400",
        "01 01:00:00-0500",
        "01 01:30:00-0500",
        "02 01:00:00-0500",
    ]


TRANSITIONS = [
    ("America/New_York", "2026-03-08T07:00Z"),
    ("America/New_York", "2026-11-01T06:00Z"),
    ("America/Santiago", "2026-04-05T03:00Z"),
    ("Europe/Dublin", "2026-10-25T01:00Z"),
    ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
    ("Australia/Lord_Howe", "2026-10-03T15:30Z"),
    ("Antarctica/Troll", "2026-10-25T01:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
]


@pytest.mark.parametrize(("zone", "change"), TRANSITIONS)
def test_an_hourly_or_finer_pattern_keeps_its_pace_through_a_change(zone, change):
    start = datetime.fromisoformat(change) - timedelta(hours=3)
    paces = [(Cron("*/10 * * * *", zone), 600), (Cron.quartz("0/30 * * * * ?", zone), 30)]
    if "Howe" not in zone:  # Its clocks move by half an hour.
        paces.append((Cron("@hourly", zone), 3600))
    for cron, seconds in paces:
        count = 6 * 3600 // seconds
        expected = [start + timedelta(seconds=seconds * n) for n in range(1, count + 1)]
        assert ticks(cron, start.isoformat(), count) == expected


@pytest.mark.parametrize(("zone", "change"), TRANSITIONS)
def test_the_next_time_is_strictly_later_and_the_same_from_anywhere_before_it(zone, change):
    draw, start = random.Random(zone), datetime.fromisoformat(change) - timedelta(hours=3)
    for expression in ("30 1,2,23 * * *", "45 * * * *", "10 */20 0-2 * * *"):
        cron = Cron(expression, zone)
        sequence = ticks(cron, start.isoformat(), 40)
        for _ in range(60):
            moment = start + timedelta(seconds=draw.random() * 6 * 3600)
            expected = next(tick for tick in sequence if tick > moment)
            assert cron.next_after(moment.astimezone(ZoneInfo(zone))) == expected
