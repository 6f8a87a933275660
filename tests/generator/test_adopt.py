"""What `handloom adopt` writes, and what it leaves. test_adopt_running.py runs the result."""

import codecs
import json
import random
import textwrap

import pytest
from celery.utils.time import get_exponential_backoff_interval

import handloom
from handloom.declarations.decorators import declaration_of

TASKS = '''\
"""Mail, café."""

from celery import shared_task


# Sent once.
@shared_task(
    queue="mail",  # the slow one
)
def greet(user_id: int, template: str = "v2"):
    print(user_id)  # for now
'''

VIEWS = """\
from shop.tasks import greet


def sign_up(user_id):
    greet.apply_async(
        kwargs={
            "user_id": user_id,  # never the user
            "template": "v3",
        },
        countdown=60,
    )
"""

NAMESAKE = {"__init__": "", "tasks": TASKS}

CAUGHT_RETRY = "\n            try: self.retry()\n            except Exception: pass"


def adopt(folder, *options, library="celery"):
    result = folder.run("adopt", library, "--json", *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def names(tasks):
    return [each["name"] for each in tasks]


def policy_of(folder, library, decorator):
    """Convert one task, and return the policy that its new decorator declares."""
    source = f"import {library}\nTEN = 10\n@{decorator}\ndef work() -> None: ...\n"
    assert adopt(folder.write({"shop/tasks.py": source}), library=library)["left"] == []
    module = {}
    exec(folder.read("shop/tasks.py"), module)
    return declaration_of(module["work"]).policy


@pytest.fixture
def mail(bare):
    return bare.write({"shop/tasks.py": TASKS, "shop/views.py": VIEWS})


def test_a_task_and_its_call_are_rewritten_with_their_comments(mail):
    report = adopt(mail)
    assert (names(report["converted"]), report["left"]) == (["greet"], [])
    assert mail.read("shop/tasks.py") == textwrap.dedent('''\
        """Mail, café."""

        from handloom import job


        # Sent once.
        # the slow one
        @job(
            queue="mail",
            max_attempts=1,
        )
        def greet(user_id: int, template: str = "v2") -> None:
            print(user_id)  # for now
        ''')
    assert mail.read("shop/views.py") == textwrap.dedent("""\
        from shop.handloom_app import app


        def sign_up(user_id):
            # never the user
            app.jobs.greet.using(delay=60).enqueue_sync(
                user_id=user_id,
                template="v3",
            )
        """)
    converted = mail.generate() | mail.snapshot()
    assert adopt(mail)["converted"] == []
    assert mail.snapshot() == converted


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("    ", "\t").rstrip().encode(),
        lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    ],
    ids=["bom-crlf", "tabs", "latin-1"],
)
def test_a_file_is_saved_as_it_was_found(mail, save):
    adopt(mail)
    expected = {name: save(mail.read(name)) for name in ("shop/tasks.py", "shop/views.py")}
    adopt(mail.write({"shop/tasks.py": save(TASKS), "shop/views.py": save(VIEWS)}))
    assert {name: (mail.root / name).read_bytes() for name in expected} == expected


def test_diff_writes_nothing(mail):
    before = mail.snapshot()
    output = mail.run("adopt", "celery", "--diff").output
    assert "-from celery import shared_task\n+from handloom import job\n" in output
    assert mail.snapshot() == before


def test_a_broken_module_of_tasks_is_named(mail):
    result = mail.write({"shop/tasks.py": f"{TASKS}("}).run("adopt", "celery")
    assert result.exit_code == 1
    assert "shop/tasks.py may hold tasks, and is not valid Python" in result.output


def test_only_the_chosen_module_is_converted(mail):
    mail.write({"shop/more.py": TASKS.replace("greet", "wave")})
    assert names(adopt(mail, "shop/more.py")["converted"]) == ["wave"]
    assert mail.read("shop/tasks.py") == TASKS
    assert "no module, package or task" in mail.run("adopt", "celery", "shop.mor").output


