"""What `app.admin` works out for the dashboard: activity, searches, outlines and reports."""

import random
import time
from datetime import timedelta

import pytest

from handloom import Every
from handloom.admin import Admin
from handloom.dashboard import count_cache, graph
from handloom.stores.engine.queries import composed, single
from handloom.stores.operations.inspecting import activity
from handloom.testing import Harness

SET_TIMES = composed("""
    UPDATE handloom_jobs
    SET state = t.state, run_at = t.due, started_at = t.start, finished_at = t.finish
    FROM @rows(:rows, id text, state text, due bigint, start bigint, finish bigint) AS t
    WHERE handloom_jobs.id @is(t.id)
""")
SECOND = 1_000_000


@pytest.mark.parametrize(("sample", "error"), [(4000, 0), (400, 0.05)])
def test_activity_agrees_with_the_jobs(db, admin, clock, monkeypatch, sample, error):
    monkeypatch.setattr(activity, "SAMPLE", sample)
    draw, now = random.Random(4), round(clock.time() * SECOND)
    jobs = []
    for number, job_id in enumerate(db.add_many(3000)):
        due = now - (4000 - number) * SECOND
        start = due + number * SECOND // 2
        finish = start + draw.choice([1, 1, 1, 9]) * SECOND
        state = "pending" if finish > now else "failed" if number % 100 == 0 else "succeeded"
        jobs.append((job_id, state, due, *((start, finish) if finish <= now else (None, None))))
    db.run(single, SET_TIMES(rows=jobs))

    found = admin.activity_sync(period="1h")
    [queue], [job] = found.queues, found.jobs
    assert queue.estimated == job.estimated == bool(error)
    for step in queue.steps:
        end = round(step.end.timestamp() * SECOND)
        backlog = sum(due <= end < (finish or now + 1) for _, _, due, _, finish in jobs)
        # One job in 16 is read, and the random ids decide which, so each edge is off by up to 16.
        assert step.backlog == pytest.approx(backlog, abs=3 * 16 if error else 0)
        assert step.finished == sum(end - 60 * SECOND < (each[4] or 0) <= end for each in jobs)
    assert queue.steps[-1].backlog == admin.counts_sync()["pending"]
    assert queue.seconds_left == pytest.approx(queue.steps[-1].backlog * 1.5, rel=0.2)
    ended = [each for each in jobs if (each[4] or 0) > now - 3600 * SECOND]
    waits = sorted((start - due) / SECOND for _, _, due, start, _ in ended)
    assert job.succeeded + job.failed == len(ended)
    assert job.failure_share == pytest.approx(0.01, abs=0.001)
    assert job.wait.p95 == pytest.approx(waits[len(waits) * 95 // 100], rel=error + 0.001)
    assert (job.run.p50, job.run.p95) == (1, 9)


def test_a_queue_that_has_stalled_has_no_time_left(db, admin, clock):
    db.add_many(500)
    worker = db.worker(lease=3600)
    clock.advance(400)
    worker.succeed(*worker.claim(200))
    assert admin.activity_sync().queues[0].seconds_left == 15
    clock.advance(11)
    [queue] = admin.activity_sync().queues
    assert (queue.finish_rate, queue.seconds_left) == (0, None)


def test_text_is_found_as_it_is_shown_and_in_any_case(db, admin):
    wanted = db.add(payload=r'{"id":4711,"to":"ÉMILE Doe, \"Жук\" [a*]\\","tags":[1,2]}')
    db.add(payload='{"id":47,"to":"emile ab Doe,"}')
    for text in [
        *(' "id": 4711 ', 'id": 4711', '"id": 4711,\n  "to": "émile doe, ', '"tags": [ 1, 2 ]'),
        *("émile", '"жУК"', 'Doe, "Жук" [a*]\\', '"Émile Doe"', "[a*]"),
    ]:
        assert admin.ids_sync(text=text) == [wanted], text
    assert admin.ids_sync(text="e?ile") == admin.ids_sync(text="e.ile") == []


def test_a_change_with_a_key_is_made_once_and_the_key_is_then_forgotten(db, admin, clock):
    job_id = db.add()
    first = admin.change_sync("cancel", [job_id], key="a")
    admin.retry_sync(job_id)
    assert admin.change_sync("cancel", [job_id], key="a") == first
    assert admin.get_sync(job_id).state == "pending"
    clock.advance(3601)
    assert admin.change_sync("cancel", [job_id], key="b", name="other").changed == []
    assert db.query("SELECT id FROM handloom_actions") == [("b",)]


async def test_a_slow_count_is_reused_with_its_time_until_something_changes(
    admin, clock, monkeypatch
):
    seconds, counts = 0, 0
    monkeypatch.setattr(count_cache, "time", type(time)("time"))
    count_cache.time.monotonic = lambda: seconds

    async def counted(taking, meanwhile=lambda admin: None):
        async def count():
            nonlocal seconds, counts
            seconds, counts = seconds + taking, counts + 1
            meanwhile(admin)
            return {"number": counts}

        figures = await count_cache.counted(Admin(admin.store), "key", count)
        return figures["number"], clock.now() - figures["counted_at"]

    assert [await counted(0.01), await counted(0.5)] == [(1, timedelta()), (2, timedelta())]
    clock.advance(9)
    seconds += 9
    assert await counted(0.5) == (2, timedelta(seconds=9))
    seconds += 2
    assert await counted(0.5) == (3, timedelta())
    count_cache.forget(admin)
    assert await counted(0.5) == (4, timedelta())
    count_cache.forget(admin)
    await counted(0.5, meanwhile=count_cache.forget)
    assert await counted(0.5) == (6, timedelta())


def test_running_a_trigger_by_hand_leaves_a_delay_after_completion_alone(project):
    with Harness(project.App) as harness:
        app = harness.app
        app.jobs.tidy.add_trigger_sync("rest", Every("10m", after_completion=True))
        before = app.admin.triggers.get_sync("tidy", "rest").next_at
        harness.advance_sync("3m")
        job_id = app.admin.triggers.run_sync("tidy", "rest")
        harness.drain_sync()
        assert app.admin.get_sync(job_id).state == "succeeded"
        assert app.admin.triggers.get_sync("tidy", "rest").next_at == before


@pytest.mark.parametrize("seed", range(3))
def test_any_batch_is_outlined_with_all_its_jobs_and_its_failures(project, sample, store_url, seed):
    draw, handles = random.Random(seed), []
    with project.App(store_url) as app:
        with app.batch() as batch:
            for number in range([60, 150, 300][seed]):
                options = {
                    "batch": batch,
                    "after": draw.sample(handles, min(len(handles), number % 3)),
                }
                if number == 40 or draw.random() < 0.05:
                    letter = sample.Letter("bad")
                    handles.append(app.jobs.send_letter.enqueue_sync(letter, batch=batch))
                elif number % 2:
                    handles.append(app.jobs.ship.enqueue_sync(sample.Order(1), **options))
                else:
                    handles.append(app.jobs.tidy.enqueue_sync(**options))
        app.worker().drain_sync()
        outline, counts = app.admin.batches.outline_sync(batch.id), app.admin.counts_sync()
    for state, count in counts.items():
        assert sum(node.count for node in outline.nodes if node.state == state) == count
    assert any(node.state == "failed" and node.kind == "job" for node in outline.nodes)
    assert len(graph.lay_out(outline).boxes) == len(outline.nodes) <= 60
