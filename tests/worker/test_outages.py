"""A worker process whose PostgreSQL server, connection or clock lets it down."""

import time
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from handloom import Every


def test_the_same_worker_recovers_from_a_restart_and_stops_what_it_could_not_renew(
    private_cluster, make_scene
):
    scene = make_scene(
        private_cluster.create_database().replace("@", ":hunter2@") + "?patience=0.2"
    )
    handle = scene.enqueue("attentive", "a")
    cancelled = scene.enqueue("waits", "async")
    deaf = [scene.enqueue("deaf", label) for label in ("during", "after")]
    worker = scene.worker("--lease", "1s", "--grace", "0s")
    scene.started("a", "async", "during", "after")

    private_cluster.stop(crash=True)
    scene.until(lambda: scene.pids("stop", "a") and "store is unavailable" in worker.output())
    scene.open("during")
    time.sleep(1.2)  # longer than a job may ignore a signal that is certain
    private_cluster.start()
    scene.started("a", "async", times=2)
    scene.open("async")
    record = scene.reaches(cancelled, "succeeded")
    assert {(each.number, each.outcome) for each in record.attempts} <= {
        (1, "released"),
        (1, "succeeded"),
    }
    scene.open("after")
    assert [len(scene.reaches(each, "succeeded").attempts) for each in deaf] == [1, 1]

    scene.reaches(scene.enqueue("quick", "b"), "succeeded")
    assert len({*scene.pids("start", "a"), *scene.pids("end", "b")}) == 1
    assert scene.record(handle).attempt == 1
    assert "hunter2" not in worker.output()


def test_a_worker_is_prompt_again_after_its_listener_drops(cluster, postgres_url, make_scene):
    scene = make_scene(postgres_url)
    database = [postgres_url.rpartition("/")[2]]
    connections = "FROM pg_stat_activity WHERE datname = %s"
    scene.worker("--poll", "1h")
    scene.reaches(scene.enqueue("quick", "first"), "succeeded")
    assert cluster.execute(f"SELECT pg_terminate_backend(pid) {connections}", database)

    for label in "ab":
        scene.reaches(scene.enqueue("quick", label), "succeeded")


def test_a_success_that_meets_a_lock_holds_up_no_claim_and_is_kept(postgres_url, make_scene):
    scene = make_scene(postgres_url)
    locked = scene.enqueue("waits", "locked")
    scene.worker("--concurrency", "1")
    scene.started("locked")
    following = scene.enqueue("quick", "following")
    with psycopg.connect(postgres_url) as caller:
        caller.execute("SELECT FROM handloom_jobs WHERE id = %s FOR UPDATE", [locked.id])
        scene.open("locked")
        scene.reaches(following, "succeeded")
        assert scene.record(locked).state == "running"
    scene.reaches(locked, "succeeded")
    assert len(scene.pids("start", "locked")) == 1


def test_workers_serve_through_a_transaction_mode_pooler(pgbouncer_url, make_scene):
    scene = make_scene(pgbouncer_url)
    task = scene.project.module("jobs").Task
    scene.app.jobs.quick.enqueue_many_sync([task("a")] * 300)
    workers = [scene.worker("--drain", "--concurrency", "2") for _ in range(2)]

    assert [worker.wait() for worker in workers] == [0, 0]
    assert len(scene.pids("end", "a")) == scene.app.admin.counts_sync()["succeeded"] == 300


@pytest.mark.parametrize("skew", [600, -600])
def test_a_worker_with_a_wrong_clock_goes_by_the_databases(postgres_url, make_scene, faulty, skew):
    skewed = f"""if True:
        import time, time_machine
        time_machine.travel(time.time() + {skew}).start()
        from {faulty.package}.generated import App
        App().worker(poll=0.05).run_sync()
    """
    scene = make_scene(postgres_url)
    later = scene.enqueue("quick", "later", delay="5m")
    held = [scene.enqueue("waits", label) for label in "ab"]
    in_five_minutes = datetime.now(UTC) + timedelta(minutes=5)
    tick = scene.project.module("jobs").Task("tick")
    scene.app.jobs.quick.add_trigger_sync("soon", Every("1h"), input=tick, start=in_five_minutes)
    scene.worker("--concurrency", "2", "--poll", "0.05s")
    scene.started("a", "b")
    held.append(scene.enqueue("waits", "c"))
    scene.worker(program=("python", "-c", skewed))
    scene.started("c")
    scene.reaches(scene.enqueue("quick", "soon", delay=0.2), "succeeded")

    for label, handle in zip("abc", held, strict=True):
        scene.open(label)
        record = scene.reaches(handle, "succeeded")
        assert len(record.attempts) == 1
        assert abs(record.finished_at - datetime.now(UTC)) < timedelta(minutes=3)
    assert scene.record(later).state == "scheduled"
    assert sum(scene.app.admin.counts_sync().values()) == 5  # so the trigger has not fired
