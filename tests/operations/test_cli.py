import json
import os
import pty
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from handloom import Cron, Every
from tests.support.projects import BIN

ESCAPES = "bad \x1b]0;owned\x07 \x1b[2J \x9b31m \u202e [bold]x[/bold] :smile:\rover"


@pytest.fixture
def failed(app, sample, drain):
    """The ids of three letters that could not be sent, to groups a, a and b."""
    ids = [app.jobs.send_letter.enqueue_sync(sample.Letter(g), group=g).id for g in "aab"]
    drain()
    return ids


def states(app):
    return [job.state for job in app.admin.list_sync(oldest_first=True)]


def test_help_names_every_verb_and_imports_none_of_them():
    program = "import sys; from handloom.cli import main; main(['--help'], standalone_mode=False)"
    printed = subprocess.check_output([sys.executable, "-c", f"{program}; print(*sys.modules)"])
    text, modules = printed.decode().rstrip().rsplit("\n", 1)
    verbs = "init generate compat explain worker enqueue jobs triggers queues migrate health"
    assert set(verbs.split()) <= set(text.split())
    heavy = ("handloom_codegen", "handloom.stores", "handloom.app", "rich", "msgspec", "asyncio")
    assert [name for name in modules.split() if name.startswith(heavy)] == []


def test_every_verb_in_the_help_can_be_loaded(cli):
    verbs = re.findall(r"^  ([a-z]+)  ", cli("--help").stdout, re.MULTILINE)
    assert len(verbs) == 17
    for verb in verbs:
        assert f"handloom {verb} " in cli(verb, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "sentence"),
    [
        ("jbos", 2, "did you mean 'jobs'"),
        ("jobs show 123", 1, "there is no job '123'"),
        ("jobs list --state faild", 2, "'faild' is not one of"),
        ("jobs list --since yesterday", 2, "is not a time such as 2h"),
        ("jobs list --since 2027-01-01", 2, "needs an offset"),
        ("jobs list --store mysql://db", 1, "URL should be"),
        ("jobs list --app nowhere:app", 1, "cannot import the app nowhere:app"),
        ("jobs list --app json", 2, "package.module:name"),
        ("jobs list --app json:lods", 1, "did you mean 'loads'"),
        ("jobs list --app json:loads", 1, "is a function, not a Handloom App"),
        ("jobs retry", 2, "Give either ids, or filters"),
        ("jobs retry --state running", 2, "only one that is failed, cancelled or skipped can"),
        ("queues resume nowhere", 1, "there is no queue named 'nowhere'"),
        ("jobs list --name tidi", 0, "No stored job has the name 'tidi'."),
        ("enqueue ship orders.jsonl", 2, "pass --file 'orders.jsonl'"),
        ("triggers pause tidy", 1, "no job named 'tidy' has a trigger"),
        ("triggers run tidy nightly", 1, "no trigger named 'nightly'"),
    ],
)
def test_a_mistake_gets_a_sentence(cli, arguments, status, sentence):
    assert sentence in cli(*arguments.split(), status=status).stderr


def test_an_app_that_fails_to_import_gets_a_sentence_with_the_place(cli, tmp_path, monkeypatch):
    (tmp_path / "needs_settings.py").write_text("import os\nos.environ['UNSET']")
    (tmp_path / "half_written.py").write_text("\n\ndef (")
    monkeypatch.syspath_prepend(tmp_path)
    said = cli("jobs", "list", "--app", "needs_settings:app", status=1).stderr
    assert said.endswith(f"KeyError: 'UNSET' ({tmp_path}/needs_settings.py, line 2)\n")
    said = cli("jobs", "list", "--app", "half_written:app", status=1).stderr
    assert said.endswith("(half_written.py, line 3)\n")


def test_a_misspelt_filter_does_not_pass_for_all_is_well(cli, failed):
    assert "did you mean 'mail'" in cli("jobs", "list", "--queue", "mial").stderr
    assert "did you mean 'send-letter'" in cli("jobs", "retry", "--name", "SendLetter").stderr
    assert cli("jobs", "list", "--queue", "mail", "--state", "running").stderr == ""


def test_a_search_that_stops_early_says_so(cli, failed, monkeypatch):
    monkeypatch.setattr("handloom.cli.jobs.read._REACH", 1)
    search = ("jobs", "list", "--text", "send a")
    stopped = cli(*search)
    assert (stopped.stdout, "--limit 0 reads every job" in stopped.stderr) == ("", True)
    for whole in (cli(*search, "--limit", 0), cli(*search, "--json")):
        assert (failed[0] in whole.stdout, whole.stderr) == (True, "")


