"""`handloom worker`, as someone at a terminal meets it."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import httpx
import psutil
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from handloom.cli import main
from tests.support.ports import free_port
from tests.support.projects import BIN
from tests.worker.conftest import PATIENCE, SAMPLES, is_running


def test_it_says_what_it_serves_and_logs_one_line_per_failure(scene):
    handle = scene.enqueue("fails", "two\nlines \x1b[2J")
    worker = scene.worker("--drain", "--queue", "default", "--queue", "mial")
    assert worker.wait() == 0

    banner, failures = worker.output().splitlines()[:-2], worker.output().splitlines()[-2:]
    assert any(str(scene.folder / "jobs.db") in line for line in banner)
    assert any("blocks-the-loop, counts" in line for line in banner)
    assert any("mial (no job declares it)" in line for line in banner)
    assert [line.split(" ", 2)[2] for line in failures] == [
        f"{level} fails {handle.id} failed on attempt {next}: ValueError: two\\nlines \\x1b[2J"
        for level, next in [("WARNING", "1 of 2, retrying in 0.0s"), ("ERROR", "2 of 2, giving up")]
    ]


@pytest.mark.parametrize(
    "options",
    [
        ["--concurrency", "0"],
        ["--lease", "0s"],
        ["--grace", "soon"],
        ["--drain", "--reload"],
        ["--max-memory", "500"],
        ["--host", "127.0.0.1"],
    ],
)
def test_wrong_use_is_exit_status_two(options):
    assert CliRunner().invoke(main, ["worker", *options]).exit_code == 2


def test_a_mistake_is_told_once_and_in_a_sentence_however_many_processes(scene):
    supervisor = scene.worker("--processes", "3", "--tag", "mail")
    assert (supervisor.wait(), supervisor.output()) == (1, "Error: no job has the tag 'mail'\n")


def test_as_process_one_the_supervisor_reaps_orphans(scene):
    container = [shutil.which("unshare"), "-Urpf", "--mount-proc", "--kill-child"]
    if not container[0] or subprocess.run([*container, "true"]).returncode:
        pytest.skip("this system allows no process namespace")
    scene.enqueue("leaves_an_orphan", "a")
    outer = scene.worker(program=[*container, BIN / "handloom"])
    scene.until(lambda: scene.pids("program", "a"))
    [supervisor] = psutil.Process(outer.pid).children()
    scene.until(lambda: "sleep" in [each.name() for each in supervisor.children()])
    [orphan] = [each for each in supervisor.children() if each.name() == "sleep"]
    orphan.kill()
    scene.until(lambda: not psutil.pid_exists(orphan.pid))


def test_a_signal_straight_after_the_banner_is_a_clean_stop(faulty, sqlite_url):
    with faulty.start("handloom", "worker", "--store", sqlite_url) as worker:
        worker.stdout.readline()
        worker.terminate()
        worker.communicate()
    assert worker.returncode == 0


def test_processes_share_the_work_and_die_when_their_supervisor_is_killed(scene):
    for label in "ab":
        scene.enqueue("waits", label)
    supervisor = scene.worker("--processes", "2", "--concurrency", "1")
    scene.started("a", "b")
    assert scene.pids("start", "a") != scene.pids("start", "b")

    supervisor.kill()
    scene.until(
        lambda: not any(map(is_running, scene.pids("start", "a") + scene.pids("start", "b")))
    )


def test_a_closed_output_pipe_does_not_cut_a_stop_short(scene):
    handle = scene.enqueue("waits", "a")
    options = {"env": {"SCENE": str(scene.folder)}, "stderr": subprocess.STDOUT}
    worker = scene.project.start("handloom", "worker", "--store", scene.url, **options)
    scene.workers.append(worker)
    scene.started("a")
    worker.stdout.close()
    worker.terminate()
    scene.open("a")
    assert (worker.wait(), scene.record(handle).state) == (0, "succeeded")


@pytest.mark.parametrize("limit", [["--max-jobs", "2"], ["--max-memory", "1MB"]])
def test_a_process_past_its_limit_is_replaced_and_still_finishes_its_jobs(scene, limit):
    long = scene.enqueue("waits", "long")
    scene.enqueue("quick", "first")
    worker = scene.worker("--drain", "--grace", "0s", *limit)
    scene.until(lambda: f"{limit[0]}\n" in worker.output())
    scene.reaches(scene.enqueue("quick", "second"), "succeeded")
    scene.open("long")

    assert (worker.wait(), scene.record(long).state) == (0, "succeeded")
    assert scene.pids("start", "long") == scene.pids("end", "first") != scene.pids("end", "second")


def fetch(port, path):
    with suppress(httpx.ConnectError):
        # Loading the certificates, which plain HTTP has no use for, would slow every poll.
        url = f"http://127.0.0.1:{port}{path}"
        return httpx.get(url, timeout=PATIENCE, trust_env=False, verify=False)


def await_health(scene, port, status, text):
    def is_reported():
        reply = fetch(port, "/health")
        return reply and (reply.status_code, reply.text) == (status, f"{text}\n")

    scene.until(is_reported)


def test_health_fails_from_a_freeze_until_a_new_process_serves(scene):
    port = free_port()
    scene.worker("--port", str(port), "--lease", "3s")
    await_health(scene, port, 200, "ok")
    handle = scene.enqueue("holds_the_gil", "a")
    await_health(scene, port, 503, "a process does not respond")
    scene.open("a")
    await_health(scene, port, 200, "ok")
    scene.reaches(handle, "succeeded")


def test_a_stuck_claim_loop_fails_health_and_its_finished_job_does_not_run_again(scene):
    port = free_port()
    scene.worker("--port", str(port), "--lease", "4s")
    handle = scene.enqueue("jams_claims", "a")
    await_health(scene, port, 503, "the claim loop is stuck")
    [stuck] = scene.pids("start", "a")

    # Without its lease, the job would go to the new process before its outcome is recorded.
    found_at = datetime.now(UTC)
    workers = scene.app.admin.workers_sync
    scene.until(lambda: any(each.pid == stuck and each.seen_at > found_at for each in workers()))
    scene.open("a")
    await_health(scene, port, 200, "ok")
    scene.reaches(handle, "succeeded")
    assert scene.pids("start", "a") == [stuck]


def test_an_exporter_in_the_app_stops_no_process(make_project, sqlite_url):
    exporter = f"prometheus_client.start_http_server({free_port()}, '127.0.0.1')"
    source = (SAMPLES / "faulty.py").read_text() + f"\nimport prometheus_client\n{exporter}\n"
    project = make_project({"jobs.py": source}).generate()
    options = ["--processes", "2", "--drain", "--store", sqlite_url]
    with project.start("handloom", "worker", *options) as worker:
        worker.communicate()
    assert worker.returncode == 0


def test_the_port_serves_health_and_the_metrics_of_all_processes(scene):
    port = free_port()
    for label in "abc":
        scene.enqueue("quick", label)
    scene.enqueue("fails", "d")
    worker = scene.worker("--port", str(port), "--processes", "2", "--max-jobs", "3")

    get = partial(fetch, port)

    def value(name, **labels):
        families = text_string_to_metric_families(get("/metrics").text)
        samples = [each for family in families for each in family.samples if each.name == name]
        return sum(each.value for each in samples if labels.items() <= each.labels.items())

    scene.until(lambda: (health := get("/health")) and health.status_code == 200)
    scene.until(lambda: value("handloom_attempts_total") == 5)
    assert value("handloom_attempts_total", job_name="quick", outcome="succeeded") == 3
    assert value("handloom_attempt_duration_seconds_count", job_name="fails") == 2

    scene.app.admin.queues.pause_sync("default")
    scene.enqueue("quick", "held")
    assert value("handloom_queue_depth", queue="default") == 1
    assert value("handloom_queue_age_seconds", queue="default") > 0
    assert get("/").status_code == 404
    listening = psutil.Process(worker.pid).net_connections("tcp")
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}

    second = CliRunner().invoke(main, ["worker", "--port", str(port)])
    assert f"cannot listen on 127.0.0.1 port {port}" in second.output


def test_ctrl_c_leaves_jobs_their_grace(scene):
    handle = scene.enqueue("waits", "a")
    supervisor = scene.worker()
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
