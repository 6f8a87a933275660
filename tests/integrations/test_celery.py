import asyncio
import json
import os
import sqlite3
import time
from base64 import b64decode
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest
import redis
from celery import Celery, signals
from celery.exceptions import Reject
from celery.local import Proxy

from handloom import Cron, Extension, JobListener
from handloom.celery import CeleryUnsupportedError, connect, take_over
from handloom.testing import Harness
from tests.support.ports import free_port
from tests.support.processes import eventually, find_program, running
from tests.support.projects import BIN

MAIN = """
    import asyncio
    import os

    from celery import Celery, signals
    from django.utils.asyncio import async_unsafe

    from handloom.celery import connect

    from .generated import App

    app, celery = App(), Celery(broker=os.environ["BROKER"])
    celery.conf.broker_transport_options = {"visibility_timeout": float(os.environ["VISIBILITY"])}
    celery.conf.worker_lost_wait = 0.1
    celery.conf.task_annotations = {
        "handloom.hang-untimed": {"soft_time_limit": 0.3},
        "handloom.block": {"time_limit": 0.3},
    }
    connect(app, celery)


    @celery.task(name="theirs")
    @async_unsafe
    def theirs():
        return asyncio.run(asyncio.sleep(0, "unharmed"))


    @signals.worker_ready.connect
    def notice_deaths_sooner(sender, **_):
        sender.timer.call_repeatedly(0.1, sender.pool.maintain_pool)
"""

FUNCTIONS = """
    from handloom import Execution, Injected, JobDetails, JobListener, Outcome, job

    from .jobs import Journal

    @job(queue="unserved")
    def tally(
        n: int, unit: str = "kg", *, journal: Injected[Journal], at: Injected[JobDetails]
    ) -> None:
        journal.add("tally", n, unit, at.queue)

    @job(name="import")
    def import_rows(path: str, journal: Injected[Journal]) -> None:
        journal.add("import", path)

    class Failures(JobListener):
        def __init__(self, journal: Journal) -> None:
            self.journal = journal

        def after(self, execution: Execution, outcome: Outcome) -> None:
            if outcome.failed or outcome.kind == "released":
                told = execution.details.attempt, outcome.kind, repr(outcome.error)
                self.journal.add(f"told of {execution.details.job_id}", *told)
"""


@pytest.fixture(scope="module")
def project(make_project, request):
    files = {
        "jobs.py": request.path.with_name("sample.py"),
        "main.py": MAIN,
        "functions.py": FUNCTIONS,
    }
    return make_project(
        files, middleware=["jobs.Watch"], listeners=["functions.Failures"]
    ).generate()


@pytest.fixture(scope="module")
def jobs(project):
    return project.module("jobs")


@pytest.fixture(scope="module")
def broker(project):
    port = free_port()
    command = [find_program("redis-server", "redis-server"), "--bind", "127.0.0.1", "--save", ""]
    log = project.root / "redis.log"
    with running([*command, "--port", str(port)], log, port=port, cwd=project.root):
        yield f"redis://127.0.0.1:{port}"


class Fleet:
    """A Celery worker with a pool of processes, and what its jobs have written down."""

    def __init__(self, project, name):
        self.project = project
        self.journal, self.log = project.root / f"{name}.json", project.root / f"{name}.log"
        self.journal.touch()

    def run(self, broker, *options, visibility=60):
        command = [BIN / "celery", "-A", f"{self.project.package}.main:celery", "worker", *options]
        command += ["-Q", "celery,scripts", "-l", "INFO", "--without-mingle", "--without-gossip"]
        environment = {**os.environ, "BROKER": broker, "JOURNAL": str(self.journal)}
        environment["VISIBILITY"] = str(visibility)
        return running(command, self.log, cwd=self.project.root, env=environment)

    def entries(self, first=None):
        entries = map(json.loads, self.journal.read_text().split("\n")[:-1])
        return [entry for entry in entries if first in (None, entry[0])]

    def ending(self, handle):
        """Wait for Celery's last word on a job."""
        words = [f"[{handle.id}] succeeded", f"[{handle.id}] raised unexpected: "]

        def find():
            lines = self.log.read_text().splitlines()
            ends = [line for line in lines if any(word in line for word in words)]
            return [line.partition(f"[{handle.id}] ")[2] for line in ends]

        return eventually(find)[0]


@pytest.fixture(scope="module")
def fleet(project, broker):
    fleet = Fleet(project, "fleet")
    with fleet.run(broker, "--concurrency=1"):
        yield fleet


