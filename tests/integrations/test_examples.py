"""Each example takes a request over HTTP, and a separate worker runs its job."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from handloom_codegen.generate import generate
from tests.support.ports import free_port
from tests.support.processes import running
from tests.support.projects import BIN

EXAMPLES = Path(__file__).parents[2] / "examples"

RECIPES = {
    "fastapi_app": {
        "prepare": None,
        "serve": "uvicorn notes.api:api --port {port}",
        "work": "handloom worker --drain",
        "test": "python -m pytest -q -p no:django",
        "path": "/notes",
        "rows": "SELECT text, indexed_for FROM notes ORDER BY id",
    },
    "django_app": {
        "prepare": "python manage.py migrate",
        "serve": "gunicorn mysite.wsgi --bind 127.0.0.1:{port} --no-control-socket",
        "work": "python manage.py handloom worker --drain --processes 1",
        "test": "python manage.py test",
        "path": "/tickets",
        "rows": "SELECT text, routed_for FROM tickets_ticket ORDER BY id",
    },
}


def spans(output):
    """Read what the console exporter printed, by job id."""
    # A span may start on a line that a job's `print`, on another thread, has yet to end.
    found = map(json.loads, re.findall(r"\{$.*?^\}", output, re.DOTALL | re.MULTILINE))
    return {span["attributes"].get("messaging.message.id"): span for span in found}


@pytest.mark.parametrize("name", RECIPES)
def test_a_row_and_its_job_commit_together_and_run_under_the_tenant_in_a_linked_trace(
    name, tmp_path, postgres_url
):
    recipe, root, port = RECIPES[name], tmp_path / name, free_port()
    shutil.copytree(EXAMPLES / name, root)
    generate(root)
    libpq = {f"PG{key.upper()}": value for key, value in conninfo_to_dict(postgres_url).items()}
    settings = {"DATABASE_URL": postgres_url, "PGDATABASE": libpq["PGDBNAME"], "PRINT_SPANS": "1"}
    where = {"cwd": root, "env": {**os.environ, **libpq, **settings}}

    def command(step):
        program, *arguments = recipe[step].format(port=port).split()
        return [BIN / program, *arguments]

    def run(step):
        ran = subprocess.run(command(step), capture_output=True, text=True, **where)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    if recipe["prepare"]:
        run("prepare")
    with running(command("serve"), tmp_path / "server.log", port=port, **where):
        replies = [
            httpx.post(
                f"http://127.0.0.1:{port}{recipe['path']}",
                json={"text": text},
                headers={"X-Tenant": tenant},
                timeout=60,
                trust_env=False,
            )
            for tenant, text in [("acme", "one"), ("acme", " "), ("globex", "two")]
        ]
    served = (tmp_path / "server.log").read_text()
    assert [reply.status_code for reply in replies] == [201, 400, 201], served
    producers, consumers = spans(served), spans(run("work"))

    job_ids = [replies[0].json()["job"], replies[2].json()["job"]]
    with psycopg.connect(postgres_url) as database:
        assert database.execute(recipe["rows"]).fetchall() == [("one", "acme"), ("two", "globex")]
        stored = database.execute("SELECT state FROM handloom_jobs").fetchall()
        assert stored == [("succeeded",)] * 2
    for job_id in job_ids:
        [link] = consumers[job_id]["links"]
        assert link["context"] == producers[job_id]["context"]
    run("test")
