import copy
import enum
import math
import random
from collections.abc import MutableMapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal, localcontext
from pathlib import Path
from typing import Literal, NewType
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest

from handloom import JobData, JobDataTypeError, PayloadError

ID = UUID("6f1c2b9e-0d4a-4c3b-9a57-1e2f3a4b5c6d")
UserId = NewType("UserId", int)


class Colour(enum.Enum):
    DARK_RED = "red"
    BLUE = 2


class Access(enum.Flag):
    READ = 1
    WRITE = 2


def test_job_data_is_a_mutable_mapping_with_no_reserved_key():
    data = JobData({"$type": 1}, self=2, values=3)
    data["read"] = 4
    del data["self"]
    copy.copy(data).clear()
    assert isinstance(data, MutableMapping)
    assert data == {"$type": 1, "values": 3, "read": 4}


def test_a_missing_key_is_a_key_error_unless_there_is_a_default():
    data = JobData()
    with pytest.raises(KeyError, match="days"):
        data.read("days", int)
    assert data.read("days", int, default=7) == 7
    assert data.try_read("days", int) is None


@pytest.mark.parametrize("kind", [datetime, time])
def test_text_that_only_ends_like_a_zoned_time_stays_out_of_the_error(kind):
    with pytest.raises(JobDataTypeError) as raised:
        JobData(key="s3cret]").read("key", kind)
    assert "s3cret" not in str(raised.value)


def test_an_unreadable_value_is_an_error_that_names_both_types_even_with_a_default():
    data = JobData(days="s3cret")
    with pytest.raises(JobDataTypeError, match=r"'days'.* str.* int") as raised:
        data.read("days", int, default=7)
    assert "s3cret" not in str(raised.value)
    assert data.try_read("days", int) is None


@pytest.mark.parametrize(
    ("stored", "kind", "expected"),
    [
        (30, int, 30),
        ("30", int, 30),
        (" -30 ", int, -30),
        (30.0, int, 30),
        ("30.0", int, 30),
        (1e23, int, 99999999999999991611392),
        (Decimal("3E+1"), int, 30),
        (30, str, "30"),
        (30, float, 30.0),
        ("2.9", float, 2.9),
        ("0.10000000000000001", float, 0.1),
        ("-Infinity", float, -math.inf),
        (2.9, Decimal, Decimal("2.9")),
        ("True", bool, True),
        ("false", bool, False),
        (ID.hex, UUID, ID),
        (f"{{{str(ID).upper()}}}", UUID, ID),
        ("06:00:00", timedelta, timedelta(hours=6)),
        ("06:00:00", time, time(6)),
        ("1.02:03:04.5000000", timedelta, timedelta(1, 7384.5)),
        ("-00:00:01.2500000", timedelta, timedelta(seconds=-1.25)),
        ("PT90M", timedelta, timedelta(minutes=90)),
        ("1h30m", timedelta, timedelta(minutes=90)),
        ("2026-08-22T09:15:00.0000000+00:00", datetime, datetime(2026, 8, 22, 9, 15, tzinfo=UTC)),
        ("2026-08-22T09:15:00.1234567", datetime, datetime(2026, 8, 22, 9, 15, 0, 123456)),
        ("2026-08-22", date, date(2026, 8, 22)),
        ("dark_red", Colour, Colour.DARK_RED),
        ("red", Colour, Colour.DARK_RED),
        (2, Colour, Colour.BLUE),
        ("2", Colour, Colour.BLUE),
        ("Read, Write", Access, Access.READ | Access.WRITE),
        ("7", UserId, 7),
        ("7", Literal[1, 7], 7),
        ("7", int | str, "7"),
        ("7", int | None, 7),
        (None, int | None, None),
        (("1", 2), Sequence[int], [1, 2]),
        ('{"1": "2"}', dict[int, Decimal], {1: Decimal(2)}),
    ],
)
def test_a_value_is_read_as_stored_or_from_its_string_form_or_without_loss(stored, kind, expected):
    found = JobData(key=stored).read("key", kind)
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("stored", "kind"),
    [
        (2.9, int),
        ("2.9", int),
        (True, int),
        (math.nan, int),
        ("1_000", int),
        ("\u0663", int),
        ("1e999999999", int),
        ("2,9", float),
        (2**53 + 1, float),
        ("1e400", float),
        (Decimal("0.1234567890123456789012"), float),
        ("yes", bool),
        (2, bool),
        (None, str),
        ([1], str),
        (datetime(2026, 8, 22, 9), date),
        (20260822, date),
        ("08/22/2026", date),
        (12, time),
        (30, timedelta),
        ("25:00:00", timedelta),
        ("9999999999.00:00:00", timedelta),
        ("green", Colour),
        (True, Colour),
        (Access.WRITE, Colour),
        (8, Access),
        ("8", Literal[1, 7]),
        ("abc", list[str]),
        ([1, 1], set[int]),
        ([1], tuple[int, int]),
    ],
)
def test_a_lossy_or_ambiguous_reading_is_refused(stored, kind):
    with pytest.raises(JobDataTypeError):
        JobData(key=stored).read("key", kind)


def test_asking_for_a_type_that_nothing_can_be_read_as_gets_advice():
    with pytest.raises(JobDataTypeError, match="as Random: use a scalar"):
        JobData(key="x").read("key", random.Random)


def scalars():
    yield from ["", " a\0é ", True, 10**40, math.inf, -0.0, Decimal("1.10"), ID, b"\xff", Path("a")]
    yield from [Colour.DARK_RED, Access.READ | Access.WRITE, Access(0), date.min, datetime.max]
    yield from [timedelta.min, timedelta.max, time(6, 0, 0, 1, timezone(timedelta(hours=-3)))]
    oslo = ZoneInfo("Europe/Oslo")
    yield datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=oslo)
    yield datetime(2026, 3, 29, 2, 30, tzinfo=oslo)
    draw = random.Random(6)
    for _ in range(200):
        yield math.ldexp(draw.uniform(-1, 1), draw.randint(-1070, 1020))
        yield timedelta(microseconds=draw.randint(-(10**14), 10**14))
        yield datetime.fromtimestamp(draw.uniform(0, 4e9), oslo)


def test_put_as_string_writes_forms_that_read_back_exactly():
    data = JobData()
    for value in scalars():
        data.put_as_string("key", value)
        assert type(data["key"]) is str
        kind = Path if isinstance(value, Path) else type(value)
        assert repr(data.read("key", kind)) == repr(value)


def test_string_forms_are_fixed_whatever_the_decimal_context():
    forms = {
        "True": True,
        "1E+3": Decimal("1e3"),
        "-1.02:03:04.5000000": -timedelta(1, 7384.5),
        "2026-08-22T09:15:00+00:00": datetime(2026, 8, 22, 9, 15, tzinfo=UTC),
        "06:00:00[Europe/Oslo]": time(6, tzinfo=ZoneInfo("Europe/Oslo")),
    }
    data = JobData()
    with localcontext(capitals=0, prec=1):
        for text, value in forms.items():
            data.put_as_string(text, value)
    assert list(data.values()) == list(forms)


def test_put_as_string_writes_collections_too():
    data, value = JobData(), {ID: [(Decimal("1.5"), Colour.BLUE), None]}
    data.put_as_string("key", value)
    assert data.read("key", dict[UUID, list[tuple[Decimal, Colour] | None]]) == value


@pytest.mark.parametrize("value", [None, object()])
def test_put_as_string_refuses_what_has_no_string_form(value):
    with pytest.raises(PayloadError, match=r"data\['key'\]"):
        JobData().put_as_string("key", value)