@pytest.fixture
def celery(broker):
    with Celery(broker=broker, set_as_current=False) as celery:
        yield celery


@pytest.fixture
def app(project, celery):
    with project.App() as app:
        connect(app, celery)
        yield app


def welcome(app, jobs, user):
    with app.scope() as scope:
        scope.get(jobs.Tenant).id = "acme"
        return scope.jobs.send_welcome.enqueue_sync(
            jobs.Welcome(user, ("é",)), data={"language": "fr"}
        )


WELCOMED = [
    ["middleware", "acme"],
    ["behavior"],
    ["welcome", "Welcome(user=7, tags=('é',))", "acme", "fr"],
]


def test_one_job_class_runs_on_celery(app, jobs, fleet):
    assert fleet.ending(welcome(app, jobs, 7)).startswith("succeeded")
    assert fleet.entries()[-3:] == WELCOMED
    assert "acme" not in fleet.log.read_text()
    assert not (fleet.project.root / "handloom.db").exists()


def test_a_function_runs_on_celery_in_the_queue_that_its_enqueue_names(app, fleet):
    handle = app.jobs.tally.using(queue="scripts").enqueue_sync(3)
    assert fleet.ending(handle).startswith("succeeded")
    assert fleet.entries("tally") == [["tally", 3, "kg", "scripts"]]


def test_the_same_job_class_runs_on_each_store(project, jobs, store_url):
    journal = jobs.Journal()
    with project.App(store_url, overrides={jobs.Journal: journal}) as app:
        welcome(app, jobs, 7)
        app.worker().drain_sync()
    assert journal.entries == WELCOMED


@pytest.mark.parametrize(
    ("steps", "attempts", "ending"),
    [
        (["raise", "retry", "pass"], [1, 2, 3], "succeeded"),
        (["raise"] * 3, [1, 2, 3], "ConnectionError"),
        (["hopeless"], [1], "KeyError"),
        (["abort"], [1], "Abort"),
        (["snooze"], [1, 1], "succeeded"),
        (["refire"], [1, 1], "succeeded"),
        (["exit"] * 3, [1, 2, 3], "SystemExit"),
        (["die once"], [1, 1], "succeeded"),
    ],
)
async def test_the_retry_policy_holds_and_a_killed_job_comes_back(
    app, fleet, steps, attempts, ending
):
    handle = await app.jobs.script.enqueue(steps)
    assert ending in fleet.ending(handle)
    assert [attempt for _, attempt, _ in fleet.entries(handle.id)] == attempts


def test_a_job_that_has_expired_is_not_started(app, fleet):
    late = app.jobs.script.enqueue_sync(["pass"], expires=datetime.now(UTC))
    prompt = app.jobs.script.enqueue_sync(["pass"], delay=0.2, expires="1m")
    assert "succeeded" in fleet.ending(late) and "succeeded" in fleet.ending(prompt)
    assert (len(fleet.entries(late.id)), len(fleet.entries(prompt.id))) == (0, 1)


def test_a_timeout_interrupts_each_attempt(app, fleet):
    handle = app.jobs.hang.enqueue_sync()
    assert "hang timed out" in fleet.ending(handle)
    assert [attempt for _, attempt, _ in fleet.entries(handle.id)] == [1, 2]


def test_celerys_soft_time_limit_goes_through_the_retry_policy(app, fleet):
    handle = app.jobs.hang_untimed.enqueue_sync()
    assert "SoftTimeLimitExceeded" in fleet.ending(handle)
    assert fleet.log.read_text().count(f"[{handle.id}] received") == 2


def test_celerys_hard_time_limit_goes_through_the_retry_policy(app, fleet):
    handle = app.jobs.block.enqueue_sync()
    last = f"{handle.id} failed on attempt 2 of 2, giving up: TimeoutError"
    eventually(lambda: len(fleet.entries(f"told of {handle.id}")) == 2)
    error = repr(TimeoutError("it passed Celery's hard time limit of 0.3s"))
    told = [entry[1:] for entry in fleet.entries(f"told of {handle.id}")]
    assert told == [[1, "retrying", error], [2, "failed", error]]
    assert fleet.log.read_text().count(last) == 1
    assert fleet.log.read_text().count(f"[{handle.id}] received") == 2


