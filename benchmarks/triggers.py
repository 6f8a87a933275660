"""Cron's next time beside its peers, an idle worker's cost by stored triggers, and firing rate.

    python -m benchmarks.triggers [STORE_URL]

The store must be empty. Default: a temporary SQLite file.
"""

import asyncio
import importlib
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from croniter import croniter
from cronsim import CronSim

from benchmarks.harness import compare, generated_project, seconds
from handloom import Cron, Every
from handloom._util.clock import ManualClock
from handloom.worker.ticker import Ticker

JOBS = """
from handloom import job

@job
class Tick:
    async def handle(self) -> None: ...
"""
ZONE = ZoneInfo("Europe/Oslo")
START = datetime(2027, 1, 1, tzinfo=UTC)
MOMENTS = [(START + timedelta(minutes=263 * n)).astimezone(ZONE) for n in range(2000)]
IDLE_SECONDS = 5


def per_call(next_after: Callable[[datetime], object]) -> float:
    return seconds(lambda: [next_after(moment) for moment in MOMENTS]) / len(MOMENTS) * 1e6


def next_times(expression: str) -> None:
    """Each library parses once, and is then asked about moments all through a year."""
    cron, iterator, simulator = (
        Cron(expression, ZONE),
        croniter(expression),
        CronSim(expression, MOMENTS[0]),
    )

    def by_cronsim(moment: datetime) -> datetime:
        simulator.dt = moment.replace(tzinfo=None) if simulator.fixup_tz else moment
        return next(simulator)

    contestants: dict[str, Callable[[datetime], object]] = {
        "handloom": cron.next_after,
        "cronsim": by_cronsim,
        "croniter": partial(iterator.get_next, datetime),
    }
    timed = {name: partial(per_call, function) for name, function in contestants.items()}
    compare(f"Next time of {expression!r} in {ZONE}", timed, unit="us")


async def store_triggers(app: Any, numbers: range) -> None:
    for number in numbers:
        await app.jobs.tick.add_trigger(f"t{number}", Every("1h"), overlap="concurrent")


async def idle_share(app: Any) -> float:
    """The percentage of a core that this process uses while its worker has nothing to do."""
    worker = app.worker()
    running = asyncio.create_task(worker.run())
    await asyncio.sleep(1)
    before = time.process_time()
    await asyncio.sleep(IDLE_SECONDS)
    used = time.process_time() - before
    worker.stop()
    await running
    return used / IDLE_SECONDS * 100


def measure(app: Any, clock: ManualClock, count: int) -> None:
    ticker = Ticker(app._wiring, app._wiring.registry.jobs())
    ticker.reconcile()

    def poll() -> float:
        return seconds(lambda: [ticker.fire_due() for _ in range(1000)]) * 1000

    def firing_rate() -> float:
        clock.advance("1h")
        rate = count / seconds(ticker.fire_due)
        asyncio.run(app.worker(concurrency=500).drain())
        return rate

    idle = {"handloom": lambda: asyncio.run(idle_share(app))}
    compare(f"Idle worker, {count:,} triggers", idle, unit="% core", rounds=3)
    compare(f"One look for due ticks, {count:,} triggers", {"handloom": poll}, unit="us")
    compare(f"Firing {count:,} due triggers", {"handloom": firing_rate}, unit="ticks/s", rounds=3)


def main() -> None:
    for expression in ("*/5 * * * *", "30 2 * * MON-FRI", "0 0 1 */3 *"):
        next_times(expression)
    with generated_project("ticking", JOBS) as root:
        url = sys.argv[1] if len(sys.argv) > 1 else f"sqlite:///{root}/jobs.db"
        clock = ManualClock(START)
        with importlib.import_module("ticking.generated").App(url, clock=clock) as app:
            for numbers in (range(100), range(100, 100_000)):
                asyncio.run(store_triggers(app, numbers))
                measure(app, clock, numbers.stop)


if __name__ == "__main__":
    main()