def test_uses_are_found_under_any_name_and_namesakes_are_not(mail):
    uses = """\
        import shop.tasks
        from . import tasks as t
        from .exported import hello
        from .starred import *

        def one(app):
            shop.tasks.greet.delay(1)
            t.greet.apply_async((2,), {"template": "x"}, countdown=2, expires=9)
            hello.apply_async(args=app.args, kwargs=app.kwargs)
            greet.delay_on_commit(4)
            greet.apply(args=[3]).get()

        async def two():
            return greet.delay(5).id

        def other(greet):
            greet.delay(6)
        """
    exports = {"shop/exported.py": "from .tasks import greet as hello\n"}
    mail.write({"shop/uses.py": uses, "shop/starred.py": "from .tasks import *\n", **exports})
    assert adopt(mail)["left"] == []
    assert [x.strip() for x in mail.read("shop/uses.py").splitlines() if "greet" in x] == [
        "handloom_app.jobs.greet.enqueue_sync(1)",
        'handloom_app.jobs.greet.using(delay=2, expires=7).enqueue_sync(2, template="x")',
        "handloom_app.jobs.greet.enqueue_sync(*app.args, **app.kwargs)",
        "transaction.on_commit(partial(handloom_app.jobs.greet.enqueue_sync, 4))",
        "greet(3)",
        "return (await app.jobs.greet.enqueue(5)).id",
        "def other(greet):",
        "greet.delay(6)",
    ]


@pytest.mark.parametrize(
    ("use", "reason", "flags"),
    [
        ("(greet.s(1) | greet.s()).delay()", "canvas", None),
        ("ALL = [greet]", "used as a value", None),
        ("greet.delay(1).get()", "more than its id", None),
        ("greet.delay(1, 2, 3)", "does not take", None),
        ("greet.delay(1", "unreadable", None),
        ("greet.apply_async((1,), headers={})", "headers=", ["--drop-option", "headers"]),
        ("send_task('shop.tasks.greet')", "a string names it", ["--engine", "celery"]),
        ("ROUTES = {'shop.tasks.*': 'slow'}", "a string names it", ["--ignore-names"]),
    ],
)
def test_one_use_that_cannot_be_converted_leaves_all(mail, use, reason, flags):
    before = mail.write({"shop/odd.py": f"from shop.tasks import greet\n{use}\n"}).snapshot()
    (left,) = adopt(mail)["left"]
    assert (left["name"], left["file"]) == ("greet", "shop/odd.py")
    assert reason in left["reason"]
    assert mail.snapshot() == before
    if flags:
        assert names(adopt(mail, *flags)["converted"]) == ["greet"]


@pytest.mark.parametrize(
    ("options", "definition", "reason", "flags"),
    [
        ("", "(x): ...", "x has no annotation", ["--assume-json"]),
        ("", "(): return 1", "result has no annotation", ["--assume-json"]),
        ("", "(user): user.save()", "user is an object", None),
        ("", "(*ids: int): ...", "*ids", None),
        ("", "(row: Row): ...", "ORM instance", None),
        ("base=Row", "(): ...", "base class Row", ["--assume-base", "Row"]),
        ("bind=True", "(self): print(self)", "passes self on", None),
        ("", "(): raise celery.exceptions.Ignore", "celery.exceptions.Ignore", None),
        ("bind=True", f"(self):{CAUGHT_RETRY}", "may be caught", None),
        ("serializer='pickle'", "(x: dict): ...", "was pickled", ["--assume-json"]),
        ("**OPTIONS", "(): ...", "not all written out", None),
    ],
)
def test_a_definition_that_cannot_be_converted_is_left(bare, options, definition, reason, flags):
    source = f"""\
        import celery
        from django.db.models import Model
        class Row(Model): ...
        @celery.shared_task({options})
        def odd{definition}
        @celery.shared_task
        def plain(): ...
        """
    report = adopt(bare.write({"shop/tasks.py": source}))
    assert (names(report["converted"]), names(report["left"])) == (["plain"], ["odd"])
    assert reason in report["left"][0]["reason"]
    assert names(adopt(bare, *flags or ["--assume-json"])["converted"]) == ["odd"] * bool(flags)


def test_patches_follow_where_that_is_certain(mail):
    test = """\
        from unittest import mock
        from shop.tasks import greet

        @mock.patch("shop.views.greet.apply_async")
        def test_sent(sent):
            sent.assert_called_once()

        def test_arguments():
            with mock.patch.object(greet, "apply_async") as sent:
                sent.assert_called_once_with(args=[1])
        """
    (left,) = adopt(mail.write({"tests/test_views.py": test}))["left"]
    assert (left["file"], left["line"]) == ("tests/test_views.py", 9)
    assert [each["line"] for each in adopt(mail, "--ignore-tests")["notes"]] == [9]
    target = 'mock.patch("shop.generated.schedulers.GreetScheduler.enqueue_sync")'
    assert mail.read("tests/test_views.py").count(target) == 2


