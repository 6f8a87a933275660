from functools import partial

import psycopg
import pytest

from tests.steps.conftest import Stage
from tests.support.databases import connect, open_connection, query


@pytest.fixture
async def writing(stored, store_url):
    await stored.app.admin.now()
    query(store_url, "CREATE TABLE written (number integer)")
    stored.script.connect = partial(open_connection, store_url)
    return stored


def fail_once():
    failures = [OSError("before the commit")]

    def fail():
        if failures:
            raise failures.pop()

    return fail


async def test_a_result_commits_and_rolls_back_with_the_steps_own_writes(writing, store_url):
    writing.script.before_return = fail_once()
    await writing.start(lambda steps, _: steps.insert(7), "on_thread")
    assert (await writing.result(), writing.ran) == (7, [7, 7])
    assert query(store_url, "SELECT * FROM written") == [(7,)]


async def test_a_store_in_memory_follows_a_steps_rollback(stage, tmp_path):
    url = f"sqlite:///{tmp_path}/own.db"
    query(url, "CREATE TABLE written (number integer)")
    stage.script.connect, stage.script.before_return = partial(open_connection, url), fail_once()
    await stage.start(lambda steps, _: steps.insert(7), "on_thread")
    assert (stage.ran, query(url, "SELECT * FROM written")) == ([7, 7], [(7,)])


async def test_a_step_whose_commit_went_through_does_not_run_again(writing, store_url):
    class LosesTheReply:
        def __call__(self):
            self.connection = open_connection(store_url)
            return self.connection

        def commit(self):
            self.connection.commit()
            raise OSError("no reply to the commit")

    writing.script.connect = lossy = LosesTheReply()
    writing.script.before_return = lossy.commit
    await writing.start(lambda steps, _: steps.insert(7), "on_thread")
    assert (await writing.result(), writing.ran) == (7, [7])


async def test_a_step_on_another_database_is_recorded_after_it(stored, tmp_path):
    url = f"sqlite:///{tmp_path}/other.db"
    query(url, "CREATE TABLE written (number integer)")
    stored.script.connect = partial(open_connection, url)
    await stored.start(lambda steps, _: steps.insert(7), "on_thread")
    assert (await stored.result(), query(url, "SELECT * FROM written")) == (7, [(7,)])


async def test_a_worker_that_lost_its_claim_records_and_writes_nothing(writing, store_url):
    def body(steps, _):
        query(store_url, "UPDATE handloom_jobs SET token = NULL, state = 'failed', finished_at = 1")
        try:
            steps.insert(7)
        finally:
            steps.triple(1)

    [run] = await writing.start(body, "on_thread")
    assert (run.outcome.kind, writing.ran) == ("released", [7])
    for table in ("written", "handloom_steps"):
        assert query(store_url, f"SELECT * FROM {table}") == []


async def test_a_message_in_a_transaction_arrives_on_commit_or_never(stored, store_url):
    async def body(_, approvals, __):
        return (await approvals.receive()).by

    await stored.start(body)
    with connect(store_url) as connection:
        await stored.approve("rolled back", connection=connection)
        connection.rollback()
        await stored.approve("committed", connection=connection)
        assert await stored.state() == "waiting"
        connection.commit()
    await stored.advance(0)
    assert await stored.result() == "committed"


async def test_an_open_transaction_with_a_message_holds_up_no_step(sample, postgres_url):
    stage = Stage(sample, postgres_url)

    async def body(steps, approvals, _):
        with psycopg.connect(postgres_url) as connection:
            await stage.approve("ada", connection=connection)
            await steps.double(1)
        return (await approvals.receive()).by

    async with stage.harness:
        await stage.start(body)
        assert await stage.result() == "ada"


async def test_records_and_messages_go_with_their_job(sample, store_url):
    async def body(steps, approvals, _):
        await steps.double(1)
        await approvals.receive()

    stage = Stage(sample, store_url, keep_others="1h")
    tables = [f"SELECT 1 FROM handloom_{name}" for name in ("steps", "messages", "waits")]
    async with stage.harness:
        await stage.start(body)
        await stage.scheduler.send(stage.handle.id, stage.jobs.Comment("unread"))
        await stage.handle.cancel()
        assert all(query(store_url, sql) for sql in tables)
        await stage.advance("2h")
        await stage.advance(0)
        assert not any(query(store_url, sql) for sql in tables)
