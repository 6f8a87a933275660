from datetime import timedelta
from functools import partial

import pytest

from handloom import (
    ConfigError,
    Cron,
    Every,
    Exclude,
    JobData,
    PayloadError,
    RRule,
    ScheduleError,
    UnknownTriggerError,
)
from handloom.stores.engine.queries import composed, single
from handloom.worker.ticker import Ticker


@pytest.mark.parametrize(
    "schedule",
    [Cron("@daily"), Cron.quartz("0 0 0 ? * *"), Every("1d"), Every(days=1), RRule("FREQ=DAILY")],
    ids=str,
)
async def test_each_tick_makes_one_job_that_knows_its_time(app, after, schedule):
    await app.jobs.tick.add_trigger("daily", schedule)
    assert await after("23h") == []
    assert await after("1h10s") == ["03 00:00:00"]
    assert await after(0) == []
    assert await after("1d") == ["04 00:00:00"]


async def test_a_retry_still_knows_the_time_of_its_tick(app, after):
    await app.jobs.fails_once.add_trigger("hourly", Every("1h"))
    assert await after("1h") == ["02 01:00:00"]
    assert await after("30m") == ["02 01:00:00"]


async def test_triggers_of_one_job_have_their_own_input_data_and_context(app, after, jobs):
    for tenant, region in (("acme", "north"), ("globex", "south")):
        with app.scope() as scope:
            scope.get(jobs.Tenant).id = tenant
            scope.jobs.report.add_trigger_sync(
                region,
                Every("1h"),
                input=jobs.Region(region),
                data=JobData(rank=len(tenant)),
                group=tenant,
                priority=len(tenant),
            )
    assert sorted(await after("1h")) == [
        ("north", "north", {"rank": 4}, "acme"),
        ("south", "south", {"rank": 6}, "globex"),
    ]
    made = {(job.group, job.priority, job.queue) for job in await app.admin.list()}
    assert made == {("acme", 4, "reports"), ("globex", 6, "reports")}


async def test_the_triggers_input_overrides_the_jobs(app, after, jobs):
    await app.jobs.report.add_trigger("own", Every("1h"), input=jobs.Region("north"))
    await app.jobs.report.add_trigger("shared", Every("1h"))
    await app.jobs.report.configure(input=jobs.Region("all"))
    await app.jobs.report.configure(data=JobData(note="leaves the input alone"))
    assert {run[:2] for run in await after("1h")} == {("own", "north"), ("shared", "all")}


async def test_a_firing_with_no_input_fails_naming_the_job_and_the_trigger(app, after):
    await app.jobs.report.add_trigger("bare", Every("1h"))
    assert await after("1h") == []
    [job] = await app.admin.list()
    assert "report takes an input, but its trigger 'bare' has none" in job.error


async def test_a_declared_cron_fires_in_its_zone_with_an_empty_envelope(app, after, jobs):
    async with app.scope() as scope:
        scope.get(jobs.Tenant).id = "whoever started the worker"
        await after(0)
        assert await after("305d") == [("2027-01-01T00:00:00+00:00", None)]


async def test_start_end_and_calendar_bound_the_ticks(app, after, clock):
    await app.jobs.tick.add_trigger(
        "bounded",
        Cron("@daily"),
        start=clock.now() + timedelta(days=2),
        end=clock.now() + timedelta(days=5),
        calendar=Exclude(weekdays=["thu"], dates=["2026-03-06"]),
        misfire="all",
    )
    assert await after("9d") == ["04 00:00:00", "07 00:00:00"]
    assert (await app.admin.triggers.get("tick", "bounded")).next_at is None


async def test_ticks_before_a_trigger_was_added_are_owed_only_if_it_wants_all(app, after, clock):
    start = clock.now() - timedelta(minutes=90)
    await app.jobs.tick.add_trigger("hourly", Every("1h"), start=start)
    assert await after(0) == []
    await app.jobs.tick.add_trigger("hourly", Every("1h"), start=clock.now())
    assert await after(0) == ["02 00:00:00"]
    await app.jobs.tick.add_trigger("backfill", Every("1h"), start=start, misfire="all")
    assert await after(0) == ["01 22:30:00", "01 23:30:00"]


