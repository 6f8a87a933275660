"""`handloom worker`, as someone at a terminal meets it."""

import os
import signal

import pytest
from click.testing import CliRunner

from handloom.cli import main
from tests.worker.conftest import SAMPLES


def test_it_says_what_it_serves_and_logs_one_line_per_failure(scene):
    handle = scene.enqueue("fails", "two\nlines \x1b[2J")
    worker = scene.worker("--drain", "--queue", "default", "--queue", "mial")
    assert worker.wait() == 0

    banner, failures = worker.output().splitlines()[:-2], worker.output().splitlines()[-2:]
    assert any(str(scene.folder / "jobs.db") in line for line in banner)
    assert any("blocks-the-loop, deaf" in line for line in banner)
    assert any("mial (no job declares it)" in line for line in banner)
    assert [line.split(" ", 2)[2] for line in failures] == [
        f"{level} fails {handle.id} failed on attempt {next}: ValueError: two\\nlines \\x1b[2J"
        for level, next in [("WARNING", "1 of 2, retrying in 0.0s"), ("ERROR", "2 of 2, giving up")]
    ]


@pytest.mark.parametrize(
    "options",
    [["--concurrency", "0"], ["--lease", "0s"], ["--grace", "soon"], ["--drain", "--reload"]],
)
def test_wrong_use_is_exit_status_two(options):
    assert CliRunner().invoke(main, ["worker", *options]).exit_code == 2


def test_a_mistake_is_told_once_and_in_a_sentence_however_many_processes(scene):
    supervisor = scene.worker("--processes", "3", "--tag", "mail")
    assert (supervisor.wait(), supervisor.output()) == (1, "Error: no job has the tag 'mail'\n")


@pytest.mark.parametrize("options", [[], ["--processes", "1"]])
def test_a_signal_straight_after_the_banner_is_a_clean_stop(faulty, sqlite_url, options):
    with faulty.start("handloom", "worker", "--store", sqlite_url, *options) as worker:
        worker.stdout.readline()
        worker.terminate()
        worker.communicate()
    assert worker.returncode == 0


def test_processes_share_the_work_and_stop_when_their_supervisor_is_killed(scene):
    handles = [scene.enqueue("waits", label) for label in "ab"]
    supervisor = scene.worker("--processes", "2", "--concurrency", "1", "--grace", "0s")
    scene.started("a", "b")
    assert scene.pids("start", "a") != scene.pids("start", "b")

    supervisor.kill()
    assert [scene.reaches(handle, "pending").attempt for handle in handles] == [0, 0]


def test_ctrl_c_reaches_every_process_and_still_leaves_jobs_their_grace(scene):
    handle = scene.enqueue("waits", "a")
    supervisor = scene.worker("--processes", "1")
    scene.started("a")
    os.killpg(supervisor.pid, signal.SIGINT)
    scene.until(lambda: "Stopping" in supervisor.output())
    scene.open("a")

    assert (supervisor.wait(), scene.record(handle).state) == (0, "succeeded")
    assert supervisor.output().endswith("Stopping\n")


def test_reload_follows_the_source_even_through_a_mistake(make_project, make_scene):
    project = make_project({"jobs.py": SAMPLES / "faulty.py"}).generate()
    scene = make_scene(project=project)
    worker = scene.worker("--reload")
    scene.reaches(scene.enqueue("quick", "before"), "succeeded")

    project.edit("jobs.py", "import signal", "import signal as")
    scene.until(lambda: "SyntaxError" in worker.output())
    project.edit("jobs.py", "import signal as", "import signal; print('mended', flush=True)")
    scene.until(lambda: "mended" in worker.output())
    scene.reaches(scene.enqueue("quick", "after"), "succeeded")

    worker.terminate()
    assert worker.wait() == 0