def test_backoff_is_celerys(bare):
    chance = random.Random(17)
    for _ in range(5):
        factor, cap = chance.choice([True, 0.5, 3, 2.5, 60]), chance.randrange(1, 900)
        options = f"retry_backoff={factor}, retry_backoff_max={cap}, retry_jitter=False"
        task = f"celery.shared_task(autoretry_for=[OSError], max_retries=TEN, {options})"
        policy = policy_of(bare, "celery", task)
        waits = [get_exponential_backoff_interval(int(max(1, factor)), n, cap) for n in range(10)]
        assert [policy.retry_delay(n, OSError()) for n in range(1, 12)] == [*waits, None]
        assert policy.retry_delay(1, KeyError()) is None


@pytest.mark.parametrize(
    ("decorator", "options"),
    [
        ("celery.shared_task(max_retries=5, acks_late=True)", {"max_attempts": 1}),
        ("celery.shared_task(expires=TEN)", {"max_attempts": 1, "expires": 10}),
        (
            "dramatiq.actor(max_retries=0, max_age=1500, time_limit=float('inf'))",
            {"max_attempts": 1, "expires": 1.5},
        ),
        (
            "celery.shared_task(time_limit=30, soft_time_limit=TEN, rate_limit='0.5/s')",
            {"max_attempts": 1, "timeout": 10, "rate": "1/2s"},
        ),
        (
            "celery.shared_task(autoretry_for=(OSError,), dont_autoretry_for=(TimeoutError,))",
            {
                "max_attempts": 4,
                "retry_on": OSError,
                "no_retry_on": TimeoutError,
                "backoff": handloom.Backoff.fixed(180),
            },
        ),
        (
            "celery.shared_task(autoretry_for=(OSError,), retry_backoff=True, "
            "retry_kwargs={'max_retries': 7})",
            {
                "max_attempts": 8,
                "retry_on": OSError,
                "backoff": handloom.Backoff.exponential(1, cap=600, jitter=1),
            },
        ),
        (
            "dramatiq.actor",
            {
                "max_attempts": 21,
                "timeout": "10m",
                "backoff": handloom.Backoff.exponential(30, cap="7d", jitter=0.5),
            },
        ),
        (
            "dramatiq.actor(max_retries=0, priority=TEN, queue_name='q', time_limit=TEN * 1000)",
            {"max_attempts": 1, "priority": -10, "queue": "q", "timeout": 10},
        ),
    ],
)
def test_options_keep_their_meaning(bare, decorator, options):
    expected = declaration_of(handloom.job(**options)(lambda: None)).policy
    assert policy_of(bare, decorator.partition(".")[0], decorator) == expected


BEAT = """\
from datetime import timedelta
from celery import Celery
from celery.schedules import crontab

app = Celery("shop")
app.conf.timezone = "Europe/Paris"
app.conf.beat_schedule = {
    "a": {"task": "shop.celery.report", "schedule": crontab(minute=0, hour=[9, 17], day_of_week=1)},
    "b": {"task": "shop.celery.sweep", "schedule": timedelta(minutes=5)},
    "c": {"task": "shop.celery.rare", "schedule": crontab(day_of_week=5, day_of_month=13)},
}

@app.task
def report(): ...
@app.task
def sweep(): ...
@app.task
def rare(): ...
@app.task(rate_limit="10/m")
def slow(): ...
"""


def test_literal_beat_entries_become_cron_on_a_store(bare):
    assert names(adopt(bare.write({"shop/celery.py": BEAT}))["left"]) == ["rare"]
    source = bare.read("shop/celery.py")
    assert '(cron="0 9,17 * * 1", tz="Europe/Paris", overlap="concurrent"' in source
    assert '(cron=Every("5m"),' in source
    assert source.count('"task":') == 1
    bare.generate()