async def test_a_delay_counts_from_the_end_of_the_last_attempt(app, after):
    await app.jobs.fails_once.add_trigger("poll", Every("10m", after_completion=True))
    assert await after("10m") == ["02 00:10:00"]
    assert await after("20m") == []
    assert await after("5m") == ["02 00:10:00"]
    assert await after("9m") == []
    assert await after("1m") == ["02 00:45:00"]


async def test_a_delay_after_completion_goes_on_after_a_failure(app, after):
    await app.jobs.fails.add_trigger("poll", Every("10m", after_completion=True))
    assert await after("15m") == ["02 00:10:00"]
    assert await after("10m") == ["02 00:25:00"]


async def test_a_delay_after_completion_goes_on_when_its_job_is_cancelled(app, after, clock):
    await app.jobs.never_ends.add_trigger("poll", Every("10m", after_completion=True))
    await after("10m")
    waiting = await app.admin.triggers.get("never-ends", "poll")
    assert waiting.next_at is None
    await app.admin.cancel(waiting.last_job_id)
    record = await app.admin.triggers.get("never-ends", "poll")
    assert record.next_at == clock.now() + timedelta(minutes=10)


@pytest.mark.parametrize(
    ("misfire", "outage", "expected"),
    [
        (None, "3h30m", ["02 03:00:00"]),
        ("skip", "3h30m", []),
        ("all", "3h30m", ["02 01:00:00", "02 02:00:00", "02 03:00:00"]),
        ("skip", "1h30m", []),
        ("skip", "1h30s", ["02 01:00:00"]),
    ],
)
async def test_misfires(app, after, clock, misfire, outage, expected):
    await app.jobs.tick.add_trigger("hourly", Every("1h"), misfire=misfire)
    assert await after(outage) == expected
    record = await app.admin.triggers.get("tick", "hourly")
    assert record.next_at == clock.now().replace(minute=0, second=0) + timedelta(hours=1)


def ticker_of(app):
    ticker = Ticker(app._wiring, [app._wiring.registry.job("tick")])
    ticker.reconcile()
    return ticker


async def test_catching_up_is_capped_at_the_latest_ticks(app, clock, fire_due):
    await app.jobs.tick.add_trigger("often", Every("1s"), misfire="all")
    clock.advance("3650d")
    fire_due(ticker_of(app))
    times = [job.scheduled_at for job in await app.admin.list(limit=2000)]
    assert sorted(times) == [clock.now() - timedelta(seconds=n) for n in reversed(range(1000))]


async def test_a_slow_worker_owes_every_tick_but_a_new_one_only_the_last(app, clock, fire_due):
    await app.jobs.tick.add_trigger("often", Every("1s"), overlap="concurrent")
    clock.advance("5s")
    ticker = ticker_of(app)
    fire_due(ticker)
    assert len(await app.admin.list()) == 1
    clock.advance("5s")
    fire_due(ticker)
    assert len(await app.admin.list()) == 6


async def test_a_tick_that_overlaps_the_last_is_recorded_as_skipped(app, after):
    await app.jobs.never_ends.add_trigger("a", Every("1h"))
    await after("1h")
    await app.jobs.never_ends.add_trigger("b", Every("1h"))
    await after("1h")
    [skipped] = await app.admin.list(state="skipped")
    assert skipped.trigger == "a"
    assert "Overlap" in skipped.error
    assert (await app.admin.counts())["scheduled"] == 2


async def test_queued_ticks_run_one_at_a_time_in_order(app, after, clock, fire_due):
    await app.jobs.slow.add_trigger("hourly", Every("1h"), overlap="queue")
    for _ in range(2):
        clock.advance("1h")
        fire_due(Ticker(app._wiring, [app._wiring.registry.job("slow")]))
    assert await after("1h") == ["02 01:00:00", "end", "02 02:00:00", "end", "02 03:00:00", "end"]


