from functools import partial

import pytest

from handloom import Every, JobData, PayloadError
from handloom.stores.engine.queries import composed, single


async def test_a_field_is_filled_from_the_merged_map_or_keeps_its_default(app, run):
    job = app.jobs.by_default
    assert (await run(job))[1] == 30
    await job.configure(data={"lookback_days": 7})
    assert (await run(job))[1] == 7
    assert (await run(job, data=JobData(lookback_days="90")))[1] == 90


@pytest.mark.parametrize(
    ("job", "bad_value", "extra_key"),
    [
        ("by_default", "fails", "runs"),
        ("raises", "fails", "fails"),
        ("warns", "warns", "warns"),
        ("ignores", "runs", "runs"),
    ],
)
async def test_mismatches(app, run, caplog, job, bad_value, extra_key):
    for key, expected in (("lookback_days", bad_value), ("lookbak_days", extra_key)):
        caplog.clear()
        scheduler, data = getattr(app.jobs, job), JobData({key: "x"})
        if expected == "fails":
            add_trigger = partial(scheduler.add_trigger, "daily", Every("1d"))
            for store in (scheduler.enqueue, scheduler.configure, add_trigger):
                with pytest.raises(PayloadError, match=rf"^data\['{key}'\] is "):
                    await store(data=data)
        else:
            record, seen = await run(scheduler, data=data)
            assert (record.state, seen) == ("succeeded", 30)
            assert (key in caplog.text) == (expected == "warns")


async def test_data_that_stops_fitting_after_it_is_stored_fails_the_attempt(app):
    handle = await app.jobs.by_default.enqueue(data={"lookback_days": 7})
    rewrite = composed("""UPDATE handloom_jobs SET data = '{"lookback_days": "x"}'""")
    await app.admin.store.run(single, rewrite())
    await app.worker().drain()
    assert "'lookback_days' is stored as str" in (await app.admin.get(handle.id)).error


async def test_a_field_with_no_default_needs_its_key(app, run):
    record, _ = await run(app.jobs.rich)
    assert "rich needs 'colour' in its job data" in record.error


@pytest.mark.parametrize("as_strings", [False, True])
async def test_a_field_may_have_any_storable_type(app, run, jobs, as_strings):
    app._wiring.storage.data_as_strings = as_strings
    data = {
        "colour": jobs.Colour.RED,
        "cursor": jobs.Cursor(1),
        "box": jobs.Box(2),
        "limits": {"most": 3},
    }
    record, seen = await run(app.jobs.rich, data=data)
    assert seen == tuple(data.values()), record.error


@pytest.mark.usefixtures("warm_mypy")
def test_a_wrong_value_or_a_misspelt_key_is_a_type_error(make_project):
    source = """
        from dataclasses import dataclass
        from handloom import Data, job

        @job
        @dataclass
        class Sweep:
            lookback_days: Data[int] = 30

            def handle(self) -> None: ...
    """
    calls = """
        from typing import assert_type
        from handloom import Every, JobData, PayloadError
        from .generated import App

        sweep = App().jobs.sweep
        sweep.enqueue_sync(data={"lookback_days": 7})
        sweep.configure_sync(data=JobData(anything="x"))
        assert_type(JobData().read("k", int, default=None), int | None)
        sweep.enqueue_sync(data={"lookback_days": "x"})
        sweep.configure_sync(data={"lookbak_days": 7})
    """
    project = make_project({"jobs.py": source, "calls.py": calls}).generate()
    report = project.run("mypy", "--strict", "-p", project.package).stdout
    places = {line.split(": error")[0] for line in report.splitlines() if ": error" in line}
    assert places == {f"{project.package}/calls.py:{line}" for line in (10, 11)}, report
