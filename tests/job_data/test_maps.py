import collections
import json
import math
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest

from handloom import Every, JobData, JobDataTypeError, PayloadError
from handloom.stores.engine.queries import composed, single


def one_of_each(jobs):
    return {
        "text": "a\0é",
        "yes": True,
        "big": 2**70,
        "whole float": 1.0,
        "endless": math.inf,
        "money": Decimal("1.10"),
        "id": UUID(int=7),
        "at": datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo")),
        "day": date(2026, 8, 22),
        "clock": time(6),
        "span": timedelta(days=-1, microseconds=1),
        "colour": jobs.Colour.RED,
        "cursor": jobs.Cursor(2, [3]),
    }


async def test_values_arrive_equal_and_of_their_own_type(app, run, jobs):
    data = one_of_each(jobs) | {
        "nested": {1: [(None, {UUID(int=1)})]},
        "$type": ["uuid", "x"],
        "": 0,
    }
    _, seen = await run(app.jobs.shows, data=JobData(data))
    assert repr(dict(seen)) == repr(data)


@pytest.mark.parametrize("written_as_strings", [True, False])
async def test_rows_of_either_mode_are_readable_in_the_other(
    project, store_url, jobs, written_as_strings
):
    data = one_of_each(jobs)
    async with project.App(store_url, data_as_strings=written_as_strings) as producer:
        await producer.jobs.shows.configure(data=JobData(configured=5))
        handle = await producer.jobs.shows.enqueue(data=JobData(data))
        stored = json.loads((await producer.admin.get(handle.id)).data)
    assert all(type(value) is str for value in stored.values()) == written_as_strings
    async with project.App(store_url, data_as_strings=not written_as_strings) as app:
        await app.worker().drain()
    [seen] = jobs.seen
    assert repr({key: seen.read(key, type(value)) for key, value in data.items()}) == repr(data)
    assert seen["configured"] == ("5" if written_as_strings else 5)


async def test_a_value_that_could_not_be_loaded_again_is_refused_when_stored(app):
    loop = []
    loop.append(loop)
    values = [object(), [print], collections.Counter("a"), loop, "\ud800", 10**5000, "x" * 2**20]
    shows = app.jobs.shows
    for data in [*(JobData(key=value) for value in values), JobData({1: 1})]:
        with pytest.raises(PayloadError):
            await shows.enqueue(data=data)
        with pytest.raises(PayloadError):
            await shows.configure(data=data)
        with pytest.raises(PayloadError):
            await shows.add_trigger("t", Every("1h"), data=data)
    assert await app.admin.list() == await app.admin.triggers.list() == []


async def test_a_stored_class_name_is_never_imported_and_a_moved_class_still_reads(app, jobs):
    await app.jobs.shows.enqueue()
    stored = {
        "cursor": ["record", "tabnanny:Cursor", '{"page": 2, "ids": []}'],
        "colour": ["enum", "os:system", "RED"],
        "colours": ["dict", [["a", ["list", [["enum", "gone:Colour", "RED"]]]]]],
    }
    rewrite = composed("UPDATE handloom_jobs SET data = :data")
    await app._wiring.storage.store.run(single, rewrite(data=json.dumps(stored)))
    await app.worker().drain()
    [seen] = jobs.seen
    assert "tabnanny" not in sys.modules
    assert seen.read("cursor", jobs.Cursor) == jobs.Cursor(2)
    assert seen.read("colour", jobs.Colour) is jobs.Colour.RED
    assert seen.read("colours", dict[str, list[jobs.Colour]]) == {"a": [jobs.Colour.RED]}

    await app.jobs.shows.enqueue(data=JobData(seen))
    await app.worker().drain()
    passed_on = jobs.seen[1]
    for key in stored:
        assert key in passed_on
        with pytest.raises(JobDataTypeError, match=rf"has moved.*read\('{key}', T\)"):
            passed_on.get(key)
    passed_on["colour"] = jobs.Colour.RED
    assert passed_on["colour"] is jobs.Colour.RED


def test_a_payload_type_has_a_string_form(project, jobs):
    project.App("memory://").close_sync()
    data = JobData(wrong='{"page": "two"}')
    data.put_as_string("cursor", jobs.Cursor(2, [3]))
    assert data.read("cursor", jobs.Cursor) == jobs.Cursor(2, [3])
    with pytest.raises(JobDataTypeError, match=r"Cursor.*page"):
        data.read("wrong", jobs.Cursor)


async def test_the_firings_data_lies_over_the_jobs_and_nothing_else_is_merged_in(app, run):
    await app.jobs.shows.configure(data=JobData(a="job", b="job"))
    await app.jobs.scribbles.configure(data=JobData(c="another job"))
    assert (await run(app.jobs.shows, data=JobData(b="own")))[1] == {"a": "job", "b": "own"}
    assert (await run(app.jobs.shows))[1] == {"a": "job", "b": "job"}
    await app.jobs.shows.configure(data={})
    assert (await run(app.jobs.shows))[1] == {}


async def test_each_instance_has_a_map_of_its_own(app, run):
    await app.jobs.shows.configure(data=JobData(region="any"))
    app.jobs.shows.configure_sync(data=JobData(region="eu"), instance="eu")
    assert (await run(app.jobs.shows, instance="eu"))[1] == {"region": "eu"}
    assert (await run(app.jobs.shows, instance="us"))[1] == {}


async def test_each_attempt_has_a_private_copy(app, jobs):
    await app.jobs.scribbles.configure(data=JobData(items=[]))
    for _ in range(2):
        await app.jobs.scribbles.enqueue()
    await app.worker().drain()
    assert jobs.seen == ["JobData({'items': []})"] * 4


async def test_middleware_reads_the_typed_input(app, jobs):
    await app.jobs.pages.configure(input=jobs.Cursor(1))
    await app.jobs.pages.add_trigger("t", Every("1h"))
    await app.admin.triggers.run("pages", "t")
    await app.worker().drain()
    assert jobs.seen == [jobs.Cursor(1)]
