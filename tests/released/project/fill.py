"""Run by the first release: `python fill.py jobs|crash|celery [URL]`."""

import json
import os
import socket
import sys
from datetime import UTC, date, datetime

from celery import Celery, signals
from depot.generated import App
from depot.jobs import LONG_TEXT, PARCEL, SETTINGS, Bike, tenant

from handloom import Cron, Every, Exclude, RRule
from handloom.celery import connect
from handloom.testing import Harness

START = datetime(2026, 1, 5, 12, tzinfo=UTC)


def finished(harness):
    jobs = harness.app.jobs
    jobs.count.configure_sync(data={"step": 10}, instance="north")
    with harness.app.batch() as done:
        jobs.echo.enqueue_many_sync(["a", "b"], batch=done)
    with harness.app.batch() as split:
        parts = jobs.split.enqueue_sync(["in", "parts"], batch=split)
        joined = jobs.join.enqueue_sync(after=parts, batch=split)
    failed = jobs.flaky.enqueue_sync(2)
    handles = {
        "shipped": jobs.ship.enqueue_sync(PARCEL),
        "long result": jobs.echo.enqueue_sync(LONG_TEXT),
        "counted": jobs.count.enqueue_sync(instance="north"),
        "failed": failed,
        "skipped": jobs.echo.enqueue_sync("revived", after=failed),
        "cancelled": jobs.echo.enqueue_sync("never", delay="1h"),
        "done batch": done,
        "open batch": split,
        "joined": joined,
        "after batch": jobs.echo.enqueue_sync("after", after=split),
        "on failure": jobs.echo.enqueue_sync("alarm", after=split, when="failure"),
    }
    handles["cancelled"].cancel_sync()
    handles["retrying"] = jobs.flaky.enqueue_sync(1)
    return handles


def unfinished(app):
    jobs = app.jobs
    app.admin.queues.pause_sync("night")
    return {
        "pending": jobs.ship.enqueue_sync(PARCEL, group="acme", priority=5),
        "long payload": jobs.echo.enqueue_sync(LONG_TEXT),
        "unique": jobs.echo.enqueue_sync("first", unique="key"),
        "scheduled": jobs.echo.enqueue_sync("later", delay="30m"),
        "counting": jobs.count.enqueue_sync(instance="north"),
        "with data": jobs.inspect.enqueue_sync(data=SETTINGS),
        "paused": jobs.sweep.enqueue_sync(),
        "running": jobs.crash.enqueue_sync(priority=9),
    }


def add_triggers(app):
    report = app.jobs.report
    report.configure_sync(input=Bike("configured"))
    closed = Exclude(
        dates=[date(2026, 1, 6)], annual=[(1, 7)], weekdays=["sat"], windows=[("20:00", "06:00")]
    )
    mornings = Cron("0 7 * * *", tz="Europe/Oslo")
    report.add_trigger_sync("cron", mornings, input=Bike("own"), data={"pages": 2}, calendar=closed)
    report.add_trigger_sync("quartz", Cron.quartz("0 0 12 ? * 6#2"), group="acme", priority=1)
    report.add_trigger_sync("interval", Every("50h"), end=datetime(2026, 1, 8, tzinfo=UTC))
    report.add_trigger_sync("calendar", Every(days=3, tz="Europe/Oslo"), misfire="all")
    report.add_trigger_sync("completion", Every("60h", after_completion=True))
    report.add_trigger_sync("rule", RRule("FREQ=WEEKLY;BYDAY=FR;BYHOUR=17"), overlap="queue")
    report.add_trigger_sync("paused", Every("1h"))
    app.admin.triggers.pause_sync("report", "paused")


def jobs(url):
    with Harness(App, store=url, start=START) as harness:
        handles = finished(harness)
        harness.drain_sync(expect=ConnectionError)
        harness.app.admin.run_now_sync(handles["failed"].id)
        harness.drain_sync(expect=ConnectionError)
        add_triggers(harness.app)
        handles |= unfinished(harness.app)
    print(json.dumps({label: handle.id for label, handle in handles.items()}))


def crash(url):
    os.environ["DEPOT_CRASH"] = "yes"
    with Harness(App, store=url, start=START) as harness:
        harness.drain_sync()


def celery():
    sent = []

    def note(sender, body, **_):
        sent.append({"task": sender, "args": body[0]})

    signals.before_task_publish.connect(note)
    app = App("memory://")
    connect(app, Celery(broker="memory://"), jobs=["ship", "echo", "inspect"])
    app.jobs.ship.enqueue_sync(PARCEL)
    app.jobs.inspect.enqueue_sync(data=SETTINGS)
    app.jobs.echo.enqueue_many_sync(["a", "b"])
    print(json.dumps(sent, indent=1))


if __name__ == "__main__":
    socket.gethostname = lambda: "worker.example"
    tenant.set("acme")
    {"jobs": jobs, "crash": crash, "celery": celery}[sys.argv[1]](*sys.argv[2:])
