"""Faults that a worker survives, each with real processes."""

import os
import signal
import sqlite3
import time
from contextlib import closing, nullcontext

import psutil
import pytest

from tests.worker.conftest import is_running

LEASE = 4
"""Seconds, for a lease that must hold. It outlasts a stall of two seconds between renewals."""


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
    fits = scene.enqueue("ends_in_the_grace", "fits")
    too_long = [scene.enqueue("waits", "async"), scene.enqueue("attentive", "sync")]
    worker = scene.worker("--grace", "1h", "--concurrency", "3")
    scene.started("fits", "async", "sync")
    unclaimed = scene.enqueue("quick", "unclaimed")
    worker.terminate()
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
    [("postgres", "counts"), ("sqlite", "blocks_the_loop")],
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
    if job == "counts":
        assert (scene.worker("--drain").wait(), handle.result_sync()) == (0, 2)


def test_a_handler_that_blocks_the_loop_past_its_lease_runs_once(scene):
    handle = scene.enqueue("blocks_the_loop", "a")
    scene.worker("--lease", f"{LEASE}s")
    scene.started("a")
    past_the_lease = time.monotonic() + LEASE + 0.5
    rival = scene.worker("--drain", "--poll", "0.1s")
    scene.until(lambda: rival.serving() and time.monotonic() > past_the_lease)
    scene.open("a")

    assert rival.wait() == 0
    assert (outcomes(scene.record(handle)), len(scene.pids("start", "a"))) == (["succeeded"], 1)


def test_a_worker_frozen_past_its_lease_cannot_settle_or_release_follow_ups(any_scene):
    scene = any_scene
    handle = scene.enqueue("leaves_a_follow_up", "a")
    frozen = scene.worker("--lease", "1s")
    scene.started("a")
    process = psutil.Process(scene.pids("start", "a")[0])
    freeze([psutil.Process(frozen.pid), process], scene)
    heir = scene.worker("--drain")
    scene.started("a", times=2)
    scene.open("a")
    assert heir.wait() == 0

    process.send_signal(signal.SIGCONT)
    scene.until(lambda: "was dropped" in frozen.output())
    assert handle.result_sync() == scene.pids("start", "a")[1]
    assert sum(scene.app.admin.counts_sync().values()) == 2
    assert len(scene.pids("follow", "a")) == 1


def freeze(processes, scene):
    """Stop them, but not inside a write: on SQLite that would stop every other process too."""
    with closing(write_lock(scene)) if scene.url.startswith("sqlite") else nullcontext():
        for process in processes:
            process.send_signal(signal.SIGSTOP)
        scene.until(lambda: all(each.status() == psutil.STATUS_STOPPED for each in processes))


def write_lock(scene):
    connection = sqlite3.connect(scene.url.removeprefix("sqlite:///"), timeout=60)
    connection.execute("BEGIN IMMEDIATE")
    return connection


def test_the_applications_write_lock_costs_no_job_its_lease(scene):
    handle = scene.enqueue("waits", "a")
    scene.worker("--lease", f"{LEASE}s")
    scene.started("a")
    rival = scene.worker("--drain", "--poll", "0.1s")
    scene.until(lambda: len(scene.app.admin.workers_sync()) == 2)
    with closing(write_lock(scene)):
        time.sleep(LEASE + 0.5)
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
    bystanders = [scene.enqueue("quick", str(number)) for number in range(3)]
    supervisor = scene.worker("--drain", "--lease", "1h", "--concurrency", "4")

    assert supervisor.wait() == 0
    record = scene.record(poison)
    assert (record.state, record.attempt) == ("failed", 1)
    assert len(scene.pids("start", "poison")) <= 5  # twice unsuspected, and in groups of 4, 2 and 1
    assert len(scene.pids("failed:WorkerLost", "poison")) == 1
    assert f"{poison.id} failed on attempt 1 of 1, giving up: WorkerLost" in supervisor.output()
    assert {scene.record(handle).state for handle in bystanders} == {"succeeded"}


def test_a_suspect_runs_in_a_process_of_its_own_while_other_work_goes_on(scene):
    suspect = scene.enqueue("waits", "suspect")
    scene.worker("--lease", "1h")
    for times in (1, 2):
        scene.started("suspect", times=times)
        os.kill(scene.pids("start", "suspect")[-1], signal.SIGKILL)
    scene.started("suspect", times=3)
    scene.reaches(scene.enqueue("quick", "other"), "succeeded")
    scene.open("suspect")

    assert outcomes(scene.reaches(suspect, "succeeded")) == ["lost", "lost", "succeeded"]
    assert scene.pids("end", "suspect") != scene.pids("end", "other")


def test_a_job_can_neither_exit_its_worker_nor_pass_on_its_signal_handlers(scene):
    exits, forks = scene.enqueue("exits_in_a_task", "a"), scene.enqueue("forks", "b")
    interrupts = scene.enqueue("interrupts_a_program", "c")
    assert scene.worker("--drain").wait() == 0
    assert interrupts.result_sync() == -signal.SIGINT
    assert scene.record(exits).errors == ["SystemExit: 3"]
    assert forks.result_sync() == -signal.SIGTERM


def test_a_supervisor_kills_a_process_in_which_no_thread_can_run(scene):
    handle = scene.enqueue("holds_the_gil", "a")
    supervisor = scene.worker("--drain", "--lease", "3s")
    scene.until(lambda: "does not respond" in supervisor.output())
    scene.open("a")

    assert supervisor.wait() == 0
    assert outcomes(scene.record(handle))[-2:] == ["lost", "succeeded"]


def test_a_job_that_ignores_its_timeout_ends_with_its_process_once_the_others_have(scene):
    hung, other = scene.enqueue("deaf_and_late", "hung"), scene.enqueue("waits", "other")
    worker = scene.worker("--grace", "0s", "--lease", "1h", "--drain")
    scene.until(lambda: f"deaf-and-late {hung.id} will not stop" in worker.output())
    scene.reaches(scene.enqueue("quick", "new"), "succeeded")
    assert len(scene.pids("start", "hung")) == 1

    # A pause of the whole process must not pass for a job that blocks the event loop.
    process = psutil.Process(scene.pids("start", "other")[0])
    process.suspend()
    time.sleep(1.2)
    process.resume()
    time.sleep(0.3)
    scene.open("other")
    assert worker.wait() == 0
    assert outcomes(scene.record(other)) == ["succeeded"]
    assert scene.record(hung).errors == ["TimeoutError: deaf-and-late timed out after 0.1s"] * 2
    for kind in ("retrying", "failed"):
        assert len(scene.pids(f"{kind}:TimeoutError", "hung")) == 1


def test_a_program_that_a_timed_out_job_started_ends_before_the_rerun(scene):
    scene.enqueue("leaves_a_program", "a")
    scene.worker("--grace", "0s")
    scene.started("a")
    [program] = scene.pids("program", "a")
    assert not is_running(program)
    assert len(scene.pids("retrying:TimeoutError", "a")) == 1