def test_a_job_that_always_kills_its_process_fails(app, fleet):
    handle = app.jobs.script.enqueue_sync(["die"] * 3)
    last = f"{handle.id} failed on attempt 3 of 3, giving up: WorkerLost:"
    eventually(lambda: last in fleet.log.read_text())
    fleet.ending(app.jobs.script.enqueue_sync(["pass"]))
    assert [attempt for _, attempt, _ in fleet.entries(handle.id)] == [1, 1, 1, 2, 3]
    told = fleet.entries(f"told of {handle.id}")
    assert [kind for _, _, kind, _ in told] == [*["released"] * 2, *["retrying"] * 2, "failed"]
    assert told[-1][-1].startswith("WorkerLost(")


def test_enqueue_many_is_one_message_and_each_of_its_jobs_runs_once(app, fleet):
    sent = []
    signals.after_task_publish.connect(note := lambda sender, **_: sent.append(sender))
    handles = app.jobs.script.enqueue_many_sync([["pass"]] * 101)
    assert app.jobs.script.enqueue_many_sync([]) == []
    with pytest.raises(CeleryUnsupportedError, match="enqueue_many of"):
        app.jobs.script.enqueue_many_sync([["x" * 1_000_000]] * 11)
    signals.after_task_publish.disconnect(note)
    assert sent == ["handloom.script"]
    ids = [handle.id for handle in handles]

    def ran():
        return sorted(entry[0] for entry in fleet.entries() if entry[0] in ids)

    eventually(lambda: len(ran()) >= len(ids))
    assert ran() == sorted(ids)


def test_a_delay_longer_than_the_broker_would_wait_is_served_in_parts(app, celery, fleet):
    celery.conf.broker_transport_options = {"visibility_timeout": 0.2}
    due = time.time() + 1
    handle = app.jobs.script.enqueue_sync(["pass"], at=datetime.fromtimestamp(due, UTC))
    fleet.ending(handle)
    assert time.time() >= due
    assert len(fleet.entries(handle.id)) == 1


@pytest.mark.parametrize("change", [{"contract": "new", "payload": '{"a": 1}'}, {"novelty": 1}])
def test_a_message_from_other_code_is_sent_on_unrun(app, celery, fleet, change):
    job_id = f"from-other-code-{len(change)}"
    message = {"id": job_id, "name": "script", "queue": "scripts", "contract": "", "attempt": 1}
    message |= {"created_at": 0, "run_at": 0, "payload": '["pass"]', **change}
    celery.send_task("handloom.script", [json.dumps(message)], task_id=job_id)
    eventually(lambda: fleet.log.read_text().count(f"[{job_id}] received") == 2)
    assert f"{job_id} is left for other code" in fleet.log.read_text()
    assert fleet.entries(job_id) == []


def test_a_job_that_only_newer_code_has_waits_for_it_and_shows_no_payload(celery, broker, fleet):
    options = {"task_id": "newer", "queue": "scripts", "argsrepr": "(...)"}
    celery.send_task("handloom.added-later", ["a secret"], **options)
    eventually(lambda: fleet.log.read_text().count("handloom.added-later[newer] received") == 2)
    with redis.Redis.from_url(broker) as server:
        held = [json.loads(each) for each in server.hvals("unacked")]
    *_, queue = again = next(
        x for x in held if x[0]["headers"]["id"] == "newer" and x[0]["headers"]["eta"]
    )
    assert (again[0]["headers"]["task"], queue) == ("handloom.added-later", "scripts")
    assert json.loads(b64decode(again[0]["body"]))[0] == ["a secret"]
    assert "secret" not in fleet.log.read_text() + json.dumps(again[0]["headers"])


def test_a_last_chance_that_ends_leaves_no_copy(celery, broker, fleet):
    message = {"id": "last", "name": "script", "queue": "scripts", "contract": "", "attempt": 3}
    message |= {"created_at": 0, "run_at": 0, "payload": json.dumps(["pass"] * 3), "losses": 2}
    celery.send_task("handloom.script", [json.dumps(message)], task_id="last")
    eventually(lambda: "stays in the queue handloom.crashed.last.3" in fleet.log.read_text())
    with redis.Redis.from_url(broker) as server:
        eventually(lambda: not server.exists("handloom.crashed.last.3"))
    assert len(fleet.entries("last")) == 1


@contextmanager
def producer(project, broker, visibility):
    """Yield an app, and what does to old deliveries what any other worker would."""
    options = {"visibility_timeout": visibility}
    celery = Celery(broker=broker, broker_transport_options=options, set_as_current=False)
    with project.App() as app, celery, celery.connection() as connection:
        connect(app, celery)
        yield app, celery, lambda: connection.default_channel.qos.restore_visible(interval=1)


