"""Steps and inboxes at build time: contracts.json, `compat`, `explain`, `schema` and the client."""

import json
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from handloom import PayloadError
from handloom.cli import main
from handloom_codegen.contracts import document
from handloom_codegen.contracts.compat import breaks_between
from handloom_codegen.contracts.model import Contracts
from handloom_codegen.generate import load_plan
from tests.support.projects import Project

SOURCE = """
from dataclasses import dataclass
from typing import Annotated
from handloom import Inbox, Injected, RenamedFrom, job, service, step
from .generated import Steps

@dataclass
class Draft:
    words: int | str

@dataclass
class Approval:
    by: int | str

@service
@dataclass
class Desk:
    approvals: Inbox[Approval]

@step(aliases=["write"])
def draft(topic: str) -> Draft:
    return Draft(topic)

@step
def tidy() -> None: ...

@job
def publish(topic: str, steps: Injected[Steps], desk: Injected[Desk]) -> str:
    text = steps.draft(topic)
    return f"{text.words} {desk.approvals.receive_sync().by}"

@job
def plain(number: int) -> None: ...
"""
RENAMED_INBOX = {
    "class Approval": "class Consent",
    "Inbox[Approval]": 'Inbox[Annotated[Consent, RenamedFrom("Approval")]]',
}


def edited(edits):
    source = SOURCE
    for old, new in edits.items():
        assert old in source
        source = source.replace(old, new)
    return {"jobs.py": source}


