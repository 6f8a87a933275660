import asyncio
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from opentelemetry.trace import SpanKind

from handloom import ConfigError, HandloomError, PayloadError, StaleCodeError
from handloom.otel import instrument
from handloom.testing import Harness
from tests.integrations.test_observability import Collector
from tests.support.databases import connect

FILES = {"events.py": Path(__file__).with_name("sample.py")}


@pytest.fixture(scope="module")
def project(make_project):
    return make_project(FILES).generate()


@pytest.fixture
def events(project):
    module = project.module("events")
    module.seen.clear()
    return module


@pytest.fixture
async def harness(project):
    async with Harness(project.App) as harness:
        yield harness


async def test_handlers_run_in_the_callers_scope_and_then_jobs_are_stored(harness, events):
    async with harness.app.scope() as scope:
        handles = await scope.publish(events.OrderPlaced(7), delay="1m", group="acme")
        assert scope.get(events.Ledger).lines == ["audit OrderPlaced", "stock"]
    records = [await harness.app.admin.get(handle.id) for handle in handles]
    assert [(each.name, each.group, each.state) for each in records] == [
        ("send-receipt", "acme", "scheduled"),
        ("update-search", "acme", "scheduled"),
    ]


async def test_each_job_captures_its_own_context_and_retries_alone(harness, events):
    events.tenant.set("acme")
    await harness.app.publish(events.OrderPlaced(13))
    await harness.drain(expect=ConnectionError)
    assert sorted(events.seen) == [
        "audit",
        "receipt 13 acme",
        "search OrderPlaced 1 None",
        "search OrderPlaced 2 None",
    ]


async def test_each_job_has_a_span_with_its_own_id(harness, events):
    collector = Collector()
    instrument(harness.app, **collector.providers)
    handles = await harness.app.publish(events.OrderPlaced(7))
    spans = [span.attributes for span in collector.spans(SpanKind.PRODUCER)]
    assert {each["handloom.job.name"]: each.get("messaging.message.id") for each in spans} == {
        "send-receipt": handles[0].id,
        "update-search": handles[1].id,
    }


async def test_a_handler_that_raises_leaves_no_job(harness, events):
    with pytest.raises(LookupError):
        await harness.app.publish(events.OrderPlaced(-1))
    harness.assert_nothing_enqueued()


def test_what_can_be_refused_is_refused_before_any_handler_runs(project, events):
    with project.App("memory://") as app:
        with pytest.raises(PayloadError, match=r"event\.order"):
            app.publish_sync(events.OrderCancelled("7"))
        with pytest.raises(ConfigError, match="async handler check-stock"):
            app.publish_sync(events.OrderPlaced(7))
        with pytest.raises(ConfigError, match="nothing subscribes to Unheard"):
            app.publish_sync(events.Unheard())
        with pytest.raises(TypeError, match="did you mean 'delay'"):
            app.publish_sync(events.OrderCancelled(7), dealy=1)
        assert (events.seen, app.admin.list_sync()) == ([], [])
        assert app.handlers.withdraw(7) == 1


async def test_publishing_within_publishing_has_a_limit(harness, events):
    await harness.app.publish(events.Echo(30))
    harness.assert_enqueued(events.update_search, times=1)
    with pytest.raises(HandloomError, match="32 events within one another, the last a Echo"):
        await harness.app.publish(events.Echo(-1))


@pytest.mark.parametrize(("ending", "stored"), [("commit", 3), ("rollback", 0)])
async def test_all_jobs_join_the_callers_transaction(project, events, store_url, ending, stored):
    async with project.App(store_url) as app:
        await app.admin.now()
        with connect(store_url) as db:
            await app.publish(events.OrderPlaced(1), connection=db)
            await app.publish(events.Echo(1), connection=db)  # A handler publishes the last one.
            getattr(db, ending)()
        assert len(await app.admin.list()) == stored


async def test_a_connection_is_lent_to_the_handlers_and_to_no_other_task(project, events, tmp_path):
    async with project.App(f"sqlite:///{tmp_path}/shop.db") as app, app.scope() as scope:
        await app.admin.now()
        with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
            publishing = asyncio.create_task(scope.publish(events.Echo(20), connection=db))
            await asyncio.sleep(0)
            beside = scope.jobs.send_receipt.enqueue_sync(events.OrderPlaced(1))
            await publishing
            db.rollback()
        assert await app.admin.ids() == [beside.id]


def test_explain_lists_an_events_subscribers(project):
    printed = project.run("handloom", "explain", "OrderCancelled").stdout
    assert re.findall(r"^  ([\w-]+): \w+ (\w+) at", printed, re.M) == [
        ("audit", "handler"),
        ("update-search", "job"),
    ]


async def test_a_subscription_that_was_dropped_is_stale(make_project):
    project = make_project(FILES).generate()
    project.edit("events.py", "@job(subscribe=True)", "@job")
    with pytest.raises(StaleCodeError, match="subscription"):
        await project.App("memory://").publish(project.module("events").OrderPlaced(1))


@pytest.mark.parametrize(
    ("event", "advice"),
    [("Unheard", "nothing subscribes to Unheard"), ("OrderPlaced", "the async check_stock")],
)
def test_a_publisher_that_could_not_work_is_a_build_error(make_project, event, advice):
    project = make_project(FILES)
    project.edit("events.py", "Publisher[OrderCancelled]", f"Publisher[{event}]")
    assert advice in project.run("handloom", "generate").stdout