def test_on_gevent_a_long_job_runs_once_and_hides_its_loop_from_other_tasks(project, broker):
    fleet = Fleet(project, "gevent")
    with producer(project, f"{broker}/2", 2) as (app, celery, restore):
        handle = app.jobs.linger.enqueue_sync(2.5)
        with fleet.run(f"{broker}/2", "--pool=gevent", visibility=2):
            eventually(lambda: fleet.entries(handle.id))
            assert "unharmed" in fleet.ending(celery.send_task("theirs"))
            eventually(lambda: restore() or f"[{handle.id}] succeeded" in fleet.log.read_text())
    assert fleet.entries(handle.id) == [[handle.id, True]]


@pytest.mark.parametrize(("pool", "database"), [("solo", 3), ("threads", 4)])
def test_a_job_that_always_kills_the_whole_worker_is_set_aside(project, broker, pool, database):
    fleet, url = Fleet(project, f"crashing-{pool}"), f"{broker}/{database}"
    with producer(project, url, 0) as (_, celery, restore):
        # It has killed one worker so far, and may kill two more.
        message = {"id": "a", "name": "crash", "queue": "default", "contract": "", "attempt": 1}
        message |= {"created_at": 0, "run_at": 0, "losses": 1}
        celery.send_task("handloom.crash", [json.dumps(message)], task_id="a")
        for _ in range(2):
            with fleet.run(url, f"--pool={pool}") as worker:
                assert worker.wait(60) == -9
            restore()
        with redis.Redis.from_url(url) as server:
            assert (server.llen("celery"), server.hlen("unacked")) == (0, 0)
            assert server.llen("handloom.crashed.a.3") == 1
    assert len(fleet.entries("crash")) == 2


def test_a_pool_of_threads_shares_singletons_and_closes_them(project, broker):
    fleet = Fleet(project, "threads")
    with project.App() as app, Celery(broker=f"{broker}/1", set_as_current=False) as celery:
        connect(app, celery)
        handles = [app.jobs.use_pool.enqueue_sync() for _ in range(3)]
        with fleet.run(f"{broker}/1", "--pool=threads"):
            assert all("succeeded" in fleet.ending(handle) for handle in handles)
    assert fleet.entries("pool used") == [["pool used", True]] * 3
    assert fleet.entries("pool closed") == [["pool closed", True]]


@pytest.mark.parametrize(
    "option",
    [
        {"connection": object()},
        {"after": []},
        {"when": "failure"},
        {"follow": "detached"},
        {"unique": "key"},
        {"debounce": "1s", "unique": "key"},
        {"group": "acme"},
        {"priority": 1},
        {"instance": "one"},
    ],
    ids=lambda option: next(iter(option)),
)
def test_an_option_that_celery_cannot_honour_is_refused_by_name(app, option):
    with pytest.raises(CeleryUnsupportedError, match=f"honour {next(iter(option))}= for onboard"):
        app.jobs.onboard.enqueue_sync(1, **option)


def test_transactions_graphs_and_job_state_are_refused_by_name(app):
    handle = app.jobs.onboard.enqueue_sync(1, delay=timedelta(days=1))
    for feature, use in {
        r"result\(\)": handle.result_sync,
        r"cancel\(\)": handle.cancel_sync,
        r"app\.admin": lambda: app.admin,
        r"app\.worker\(\)": app.worker().drain_sync,
        "add_trigger": lambda: app.jobs.hang.add_trigger_sync("hourly", Cron("0 * * * *")),
    }.items():
        with pytest.raises(CeleryUnsupportedError, match=feature):
            use()
    with pytest.raises(CeleryUnsupportedError, match="batch="), app.batch() as batch:
        app.jobs.onboard.enqueue_sync(1, batch=batch)
    with closing(sqlite3.connect(":memory:")) as connection, app.scope() as scope:
        scope.use_connection(connection)
        with pytest.raises(CeleryUnsupportedError, match="transactions"):
            scope.jobs.onboard.enqueue_sync(1)


@pytest.mark.parametrize(("name", "option"), [("report", "cron="), ("throttled", "rate=")])
def test_a_policy_that_celery_cannot_honour_is_refused_by_name(timed_project, celery, name, option):
    with pytest.raises(CeleryUnsupportedError, match=f"honour {option} on {name}"):
        connect(timed_project.App(), celery, jobs=name)