def test_the_celery_engine_gets_nothing_that_it_refuses(bare):
    (left,) = adopt(bare.write({"shop/celery.py": BEAT}), "--engine", "celery")["left"]
    assert "refuses rate=" in left["reason"]
    assert "cron=" not in bare.read("shop/celery.py")
    assert bare.read("shop/celery.py").count('"task":') == 3


def test_actors_and_their_sends_are_converted(bare):
    source = """\
        import dramatiq
        from dramatiq import Retry

        dramatiq.middleware.Retries(max_retries=2)

        @dramatiq.actor(actor_name="mail.greet")
        async def greet(user_id: int):
            raise Retry(delay=1500)

        def sign_up():
            greet.send(1).message_id
            greet.send_with_options(args=(2,), delay=60_000)
        """
    assert adopt(bare.write({"shop/tasks.py": source}), library="dramatiq")["left"] == []
    source = bare.read("shop/tasks.py")
    assert "max_attempts=3," in source
    assert "raise HandloomRetry(after=1.5)" in source
    assert "app.jobs.mail_greet.enqueue_sync(1).id" in source
    assert "app.jobs.mail_greet.using(delay=60).enqueue_sync(2)" in source
    assert list(bare.handlers()) == ["mail.greet"]


def test_namesakes_in_two_packages_are_told_apart_one_run_at_a_time(mail):
    settings = mail.read("pyproject.toml").replace('["shop"]', '["shop", "crm", "blog"]')
    packages = {f"{x}/{y}.py": z for x in ("crm", "blog") for y, z in NAMESAKE.items()}
    mail.write({"pyproject.toml": settings, **packages})
    jobs = [x["job"] for only in ("shop", "crm", "blog") for x in adopt(mail, only)["converted"]]
    assert len(set(jobs)) == 3
    mail.generate()


def test_literal_routes_become_queues(mail):
    routes = "{'shop.*': {'queue': 'slow'}, 'shop.more.wave': {'queue': 'fast'}}"
    more = "from celery import shared_task\n@shared_task\ndef wave(): ...\n"
    more += "@shared_task\ndef nod(): ...\n"
    mail.write({"shop/settings.py": f"CELERY_TASK_ROUTES = {routes}", "shop/more.py": more})
    assert adopt(mail)["left"] == []
    queues = {name: each.job.queue for name, each in mail.handlers().items()}
    assert queues == {"greet": "mail", "wave": "fast", "nod": "slow"}


def test_the_app_is_imported_no_earlier_than_the_task_was(mail):
    script = "import sys\nsys.path.append('..')\n{0}greet.delay(1)\ndef f():\n    set_up()\n"
    script += "    {0}    greet.delay(2)\n"
    adopt(mail.write({"run.py": script.format("from shop.tasks import greet\n")}))
    converted = script.format("from shop.handloom_app import app\n")
    assert mail.read("run.py") == converted.replace("greet.delay", "app.jobs.greet.enqueue_sync")


def test_an_id_that_is_only_logged_is_no_obstacle(mail):
    use = "from shop.tasks import greet\nlog.info(f'{greet.delay(1).id}')\nAsyncResult(other)\n"
    assert adopt(mail.write({"shop/odd.py": use}))["left"] == []


def test_a_table_is_converted_whole_or_not_at_all(mail):
    table = """\
        from shop.tasks import greet
        from shop.more import wave
        BY_KIND = {"a": greet, "b": wave}
        def send(kind): BY_KIND[kind].delay(1)
        """
    wave = TASKS.replace("greet", "wave").replace("queue=", "priority=")
    report = adopt(mail.write({"shop/table.py": table, "shop/more.py": wave}))
    assert report["converted"] == []
    assert "shares a table with wave" in report["left"][1]["reason"]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def work(): return 1, 2", "a tuple"),
        ("def work(at): ...\nwork.delay({'at': datetime.now()})", "datetime.now()"),
        ("def work(): ...\nstart = work.delay().id\nAsyncResult(start)", "by their ids"),
        ("def work(): ...\nALL = {1: work}\nALL[1].s()", "used as a value"),
        ("def work(a, b): ...\nwork.s(1).delay(2)", "adds arguments"),
    ],
)
def test_what_would_stop_working_is_left(bare, source, reason):
    head = "import celery\nfrom datetime import datetime\n@celery.shared_task\n"
    (left,) = adopt(bare.write({"shop/tasks.py": head + source}), "--assume-json")["left"]
    assert reason in left["reason"]
