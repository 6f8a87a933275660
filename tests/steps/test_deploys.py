"""Runs in flight while the code changes."""

import sqlite3
from contextlib import closing

import pytest

from handloom import Every, ManualClock, StaleCodeError
from tests.support.databases import query

SOURCE = """
from dataclasses import dataclass

from handloom import Inbox, Injected, job, step

from .generated import Steps

ran = []

@dataclass
class Vote:
    score: int

@step
async def draft(topic: str) -> str:
    ran.append("draft")
    return topic

@step
async def check() -> None:
    ran.append("check")

@job
async def post(steps: Injected[Steps], votes: Injected[Inbox[Vote]]) -> str:
    text = await steps.draft("news")
    await steps.sleep("1h")
    return f"{text} {(await votes.receive()).score}"
"""
WITHOUT_STEPS = SOURCE.partition("@job")[0] + "@job\nasync def post() -> str:\n    return ''"


class Deploys:
    def __init__(self, project, url):
        self.project, self.url, self.clock = project, url, ManualClock()

    def deploy(self, *edits, source=SOURCE):
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        self.project.write({"jobs.py": source})
        self.project.generate().forget()
        self.jobs = self.project.module("jobs")
        return self.project.App(self.url, clock=self.clock)

    def begin(self):
        """Leave a run with one step done, a sleep that is over and a message unread."""
        with self.deploy() as app:
            job_id = app.jobs.post.enqueue_sync().id
            app.jobs.post.send_sync(job_id, self.jobs.Vote(5))
            app.worker().drain_sync()
        self.clock.advance("1h")
        return job_id


@pytest.fixture(scope="module")
def project(make_project):
    return make_project({})


@pytest.fixture
def deploys(project, tmp_path):
    return Deploys(project, f"sqlite:///{tmp_path}/jobs.db")


def test_a_run_survives_a_rename_with_an_alias_a_new_default_and_a_new_step(deploys):
    job_id = deploys.begin()
    with deploys.deploy(
        (
            "@step\nasync def draft(topic: str",
            '@step(aliases=["draft"])\nasync def write(topic: str',
        ),
        ("topic: str)", "topic: str, words: int = 100)"),
        ("text = await steps.draft", "await steps.check(); text = await steps.write"),
    ) as app:
        app.worker().drain_sync()
        assert (app.jobs.post.handle(job_id).result_sync(0), deploys.jobs.ran) == (
            "news 5",
            ["check"],
        )


def test_code_that_would_misread_a_run_leaves_it_for_code_that_would_not(deploys):
    job_id = deploys.begin()
    for change, reason in [
        ({"source": WITHOUT_STEPS}, "this code has none"),
        ({"source": SOURCE.replace("draft", "write")}, "has run the step draft"),
        ({"source": SOURCE.replace("str) -> str", "str) -> int")}, "draft, result should be int"),
        ({"source": SOURCE.replace("Vote", "Ballot")}, "no such inbox"),
        ({"source": SOURCE.replace("score: int", "score: str")}, "message.score should be str"),
    ]:
        with deploys.deploy(**change) as app:
            app.worker().drain_sync()
            record = app.admin.get_sync(job_id)
            assert (record.waiting_for_code, record.attempt, deploys.jobs.ran) == (True, 0, [])
            assert reason in record.error
    with deploys.deploy() as app:
        app.worker().drain_sync()
        assert (app.jobs.post.handle(job_id).result_sync(0), deploys.jobs.ran) == ("news 5", [])


def test_every_row_with_steps_gets_a_name_that_the_first_release_never_claims(deploys):
    names = "SELECT name, count(*) FROM handloom_jobs GROUP BY name ORDER BY name"
    with deploys.deploy(source=WITHOUT_STEPS) as app:
        app.jobs.post.enqueue_sync()
    with deploys.deploy() as app:
        app.jobs.post.enqueue_sync()
        app.jobs.post.add_trigger_sync("often", Every("1m"))
        assert query(deploys.url, names) == [("post", 1), ("post@2", 1)]
        for _ in range(2):
            deploys.clock.advance("1m")
            app.worker().drain_sync()
        assert query(deploys.url, names) == [("post@2", 4)]
        assert app.admin.counts_sync(name="post")["skipped"] == 1  # The second tick overlaps.


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("str) -> str", "str) -> bytes"),
        ("Inbox[Vote]", "Inbox[int]"),
        ("@step\nasync def check", "@job\nasync def check"),
    ],
)
def test_a_worker_does_not_start_on_stale_steps_or_inboxes(deploys, old, new):
    deploys.deploy()
    deploys.project.edit("jobs.py", old, new)
    deploys.project.forget()
    with deploys.project.App("memory://") as app, pytest.raises(StaleCodeError):
        app.worker().drain_sync()


def test_records_and_messages_that_the_first_release_left_behind_are_removed(deploys):
    gone, kept = deploys.begin(), deploys.begin()
    with closing(sqlite3.connect(deploys.url.removeprefix("sqlite:///"))) as db, db:
        db.execute("DELETE FROM handloom_jobs WHERE id = ?", [gone])
    with deploys.deploy() as app:
        app.worker().drain_sync()
    owners = "SELECT job_id FROM handloom_steps UNION SELECT job_id FROM handloom_messages"
    assert query(deploys.url, owners) == [(kept,)]