async def test_concurrent_ticks_run_together(app, after):
    await app.jobs.meets.add_trigger("hourly", Every("1h"), overlap="concurrent", misfire="all")
    assert await after("2h") == ["start", "start"]


async def test_adding_a_trigger_again_keeps_its_next_time_unless_the_schedule_changed(app, after):
    await app.jobs.tick.add_trigger("t", Every("1h"))
    await after("40m")
    await app.jobs.tick.add_trigger("t", Every("60m"), data=JobData(changed=True))
    assert await after("20m") == ["02 01:00:00"]
    await app.jobs.tick.add_trigger("t", Every("2h"))
    assert await after("1h") == []
    assert await after("1h") == ["02 03:00:00"]


async def test_a_removed_trigger_fires_no_more(app, after):
    await app.jobs.tick.add_trigger("t", Every("1h"))
    assert await app.jobs.tick.remove_trigger("t") is True
    assert app.jobs.tick.remove_trigger_sync("t") is False
    assert await after("1h") == []


@pytest.mark.parametrize(("everything", "left"), [(False, ["other"]), (True, [])])
async def test_unschedule_removes_the_firing_trigger_or_all(app, after, everything, left):
    await app.jobs.leaves.add_trigger("firing", Every("1h"), data=JobData(all=everything))
    await app.jobs.leaves.add_trigger("other", Every("5h"))
    await after("1h")
    assert [record.name for record in await app.admin.triggers.list("leaves")] == left


async def test_unschedule_in_a_job_that_no_trigger_made_removes_nothing(app, after):
    await app.jobs.leaves.add_trigger("other", Every("5h"))
    await app.jobs.leaves.enqueue()
    await after(0)
    assert (await app.admin.counts())["succeeded"] == 1
    assert len(await app.admin.triggers.list("leaves")) == 1


async def test_a_pause_outlasts_a_new_definition_and_its_ticks_are_not_made_up(app, after):
    await app.jobs.tick.add_trigger("t", Every("2h"), misfire="all")
    await app.admin.triggers.pause("tick", "t")
    await app.jobs.tick.add_trigger("t", Every("1h"), misfire="all")
    assert await after("3h30m") == []
    app.admin.triggers.resume_sync("tick", "t")
    assert await after("30m") == ["02 04:00:00"]


async def test_run_now_makes_one_job_and_leaves_the_schedule(app, after, jobs):
    await app.jobs.report.add_trigger("t", Every("1h"), input=jobs.Region("north"))
    await after("10m")
    job_id = await app.admin.triggers.run("report", "t")
    assert await after(0) == [("t", "north", {}, None)]
    record = await app.admin.triggers.get("report", "t")
    assert (record.last_job_id, record.last_state) == (job_id, "succeeded")
    assert [f"{at:%H:%M}" for at in (record.last_at, *record.upcoming(2))] == [
        "00:10",
        "01:00",
        "02:00",
    ]


async def test_triggers_are_listed_in_pages(app):
    for scheduler, name in [(app.jobs.tick, "b"), (app.jobs.slow, "z"), (app.jobs.tick, "a")]:
        await scheduler.add_trigger(name, Cron("0 9 * * *", "Europe/Oslo"))
    listing = app.admin.triggers.list_sync
    assert [(t.job_name, t.name) for t in listing(limit=2)] == [("slow", "z"), ("tick", "a")]
    assert [t.name for t in listing(after=("tick", "a"))] == ["b"]
    assert [t.schedule for t in listing("slow")] == ["0 9 * * * (Europe/Oslo)"]
    for action in ("get", "pause", "resume", "run"):
        with pytest.raises(UnknownTriggerError, match="'slow' has no trigger named 'a'"):
            await getattr(app.admin.triggers, action)("slow", "a")


