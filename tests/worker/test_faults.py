"""Faults that a worker survives, each with real processes."""

import signal
import sqlite3
import time
from contextlib import closing

import pytest


def outcomes(record):
    return [attempt.outcome for attempt in record.attempts]


def test_the_jobs_of_a_killed_worker_are_rerun_side_by_side(any_scene):
    scene = any_scene
    handles = [scene.enqueue("waits", "a"), scene.enqueue("deaf", "b")]
    victim = scene.worker("--lease", "1s")
    scene.started("a", "b")
    heir = scene.worker("--drain")
    victim.kill()
    scene.started("a", "b", times=2)
    scene.open("a")
    scene.open("b")

    assert heir.wait() == 0
    for record in map(scene.record, handles):
        assert (record.state, record.attempt) == ("succeeded", 1)
        assert outcomes(record)[-2:] == ["lost", "succeeded"]


def test_sigterm_finishes_what_fits_and_hands_back_the_rest(scene):
    fits = scene.enqueue("waits", "fits")
    too_long = [scene.enqueue("waits", "async"), scene.enqueue("attentive", "sync")]
    worker = scene.worker("--grace", "1h", "--concurrency", "3")
    scene.started("fits", "async", "sync")
    worker.terminate()
    scene.until(lambda: "Stopping" in worker.output())
    unclaimed = scene.enqueue("quick", "unclaimed")
    scene.open("fits")
    scene.reaches(fits, "succeeded")
    time.sleep(0.5)  # any sooner, and it would be taken for an echo of the first
    worker.send_signal(signal.SIGINT)

    assert worker.wait() == 0
    for record in map(scene.record, [*too_long, unclaimed]):
        assert (record.state, record.attempt) == ("pending", 0)
    assert scene.record(unclaimed).attempts == []
    assert "Traceback" not in worker.output()


@pytest.mark.parametrize(
    ("store_url", "job"),
    [("postgres", "deaf"), ("sqlite", "blocks_the_loop")],
    indirect=["store_url"],
)
def test_a_job_that_will_not_stop_is_handed_back_once_it_cannot_run(any_scene, job):
    scene = any_scene
    handle = scene.enqueue(job, "a")
    worker = scene.worker("--grace", "0s", "--lease", "1h")
    scene.started("a")
    worker.terminate()
    record = scene.reaches(handle, "pending")
    scene.open("a")

    assert worker.wait() == 0
    assert (record.attempt, scene.pids("end", "a")) == (0, [])


def test_a_handler_that_blocks_the_loop_past_its_lease_runs_once(scene):
    handle = scene.enqueue("blocks_the_loop", "a")
    scene.worker("--lease", "2s")
    scene.started("a")
    rival = scene.worker("--drain", "--poll", "0.1s")
    time.sleep(2.5)
    scene.open("a")

    assert rival.wait() == 0
    assert (outcomes(scene.record(handle)), len(scene.pids("start", "a"))) == (["succeeded"], 1)


def test_a_worker_frozen_past_its_lease_cannot_settle_or_release_follow_ups(any_scene):
    scene = any_scene
    handle = scene.enqueue("leaves_a_follow_up", "a")
    frozen = scene.worker("--lease", "1s")
    scene.started("a")
    freeze(frozen, scene)
    heir = scene.worker("--drain")
    scene.started("a", times=2)
    scene.open("a")
    assert heir.wait() == 0

    frozen.send_signal(signal.SIGCONT)
    scene.until(lambda: "was dropped" in frozen.output())
    assert handle.result_sync() == heir.pid
    assert sum(scene.app.admin.counts_sync().values()) == 2
    assert len(scene.pids("follow", "a")) == 1


def freeze(worker, scene):
    """Stop a process, but not inside a write: on SQLite that would stop every other one too."""
    if not scene.url.startswith("sqlite"):
        worker.send_signal(signal.SIGSTOP)
        return
    with closing(write_lock(scene)):
        worker.send_signal(signal.SIGSTOP)
        time.sleep(0.05)


def write_lock(scene):
    connection = sqlite3.connect(scene.url.removeprefix("sqlite:///"), timeout=60)
    connection.execute("BEGIN IMMEDIATE")
    return connection


def test_the_applications_write_lock_costs_no_job_its_lease(scene):
    handle = scene.enqueue("waits", "a")
    scene.worker("--lease", "2s")
    scene.started("a")
    rival = scene.worker("--drain", "--poll", "0.1s")
    scene.until(lambda: len(scene.app.admin.workers_sync()) == 2)
    with closing(write_lock(scene)):
        time.sleep(2.5)
    scene.open("a")

    assert rival.wait() == 0
    assert outcomes(scene.record(handle)) == ["succeeded"]


@pytest.mark.parametrize(
    ("store_url", "job"),
    [("postgres", "poison"), ("sqlite", "exits_quietly")],
    indirect=["store_url"],
)
def test_a_job_that_kills_its_worker_fails_and_its_bystanders_do_not(any_scene, job):
    scene = any_scene
    poison = scene.enqueue(job, "poison")
    bystanders = [scene.enqueue("quick", str(number)) for number in range(5)]
    supervisor = scene.worker("--processes", "1", "--drain", "--lease", "0.5s", "--poll", "0.05s")

    assert supervisor.wait() == 0
    record = scene.record(poison)
    assert (record.state, record.attempt, len(scene.pids("start", "poison"))) == ("failed", 1, 3)
    assert {scene.record(handle).state for handle in bystanders} == {"succeeded"}


def test_a_job_can_neither_exit_its_worker_nor_pass_on_its_signal_handlers(scene):
    exits, forks = scene.enqueue("exits_in_a_task", "a"), scene.enqueue("forks", "b")
    assert scene.worker("--drain").wait() == 0
    assert scene.record(exits).errors == ["SystemExit: 3"]
    assert forks.result_sync() == -signal.SIGTERM


def test_a_supervisor_kills_a_process_in_which_no_thread_can_run(scene):
    handle = scene.enqueue("holds_the_gil", "a")
    supervisor = scene.worker("--processes", "1", "--drain", "--lease", "1s")
    scene.until(lambda: "does not respond" in supervisor.output())
    scene.open("a")

    assert supervisor.wait() == 0
    assert outcomes(scene.record(handle))[-2:] == ["lost", "succeeded"]


def test_a_supervisor_ends_the_process_of_a_job_that_ignores_its_timeout(scene):
    handle = scene.enqueue("deaf_and_late", "a")
    supervisor = scene.worker("--processes", "1", "--grace", "0s", "--lease", "1h")
    scene.started("a", times=2)
    scene.open("a")
    scene.until(lambda: scene.record(handle).finished_at)
    supervisor.terminate()

    first, second = scene.pids("start", "a")
    assert supervisor.wait() == 0
    assert scene.pids("end", "a") == [second] != [first]
    assert scene.record(handle).errors[0].startswith("TimeoutError")