def test_outside_a_project_a_store_or_an_app_is_enough(cli, project, failed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert failed[0] in cli("jobs", "list").stdout
    assert "pass --app" in cli("enqueue", "tidy", status=2).stderr
    cli("enqueue", "tidy", "--app", f"{project.package}.generated:App")
    with monkeypatch.context() as environment:
        environment.setenv("HANDLOOM_APP", f"{project.package}.generated:App")
        cli("enqueue", "tidy")

    url = os.environ["HANDLOOM_STORE"]
    monkeypatch.delenv("HANDLOOM_STORE")
    assert "pass --store URL or --app" in cli("jobs", "list", status=2).stderr
    assert "tidy" in cli("jobs", "list", "--store", url).stdout


def test_the_store_is_the_apps_own_unless_the_option_names_another(make_project, tmp_path):
    main = f"from .generated import App\napp = App('sqlite:///{tmp_path}/own.db')"
    job = "from handloom import job\n@job\nclass Tidy:\n    def handle(self) -> None: ..."
    project = make_project({"jobs.py": job, "main.py": main}, app="main:app").generate()
    ignored = {"HANDLOOM_STORE": f"sqlite:///{tmp_path}/ignored.db"}
    other = f"sqlite:///{tmp_path}/other.db"

    job_id = project.run("handloom", "enqueue", "tidy", "--store", other).stdout.strip()
    assert job_id in project.run("handloom", "jobs", "list", "--store", other).stdout
    listed = project.run("handloom", "jobs", "list", env=ignored).stdout
    assert listed == f"No jobs in sqlite:///{tmp_path}/own.db.\n"


def test_list_filters_and_prints_one_whole_line_a_job(cli, app, failed):
    tidy = app.jobs.tidy.enqueue_sync(delay="2h").id

    def listed(*options):
        return re.findall("^[0-9a-f]{32}", cli("jobs", "list", *options).stdout, re.MULTILINE)

    assert listed() == [tidy, *failed[::-1]]
    assert listed("--state", "scheduled", "--state", "running") == [tidy]
    assert listed("--name", "tidy") == listed("--queue", "default") == [tidy]
    assert listed("--group", "b", "--since", "1h") == [failed[2]]
    assert listed("--until", "2001-01-01T00:00Z") == []
    assert listed("--text", "SEND B", "--error-type", "ConnectionError") == [failed[2]]
    result = cli("jobs", "list", "--limit", 1, "--oldest-first")
    assert re.fullmatch(
        rf"{failed[0]} +send-letter +failed +2/2 +mail .* ConnectionError: cannot send a",
        result.stdout.splitlines()[1],
    )
    assert "There are more" in result.stderr


def test_json_holds_the_payload_as_json(cli, failed):
    [job] = json.loads(cli("jobs", "list", "--group", "b", "--json").stdout)
    assert job == json.loads(cli("jobs", "show", failed[2], "--json").stdout)
    assert (job["id"], job["state"], job["payload"]) == (failed[2], "failed", {"text": "b"})
    assert job["errors"] == ["ConnectionError: cannot send b"] * 2
    assert json.loads(cli("jobs", "counts", "--json").stdout)["failed"] == 3
    assert json.loads(cli("jobs", "list", "--name", "none", "--json").stdout) == []


def test_show_gives_the_payload_and_every_traceback(cli, failed):
    shown = cli("jobs", "show", failed[0]).stdout
    assert '"text": "a"' in shown
    assert re.findall(r"Attempt (\d): (\w+)", shown) == [("1", "retried"), ("2", "failed")]
    assert shown.count('raise ConnectionError(f"cannot send') == 2


def test_failures_and_counts_sum_up(cli, failed):
    assert re.search(r"^3 +send-letter .*cannot send a$", cli("jobs", "failures").stdout, re.M)
    assert re.search(r"^failed +3$", cli("jobs", "counts").stdout, re.M)


def test_a_bulk_action_asks_first(cli, app, failed):
    for answer in ("n\n", "\n", ""):
        asked = cli("jobs", "retry", "--group", "a", input=answer, status=1)
        assert "Retry 2 jobs (failed) in sqlite:" in asked.stderr
    assert states(app) == ["failed"] * 3
    assert "2 jobs retried." in cli("jobs", "retry", "--group", "a", input="y\n").stdout
    assert states(app) == ["pending", "pending", "failed"]
    cli("jobs", "cancel", "--all", "--yes")
    assert states(app) == ["cancelled", "cancelled", "failed"]
    assert cli("jobs", "retry", "--group", "a").stdout == "0 jobs retried.\n"
    cli("jobs", "delete", "--state", "cancelled", "-y")
    assert states(app) == ["failed"]


def test_a_bulk_action_reaches_past_one_transaction(cli, app, sample):
    app.jobs.ship.enqueue_many_sync([sample.Order(n) for n in range(1100)], delay="1h")
    assert cli("jobs", "run", "--name", "ship", "-y").stdout == "1,100 jobs made due.\n"
    assert app.admin.counts_sync()["pending"] == 1100
    assert re.search(r"^default +active +1,100 ", cli("queues", "list").stdout, re.M)


def test_a_job_retried_by_id_runs_again(cli, app, sample, failed, drain):
    cli("jobs", "retry", failed[0], "f" * 32, status=1)
    assert states(app) == ["failed"] * 3

    sample.outages.clear()
    assert json.loads(cli("jobs", "retry", failed[0], "--json").stdout) == {"changed": failed[:1]}
    drain()
    result = cli("jobs", "retry", *failed[:2], status=1)
    assert f"job {failed[0]} is succeeded, so it cannot be retried" in result.stderr
    assert states(app) == ["succeeded", "pending", "failed"]


def test_a_paused_queue_holds_its_jobs(cli, app, drain):
    app.jobs.tidy.enqueue_sync()
    assert "did you mean 'default'" in cli("queues", "pause", "defualt").stderr
    cli("queues", "resume", "defualt")
    assert "cannot be empty" in cli("queues", "pause", "", status=1).stderr
    assert json.loads(cli("queues", "pause", "default", "--json").stdout)["paused"] is True
    drain()
    [queue] = json.loads(cli("queues", "list", "--json").stdout)
    assert (queue["name"], queue["paused"], queue["depth"]) == ("default", True, 1)
    cli("queues", "resume", "default")
    drain()
    assert states(app) == ["succeeded"]


def test_triggers_are_listed_paused_resumed_and_run(cli, app):
    app.jobs.tidy.add_trigger_sync("new-year", Cron("0 0 1 1 *"))
    listed = cli("triggers", "list", "--next", 2).stdout
    assert re.search(r"tidy +new-year +0 0 1 1 \* \(UTC\) +active", listed)
    assert len(set(re.findall(r"\d{4}-01-01 00:00:00 UTC", listed))) == 2

    def trigger():
        return json.loads(cli("triggers", "list", "tidy", "--json").stdout)[0]

    assert "did you mean 'tidy'" in cli("triggers", "list", "tidi").stdout
    assert json.loads(cli("triggers", "pause", "tidy", "--json").stdout)["name"] == "new-year"
    assert (trigger()["state"], trigger()["upcoming"]) == ("paused", [])
    cli("triggers", "resume", "tidy", "new-year")
    assert (trigger()["state"], len(trigger()["upcoming"])) == ("active", 3)
    assert app.admin.get_sync(cli("triggers", "run", "tidy").stdout.strip()).trigger == "new-year"

    app.jobs.tidy.add_trigger_sync("often", Every("1h"))
    assert "several triggers" in cli("triggers", "pause", "tidy", status=2).stderr


def test_health_creates_nothing_and_passes_once_migrated(cli, new_store_url):
    for _ in range(2):
        assert "unhealthy" in cli("health", "--store", new_store_url, status=1).stderr
    assert "Applied" in cli("migrate", "--store", new_store_url).stdout
    assert "Applied" not in cli("migrate", "--store", new_store_url).stdout
    assert cli("health", "--store", new_store_url).stdout.startswith("ok: ")


def test_health_holds_workers_and_waiting_to_the_limits_given(cli, app):
    cli("enqueue", "tidy", "--at", "2001-01-01T00:00Z")
    cli("health")
    result = cli("health", "--min-workers", 1, "--max-wait", "5m", "--json", status=1)
    report = json.loads(result.stdout)
    assert (report["ok"], report["workers"], len(report["problems"])) == (False, 0, 2)


def on_a_terminal(project, url, *arguments, columns):
    ours, theirs = pty.openpty()
    environment = {"COLUMNS": str(columns), "TERM": "xterm-256color", "NO_COLOR": ""}
    command = ("handloom", *arguments, "--store", url)
    with project.start(*command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        printed = b""
        try:
            while chunk := os.read(ours, 65536):
                printed += chunk
        except OSError:
            pass  # Linux reports the end of a terminal as an error.
    os.close(ours)
    return printed.decode().replace("\r\n", "\n")


def test_stored_escapes_never_reach_a_terminal(cli, project, app, sample, drain):
    job_id = app.jobs.send_letter.enqueue_sync(sample.Letter(ESCAPES)).id
    drain()
    outputs = [
        cli(*command.split(), *json_option).output
        for command in ("jobs list", f"jobs show {job_id}", "jobs failures")
        for json_option in ((), ("--json",))
    ]
    outputs += [cli("queues", "pause", ESCAPES).output, cli("queues", "list").output]
    coloured = on_a_terminal(project, app._wiring.storage.url, "jobs", "show", job_id, columns=200)
    assert "\x1b[31mfailed" in coloured
    for printed in (*outputs, re.sub(r"\x1b\[[0-9;]*m", "", coloured)):
        assert "[2J" in printed
        assert not set(printed) & set("\x1b\x07\x9b\u202e\r")
    assert "[bold]x[/bold] :smile:" in coloured


@pytest.mark.parametrize(("columns", "lines_a_row"), [(110, 1), (80, 2)])
def test_a_table_fits_its_terminal_and_keeps_ids_whole(project, app, failed, columns, lines_a_row):
    printed = on_a_terminal(project, app._wiring.storage.url, "jobs", "list", columns=columns)
    lines = re.sub(r"\x1b\[[0-9;]*m", "", printed).splitlines()
    assert [line[:32] for line in lines[lines_a_row::lines_a_row]] == failed[::-1]
    assert max(map(len, lines)) <= columns
    assert printed.count("ConnectionError: cannot") == 3


def test_long_work_shows_progress_on_a_terminal(project, app, failed):
    printed = on_a_terminal(
        project, app._wiring.storage.url, "jobs", "delete", "--all", "-y", columns=80
    )
    assert "100%" in printed
    assert printed.endswith("3 jobs deleted.\n")


def test_bash_completes_verbs_options_and_job_names(project):
    script = """
        eval "$(handloom completion bash)"
        for line in "tr" "jobs list --state f" "enqueue s"; do
            COMP_WORDS=(handloom $line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); COMPREPLY=()
            _handloom_completion handloom; echo "${COMPREPLY[*]}"
        done
    """
    environment = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    printed = subprocess.check_output(["bash", "-c", script], cwd=project.root, env=environment)
    assert printed.decode().splitlines() == ["triggers", "failed", "send-letter ship"]


def test_text_that_the_output_cannot_encode_is_spelt_out(project, app, sample):
    app.jobs.send_letter.enqueue_sync(sample.Letter("日本"))
    command = ("handloom", "jobs", "list", "--store", app._wiring.storage.url)
    assert r"\u65e5\u672c" in project.run(*command, env={"PYTHONIOENCODING": "cp1252"}).stdout


@pytest.mark.parametrize("kind", ["text", "blob"])
@pytest.mark.parametrize(
    ("column", "length"), [("payload", 1), ("payload", 10_000), ("context", 1), ("data", 1)]
)
def test_bytes_that_are_not_text_fail_only_their_own_job(
    app, sample, cli, drain, column, length, kind
):
    damaged = app.jobs.ship.enqueue_sync(sample.Order(1, (sample.Line("x" * length),)))
    healthy = app.jobs.ship.enqueue_sync(sample.Order(2))
    table, key = ("handloom_payloads", "job_id") if length > 1 else ("handloom_jobs", "id")
    with (
        closing(
            sqlite3.connect(app._wiring.storage.store.description.removeprefix("sqlite:///"))
        ) as db,
        db,
    ):
        change = f"UPDATE {table} SET {column} = CAST(? AS {kind}) WHERE {key} = ?"
        assert db.execute(change, [b'{"carrier":"\xff"}', damaged.id]).rowcount == 1

    drain()
    assert app.admin.get_sync(healthy.id).state == "succeeded"
    assert "malformed" in app.admin.get_sync(damaged.id).error
    assert "succeeded" in cli("jobs", "list").output
    assert "xff" in cli("jobs", "show", damaged.id).output
