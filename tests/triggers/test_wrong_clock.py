from datetime import timedelta

import pytest

from handloom import Cron, Every, ManualClock, RRule
from handloom.worker.ticker import Ticker

HOURLY = [Cron("@hourly"), Every("1h"), Every("1h", after_completion=True), RRule("FREQ=HOURLY")]


@pytest.fixture
def ahead(project, store_url, clock):
    """An app on the same store whose clock is wrong by so much."""
    return lambda **by: project.App(store_url, clock=ManualClock(clock.now() + timedelta(**by)))


@pytest.mark.parametrize("added", ["before", "meanwhile"])
async def test_triggers_go_on_once_the_clock_is_put_right(app, after, ahead, added):
    async with ahead(days=400) as wrong:
        for schedule in HOURLY:
            await (app if added == "before" else wrong).jobs.tick.add_trigger(
                f"on {schedule}", schedule
            )
        await wrong.worker().drain()
    assert await after(0) == []
    assert await after("1h") == ["02 01:00:00"] * len(HOURLY)


async def test_a_trigger_that_ended_under_the_wrong_clock_returns(app, after, ahead, clock):
    await app.jobs.tick.add_trigger("t", Every("1h"), end=clock.now() + timedelta(days=1))
    async with ahead(days=400) as wrong:
        await wrong.worker().drain()
    assert await after(0) == []
    assert await after("1h") == ["02 01:00:00"]


async def test_a_small_correction_does_not_repeat_a_tick(app, after, ahead):
    await app.jobs.tick.add_trigger("t", Cron("10 0 * * *"))
    async with ahead(minutes=10) as wrong:
        await wrong.worker().drain()
    assert await after(0) == await after("10m") == []
    assert await after("1d") == ["03 00:10:00"]


async def test_a_running_worker_notices_the_clock_going_back(app, clock, monkeypatch, fire_due):
    await app.jobs.tick.add_trigger("t", Every("1h"))
    ticker, right = Ticker(app._wiring, [app._wiring.registry.job("tick")]), clock.time()
    ticker.reconcile()
    for moment in (right, right + 86_400, right):
        monkeypatch.setattr(clock, "time", lambda moment=moment: moment)
        fire_due(ticker)
    assert (await app.admin.triggers.get("tick", "t")).next_at.timestamp() == right + 3600
