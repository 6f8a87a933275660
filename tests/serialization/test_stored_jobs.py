"""Rows already in a store: `handloom compat --store`, and a worker that meets a bad one."""

import json

import jsonschema

from handloom import Every
from tests.serialization.support import IMPORTS, job_source

SOURCE = f"""{IMPORTS}
@attrs.frozen
class Order:
    count: int | str
    note: str = ""

{job_source("ship", "Order", "max_attempts=1")}
{job_source("bill", "int")}

@job(name="report")
@attrs.define
class Report:
    days: Data[str] = "30"

    def handle(self) -> None: ...
"""


def test_compat_lists_the_unfinished_jobs_and_triggers_that_would_fail(make_project, store_url):
    project = make_project({"jobs.py": SOURCE}).generate()
    Order = project.module("jobs").Order
    with project.App(store_url) as app:
        app.jobs.ship.enqueue_many_sync([Order(count) for count in range(250)])
        app.jobs.ship.enqueue_sync(Order(1, "SQLite keeps a long payload apart. " * 100))
        app.jobs.ship.enqueue_sync(Order("finished")).cancel_sync()
        narrowed = app.jobs.ship.enqueue_sync(Order("two"), delay="1h")
        removed = app.jobs.bill.enqueue_sync(1)
        mistyped = app.jobs.report.enqueue_sync(data={"days": "many"})
        app.jobs.ship.configure_sync(input=Order("configured"))
        app.jobs.ship.add_trigger_sync("fine", Every("1h"), input=Order(1))
        app.jobs.ship.add_trigger_sync("nightly", Every("24h"))
    assert project.run("handloom", "compat", "--store", store_url).returncode == 0

    project.edit("jobs.py", "int | str", "int")
    project.edit("jobs.py", 'Data[str] = "30"', "Data[int] = 30")
    project.edit("jobs.py", 'name="bill"', 'name="charge"')
    result = project.generate().run("handloom", "compat", "--store", store_url)

    *listed, summary = result.stdout.splitlines()
    errors = dict(line.split(": ", 1) for line in listed)
    assert result.returncode == 1
    assert summary == "4 of 256 unfinished jobs and triggers would fail."
    assert errors[f"job {narrowed.id} (ship)"] == 'payload.count should be int, found "two"'
    assert "no job has this name" in errors[f"job {removed.id} (bill)"]
    assert "days" in errors[f"job {mistyped.id} (report)"]
    assert "configured" in errors["trigger nightly (ship)"]


def test_compat_does_not_pass_a_store_that_is_not_there(make_project, tmp_path):
    project = make_project({"jobs.py": SOURCE}).generate()

    result = project.run("handloom", "compat", "--store", f"sqlite:///{tmp_path}/typo.db")

    assert result.returncode == 1
    assert not (tmp_path / "typo.db").exists()


async def test_a_bad_row_fails_alone_and_a_nul_arrives_intact(make_project, store_url, monkeypatch):
    project = make_project({"jobs.py": SOURCE}).generate()
    Order = project.module("jobs").Order
    async with project.App(store_url) as app:
        with monkeypatch.context() as patch:
            patch.setattr(app.jobs.ship.serializer, "dumps", lambda *_: b'{"count": 1, "note": 2}')
            bad = await app.jobs.ship.enqueue(Order(1))
        good = await app.jobs.ship.enqueue(Order(1, "a\0b"))
        await app.worker().drain()
        bad, good = await app.admin.get(bad.id), await app.admin.get(good.id)

    assert (bad.state, good.state) == ("failed", "succeeded")
    assert "payload.note should be str, found 2" in bad.errors[0]
    assert json.loads(good.payload)["note"] == "a\0b"


def test_the_exported_schema_tells_good_payloads_from_bad(make_project):
    project = make_project({"jobs.py": SOURCE})

    schema = json.loads(project.run("handloom", "schema", "ship").stdout)

    jsonschema.Draft202012Validator.check_schema(schema)
    accepts = jsonschema.Draft202012Validator(schema).is_valid
    assert accepts({"count": "two"})
    assert not any(map(accepts, [{}, {"count": None}, {"count": 1, "other": 1}]))
    assert "ship" in project.run("handloom", "schema", "shipp").stderr.partition("shipp")[2]
