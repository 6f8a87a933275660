import json
from datetime import timedelta

import pytest

LETTERS = ["héllo", "line\u2028separator", "日本"]
LINES = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in LETTERS)


def stored(app):
    return [json.loads(job.payload) for job in app.admin.list_sync(oldest_first=True)]


def test_a_payload_is_enqueued_with_its_options_data_and_context(cli, app, drain):
    options = ["--group", "g", "--priority", 3, "--delay", "1h", "--unique", "seven"]
    options += ["--data", '{"carrier": "van"}', "--context", '{"tenant": "acme"}']
    job_id = cli("enqueue", "ship", '{"number": 7}', *options).stdout.strip()
    again = cli("enqueue", "ship", '{"number": 7}', *options, "--json")
    assert json.loads(again.stdout) == {"ids": [job_id]}

    job = app.admin.get_sync(job_id)
    assert (job.group, job.priority, job.context) == ("g", 3, '{"tenant":"acme"}')
    assert job.scheduled_at - job.created_at == timedelta(hours=1)
    cli("jobs", "run", job_id)
    drain()
    assert app.admin.get_sync(job_id).result == '"order 7 by van"'


@pytest.mark.parametrize(
    ("arguments", "status", "sentence"),
    [
        (["shp", "{}"], 1, "did you mean 'ship'"),
        (["ship"], 2, "ship needs a PAYLOAD"),
        (["tidy", "{}"], 2, "tidy takes no payload"),
        (["ship", "{number: 7}"], 1, "payload is not valid JSON"),
        (["ship", '{"number": "7"}'], 1, "payload.number"),
        (["ship", '{"number": 7, "nmber": 8}'], 1, "nmber"),
        (["ship", "--file", "missing.jsonl"], 2, "does not exist"),
        (["invoice", '{"number": 7}'], 1, "requires the context 'tenant'"),
        (["invoice", '{"number": 7}', "--context", '{"tenat": "a"}'], 1, "did you mean 'tenant'"),
        (["invoice", '{"number": 7}', "--context", '{"tenant": 1}'], 1, "context.tenant"),
        (["tidy", "--data", "[1]"], 2, "should be a JSON object"),
        (["tidy", "--delay", "soon"], 2, "not a duration"),
        (["tidy", "--at", "2027-03-01T09:00"], 2, "needs an offset"),
        (["tidy", "--priority", 10**30], 1, "priority"),
    ],
)
def test_a_mistake_stores_nothing(cli, app, arguments, status, sentence):
    assert sentence in cli("enqueue", *arguments, status=status).stderr
    assert stored(app) == []


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        LINES.rstrip(),
        "\ufeff" + LINES.replace("\n", "\r\n"),
        LINES.replace("\n", "\r"),
        "\n" + LINES.replace("\n", " \n\t\n"),
    ],
)
def test_a_file_gives_the_same_jobs_however_it_was_saved(cli, app, tmp_path, text):
    (tmp_path / "letters.jsonl").write_bytes(text.encode())
    result = cli("enqueue", "send-letter", "--file", tmp_path / "letters.jsonl")
    assert result.stdout == "Enqueued 3 send-letter jobs.\n"
    cli("enqueue", "send-letter", "--file", "-", input=text.encode())
    assert stored(app) == [{"text": text} for text in LETTERS] * 2


def test_every_bad_line_is_named_with_its_field_and_nothing_is_stored(cli, app):
    lines = [
        '{"number": 1}',
        "",
        '{"number": 2, "lines": [{"sku": "a"}, {"sku": "b", "quantity": "three"}]}',
        "{}",
        '{"number": 4',
        json.dumps({"number": 5, "lines": [{"sku": "x" * 2**20}]}),
        "[" * 100_000,
        '{"number": 6}',
    ]
    message = cli("enqueue", "ship", "-f", "-", input="\n".join(lines), status=1).stderr
    summary, *problems = message.splitlines()
    assert summary.startswith("Error: nothing was enqueued") and summary.endswith("5 failed:")
    expected = [
        "line 3: payload.lines[1].quantity",
        "line 4: payload.number",
        "line 5: payload is not valid JSON",
        "line 6: payload takes 1,048,",
        "line 7: payload",
    ]
    for problem, start in zip(problems, expected, strict=True):
        assert problem.startswith(f"stdin, {start}")
    assert stored(app) == []


def test_a_flood_of_bad_lines_is_summed_up(cli):
    message = cli("enqueue", "ship", "-f", "-", input="1\n" * 500, status=1).stderr
    assert "and 480 more" in message


@pytest.mark.parametrize(
    ("content", "sentence"),
    [
        ('{"text": "a"}\n{"text": "é"}'.encode("latin-1"), "line 2: not UTF-8"),
        (LINES.encode("utf-16"), "line 1: not UTF-8"),
        (b"x" * 7_000_000, "line 1: far past a job's limit"),
    ],
    ids=["latin-1", "utf-16", "endless"],
)
def test_a_file_that_cannot_be_read_is_refused(cli, app, content, sentence):
    assert sentence in cli("enqueue", "send-letter", "-f", "-", input=content, status=1).stderr
    assert stored(app) == []