def test_jobs_that_are_not_named_stay_on_the_store(timed_project, celery):
    with timed_project.App("memory://") as app:
        connect(app, celery, jobs=["onboard"])
        app.jobs.onboard.enqueue_sync(1, delay="1d")
        app.jobs.throttled.enqueue_sync(1)
        assert [job.name for job in app.admin.list_sync()] == ["throttled"]
        with pytest.raises(CeleryUnsupportedError, match=r"configure\(\) for onboard"):
            app.jobs.onboard.configure_sync(data={"language": "fr"})
        with pytest.raises(CeleryUnsupportedError, match=r"add_trigger\(\) for onboard"):
            app.jobs.onboard.add_trigger_sync("hourly", Cron("0 * * * *"), input=1)


def test_a_former_task_becomes_a_job_that_is_named_like_a_keyword(project, jobs, celery):
    journal, celery.conf.task_always_eager = jobs.Journal(), True
    with project.App(overrides={jobs.Journal: journal}) as app:
        take_over(app, celery, {"shop.tasks.load": "import"})
        celery.tasks["shop.tasks.load"].delay("rows.csv").get()
    assert journal.entries[-1] == ["import", "rows.csv"]


def eager_celery():
    return Celery(broker="memory://", set_as_current=False, task_always_eager=True)


def by_connect(app, celery, job):
    connect(app, celery, jobs=job)


def by_take_over(app, celery, job):
    take_over(app, celery, {f"shop.tasks.{job}": job})


@pytest.mark.parametrize("first", [by_connect, by_take_over])
@pytest.mark.parametrize("second", [by_connect, by_take_over])
@pytest.mark.parametrize("celeries", [1, 2])
def test_a_later_call_keeps_the_jobs_of_an_earlier_one(project, jobs, first, second, celeries):
    journal = jobs.Journal()
    eager = [eager_celery() for _ in range(celeries)]
    with project.App("memory://", overrides={jobs.Journal: journal}) as app:
        first(app, eager[0], "tally")
        second(app, eager[-1], "import")
        app.jobs.tally.enqueue_sync(3)
        app.jobs.import_.enqueue_sync("rows.csv")
        assert app.admin.list_sync() == []
    assert ["tally", 3, "kg", "unserved"] in journal.entries
    assert ["import", "rows.csv"] in journal.entries


def test_the_jobs_of_two_calls_share_the_event_loop_of_their_singletons(project):
    loops = []

    class Noting(JobListener):
        def before(self, execution):
            loops.append(asyncio.get_running_loop())

    celery = eager_celery()
    with project.App() as app:
        app.include(Extension(listeners=[Noting()]))
        by_connect(app, celery, "tally")
        by_take_over(app, celery, "import")
        app.jobs.tally.enqueue_sync(3)
        app.jobs.import_.enqueue_sync("rows.csv")
    assert loops[0] is loops[1]


def start_worker(celery):
    """Only signal it, since a real worker would change Celery's globals in this process."""
    signals.worker_init.send(sender=Mock(app=celery))


def test_a_worker_has_the_jobs_that_were_taken_over_before_a_connect(project, celery):
    with project.App() as app:
        by_take_over(app, celery, "tally")
        by_connect(app, celery, "import")
        start_worker(celery)
    assert {"handloom.tally", "handloom.import"} <= celery.tasks.keys()


def test_a_worker_has_the_jobs_that_were_taken_over_from_the_current_app(project, celery):
    with project.App() as app, project.App() as other:
        by_connect(other, eager_celery(), "import")
        by_take_over(app, Proxy(lambda: celery), "tally")  # That is what `current_app` is.
        start_worker(celery)
    assert "handloom.tally" in celery.tasks


def test_a_worker_that_would_discard_the_jobs_it_took_over_does_not_start(
    timed_project, celery, caplog
):
    with timed_project.App() as app:
        by_take_over(app, celery, "throttled")
        with pytest.raises(SystemExit):
            start_worker(celery)
    assert "cannot honour rate= on throttled" in caplog.text


def test_a_former_tasks_message_is_kept_if_the_broker_refuses_its_job(project, broker):
    with redis.Redis.from_url(url := f"{broker}/9") as server:
        server.set("unserved", "Redis adds no message to a key that holds text.")
    with project.App() as app, Celery(broker=url, set_as_current=False) as celery:
        celery.conf.task_publish_retry = False
        by_take_over(app, celery, "tally")
        with pytest.raises(Reject) as rejection:
            celery.tasks["shop.tasks.tally"](3)
    assert rejection.value.requeue


def test_a_harness_takes_the_place_of_celery(app, jobs):
    with Harness(app) as harness:
        app.jobs.onboard.enqueue_sync(1)
        assert harness.enqueued(jobs.Onboard) == [1]