@pytest.mark.parametrize(
    "timetable", ["{", '{"kind":"lunar"}', '{"kind":"cron","expr":"@daily","tz":"Mars/Tharsis"}']
)
async def test_a_broken_trigger_holds_up_no_other(app, after, timetable):
    await app.jobs.tick.add_trigger("broken", Every("30m"))
    await app.jobs.tick.add_trigger("sound", Every("1h"))
    damage = composed("UPDATE handloom_triggers SET timetable = :text WHERE name = 'broken'")
    await app._wiring.storage.store.run(single, damage(text=timetable))
    assert await after("1h") == ["02 01:00:00"]
    broken, sound = await app.admin.triggers.list("tick")
    assert broken.error and not sound.error


async def test_a_worker_leaves_the_triggers_of_jobs_it_does_not_serve(
    app, after, clock, jobs, fire_due
):
    await app.jobs.report.add_trigger("t", Every("1h"), input=jobs.Region("north"))
    clock.advance("1h")
    assert fire_due(ticker_of(app)) == 1
    assert await app.admin.list() == []
    assert len(await after(0)) == 1


async def test_more_triggers_than_fit_one_transaction_all_fire_once(
    app, clock, monkeypatch, fire_due
):
    monkeypatch.setattr("handloom.worker.ticker._BATCH", 4)
    for number in range(9):
        await app.jobs.tick.add_trigger(f"t{number}", Every("1h"))
    clock.advance("1h")
    fire_due(ticker_of(app))
    assert sorted(job.trigger for job in await app.admin.list()) == [f"t{n}" for n in range(9)]


async def test_a_bad_definition_is_refused_with_nothing_stored(app, clock, jobs):
    hourly, naive = Every("1h"), clock.now().replace(tzinfo=None)
    cases = [
        (ConfigError, "name", ("", hourly), {}),
        (ConfigError, "name", ("@cron", hourly), {}),
        (ConfigError, "name", ("a\0", hourly), {}),
        (ConfigError, "misfire", ("t", hourly), {"misfire": "never"}),
        (ConfigError, "overlap", ("t", hourly), {"overlap": "replace"}),
        (ConfigError, "priority", ("t", hourly), {"priority": 2**70}),
        (ScheduleError, "Cron", ("t", "0 9 * * *"), {}),
        (ScheduleError, "Exclude", ("t", hourly), {"calendar": ["sat"]}),
        (ScheduleError, "time zone", ("t", hourly), {"start": naive}),
        (ScheduleError, "never fire", ("t", hourly), {"end": clock.now()}),
        (ScheduleError, "never fire", ("t", Cron.quartz("0 0 0 * * ? 2020")), {}),
        (PayloadError, "Region", ("t", hourly), {"input": "north"}),
        (PayloadError, "limit", ("t", hourly), {"input": jobs.Region("x" * 2**20)}),
    ]
    for error, message, arguments, options in cases:
        with pytest.raises(error, match=message):
            await app.jobs.report.add_trigger(*arguments, **options)
    assert await app.admin.triggers.list() == []


async def test_a_delay_after_completion_goes_on_if_the_job_it_overlaps_ends_meanwhile(
    project, postgres_url, clock
):
    async with (
        project.App(postgres_url, clock=clock) as app,
        project.App(postgres_url, clock=clock) as other,
    ):
        schedule = Every("10m", after_completion=True)
        await app.jobs.tick.add_trigger("poll", schedule, overlap="skip")
        by_hand = await app.admin.triggers.run("tick", "poll")
        clock.advance("10m")

        def ending_before_the_commit(firing):
            fired = yield from firing()
            other.admin.cancel_sync(by_hand)
            return fired

        ticker = Ticker(app._wiring, app.worker().jobs)
        ticker.reconcile()
        ticker.fire_some(
            partial(app._wiring.storage.store.run_sync, ending_before_the_commit), 9, 1
        )
        record = await app.admin.triggers.get("tick", "poll")
    assert (record.last_state, record.next_at) == ("skipped", clock.now() + timedelta(minutes=10))