def handloom(project, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        return CliRunner().invoke(main, arguments)


@pytest.fixture(scope="module")
def project(make_project):
    return make_project(edited({})).generate()


@pytest.fixture(scope="module")
def contracts_after(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("contracts"), {})

    def contracts(edits):
        """As they are read back from the file."""
        project.write(edited(edits))
        return document.loads(document.dumps(Contracts.of(load_plan(project.root)), {}), "here")

    return contracts


@pytest.mark.parametrize(
    ("edits", "broken"),
    [
        ({"def tidy": "def clean"}, ["tidy"]),
        ({"@step\ndef tidy": '@step(aliases=["tidy"])\ndef clean'}, []),
        ({'(aliases=["write"])': ""}, ["draft:aliases.write"]),
        ({"draft(topic: str": "draft(topic: int"}, ["draft:request.topic"]),
        ({"draft(topic: str": "draft(topic: str, tone: str = ''"}, []),
        ({"draft(topic: str": "draft(topic: str, tone: str"}, ["draft:request.tone"]),
        ({"words: int | str": "words: int"}, ["draft:result.words"]),
        ({"tidy()": "tidy(deep: bool = False)"}, ["tidy:request"]),
        ({"tidy() -> None": "tidy() -> int"}, ["tidy:result"]),
        ({"tidy() -> None": "tidy() -> int | None"}, []),
        ({"by: int | str": "by: str"}, ["publish:inboxes.Approval.by"]),
        ({"Approval": "Consent"}, ["publish:inboxes.Approval"]),
        (RENAMED_INBOX, []),
        ({"Inbox[Approval]": "Inbox[Approval | Draft]"}, []),
        ({", desk: Injected[Desk]": ""}, ["publish:inboxes.Approval"]),
        ({", steps: Injected[Steps], desk: Injected[Desk]": ""}, ["publish:steps"]),
        ({"number: int": "number: int, steps: Injected[Steps]"}, []),
    ],
)
def test_compat_names_what_a_run_would_not_survive(contracts_after, edits, broken):
    breaks = breaks_between(contracts_after({}), contracts_after(edits))
    assert [each.name for each in breaks] == broken


def test_a_step_counts_in_the_fingerprints_of_the_jobs_that_use_steps_and_no_others(tmp_path):
    project = Project(tmp_path, {})

    def stored_contracts(edits):
        project.write(edited(edits))
        project.generate().forget()
        with project.App(f"sqlite:///{tmp_path}/jobs.db") as app:
            ids = [app.jobs.publish.enqueue_sync("a").id, app.jobs.plain.enqueue_sync(1).id]
        with closing(sqlite3.connect(tmp_path / "jobs.db")) as store:
            return [*map(dict(store.execute("SELECT id, contract FROM handloom_jobs")).get, ids)]

    publish, plain = stored_contracts({})
    for edits in ({"words: int | str": "words: int"}, {'"write"': '"pen"'}, {"by: int |": "by:"}):
        after = stored_contracts(edits)
        assert after[0] != publish and after[1] == plain


def test_compat_reads_the_runs_in_a_store_and_the_remedies_let_them_finish(make_project, store_url):
    project = make_project(edited({})).generate()
    with project.App(store_url) as app:
        waiting = app.jobs.publish.enqueue_sync("looms")
        app.worker().drain_sync()
        unstarted = app.jobs.publish.enqueue_sync("wool")
        app.jobs.publish.send_sync(unstarted.id, project.module("jobs").Approval("ada"))

    def findings(edits):
        project.write(edited(edits))
        project.generate().forget()
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(project.root)
            result = handloom(project, "compat", "--store", store_url)
        *listed, summary = result.stdout.splitlines()
        assert summary.startswith(f"{len(listed)} of 2") and result.exit_code == bool(listed)
        return dict(line.removeprefix("job ").split(" (publish): ") for line in listed)

    assert findings({"words: int | str": "words: int", "by: int | str": "by: int"}) == {
        waiting.id: 'in its record of draft, result.words should be int, found "looms"',
        unstarted.id: 'inboxes.Approval.by should be int, found "ada"',
    }
    found = findings({"draft(": "compose(", "Approval": "Consent"})
    assert "the step draft" in found[waiting.id] and "no such inbox" in found[unstarted.id]

    assert findings({"draft(": "compose(", '"write"': '"draft"', **RENAMED_INBOX}) == {}
    with project.App(store_url) as app:
        app.jobs.publish.send_sync(waiting.id, project.module("jobs").Consent("bo"))
        app.worker().drain_sync()
        results = [
            app.jobs.publish.handle(x.id).result_sync(timeout=0) for x in (waiting, unstarted)
        ]
    assert results == ["looms bo", "wool ada"]


def test_explain_and_schema_know_steps_and_inboxes(project):
    of_step = handloom(project, "explain", "write").stdout
    assert "draft: sync step at" in of_step and "words: int | str" in of_step
    of_job = handloom(project, "explain", "publish").stdout
    assert "tidy: sync step at" in of_job and "inboxes.Approval: " in of_job

    def required(*arguments):
        return json.loads(handloom(project, "schema", *arguments).stdout)["required"]

    assert required("draft") == ["topic"]
    assert required("draft", "--result") == ["words"]
    assert required("publish", "--inbox", "Approval") == ["by"]
    assert "inbox Approval" in handloom(project, "schema", "publish", "--inbox", "Aproval").stderr


def test_a_client_stores_a_job_as_its_service_would_and_sends_it_messages(project, tmp_path):
    contracts, url = f"{project.package}/generated/contracts.json", f"sqlite:///{tmp_path}/jobs.db"
    written = handloom(project, "client", contracts, "--output", f"{project.package}/remote")
    assert written.exit_code == 0, written.output
    types = project.module("remote.types")
    assert not hasattr(types, "Draft")
    with project.module("remote").App(url) as client, project.App(url) as app:
        handle = client.jobs.publish.enqueue_sync("looms")
        app.jobs.publish.enqueue_sync("wool")
        with closing(sqlite3.connect(tmp_path / "jobs.db")) as store:
            [(name, _)] = store.execute("SELECT DISTINCT name, contract FROM handloom_jobs")
        assert name == "publish@2"
        with pytest.raises(PayloadError):
            client.jobs.publish.send_sync(handle.id, "ada")
        client.jobs.publish.send_sync(handle.id, types.Approval("ada"))
        app.worker().drain_sync()
        assert handle.result_sync(timeout=0) == "looms ada"
