import asyncio

import pytest

from handloom import JobData
from handloom.stores.engine.queries import composed, single
from tests.support.sizes import FULL_SIZE


@pytest.fixture
def fire(app, jobs):
    """Run one firing that does `change` to its job data. Return the data as it found it."""

    async def fire(change=lambda data: None, *, job="saves", fail=False, **options):
        found = []

        async def step(data):
            found.append(repr(dict(data)))
            change(data)
            if fail:
                raise RuntimeError("failed")

        jobs.seen.append(step)
        await getattr(app.jobs, job).enqueue(**options)
        await app.worker().drain()
        return found[0]

    return fire


async def test_changes_are_saved_in_place_ones_included(app, fire, jobs):
    await app.jobs.saves.configure(data=JobData(items=[1], cursor=jobs.Cursor(1), n=1, gone=0))

    def change(data):
        data["items"].append(2)
        data["cursor"].ids.append(3)
        data["n"] = True
        del data["gone"]

    await fire(change, data=JobData(own="not saved"))
    assert await fire() == repr({"items": [1, 2], "cursor": jobs.Cursor(1, [3]), "n": True})


async def test_changes_to_what_read_returns_are_saved(app, fire):
    await app.jobs.saves.configure(data=JobData(seen={"eu": [1]}))
    await fire(lambda data: data.read("seen", dict[str, list[int]])["eu"].append(2))
    await fire(lambda data: data.read("seen", dict[str, list[int]]).update(us=[]))
    assert await fire() == "{'seen': {'eu': [1, 2], 'us': []}}"


async def test_nothing_is_written_when_nothing_changed(app, fire):
    await app.jobs.saves.configure(data=JobData(tags={"a", "b", "c"}, n=1))
    await fire(lambda data: data.update(n=1))
    saved = composed("SELECT saved FROM handloom_job_data")
    assert [*map(tuple, await app._wiring.storage.store.read(single, saved()))] == [(None,)]


@pytest.mark.parametrize(("job", "expected"), [("saves", "{}"), ("always_saves", "{'n': 1}")])
async def test_a_failed_attempt_saves_only_under_always(fire, job, expected):
    await fire(lambda data: data.update(n=1), job=job, fail=True)
    assert await fire(job=job) == expected


async def test_configure_resets_no_saved_key_and_still_sets_the_others(app, fire):
    await app.jobs.saves.configure(data=JobData(watermark=0, size=10))
    await fire(lambda data: data.update(watermark=500))
    await app.jobs.saves.configure(data=JobData(watermark=0, size=20))
    assert await fire() == "{'watermark': 500, 'size': 20}"


async def test_a_reset_forgets_what_was_saved_even_while_the_job_runs(app, fire, jobs):
    await fire(lambda data: data.update(n=5, other=1))
    await app.jobs.saves.configure(data=JobData(n=0), reset=True)
    assert await fire(lambda data: data.update(n=6)) == "{'n': 0}"

    async def reset_meanwhile(data):
        data["n"] += 1
        await app.jobs.saves.configure(reset=True)

    jobs.seen.append(reset_meanwhile)
    await app.jobs.saves.enqueue()
    await app.worker().drain()
    assert await fire() == "{'n': 0}"


async def test_strings_mode_saves_strings(app, fire):
    app._wiring.storage.data_as_strings = True
    await fire(lambda data: data.update(n=1))
    assert await fire() == "{'n': '1'}"


async def test_an_unstorable_change_fails_the_attempt_and_saves_nothing(app, fire):
    await fire(lambda data: data.update(n=1, bad=object()))
    [job] = await app.admin.list(state="failed")
    assert "data['bad']" in job.error
    assert await fire() == "{}"


async def test_instances_run_side_by_side_and_save_apart(app, fire, jobs):
    together = asyncio.Barrier(2)

    async def step(data):
        data["place"] = await together.wait()

    jobs.seen += [step, step]
    for instance in ("eu", "us"):
        await app.jobs.saves.enqueue(instance=instance)
    await app.worker().drain()
    assert {await fire(instance="eu"), await fire(instance="us")} == {
        "{'place': 0}",
        "{'place': 1}",
    }


async def test_a_renamed_job_keeps_its_saved_state(fire, make_project, store_url):
    await fire(lambda data: data.update(watermark=500))
    source = """
        from dataclasses import dataclass
        from handloom import Data, job

        @job(aliases=["saves"], persist_data=True)
        @dataclass
        class Renamed:
            watermark: Data[int] = 0

            def handle(self) -> int:
                return self.watermark
    """
    async with make_project({"jobs.py": source}).generate().App(store_url) as app:
        await app.jobs.renamed.configure(data={"watermark": 0})
        handle = await app.jobs.renamed.enqueue()
        await app.worker().drain()
        assert await handle.result() == 500


async def test_a_counter_counts_each_firing_once_on_four_workers(app, project, store_url):
    firings = 1000 if FULL_SIZE else 300
    await asyncio.gather(*(app.jobs.counts.enqueue() for _ in range(firings)))
    workers = [
        project.start("handloom", "worker", "--drain", "--store", store_url) for _ in range(4)
    ]
    try:
        for worker in workers:
            _, errors = worker.communicate(timeout=150)
            assert worker.returncode == 0, errors
    finally:
        for worker in workers:
            worker.kill()
    assert (await app.admin.counts())["succeeded"] == firings
    handle = await app.jobs.counts.enqueue()
    await app.worker().drain()
    assert await handle.result() == firings + 1
