"""Converted projects, run: on a store, and on Celery's own worker."""

import os
import subprocess
import sys

CELERY = """\
from celery import Celery

app = Celery("shop", broker="memory://")
app.conf.broker_transport_options = {"polling_interval": 0.01}
"""

TASKS = """\
from .celery import app


@app.task(bind=True, max_retries=2, default_retry_delay=0)
def flaky(self, user_id: int):
    print("try", self.request.retries, "of", self.max_retries)
    try:
        if self.request.retries < 2:
            raise OSError
    except OSError as error:
        raise self.retry(exc=error)
    done.delay(user_id)


@app.task
def done(user_id):
    print("done", user_id)


@app.task(bind=True)
def broken(self):
    print("broken", self.request.retries)
    raise OSError
"""

FILES = {"shop/celery.py": CELERY, "shop/tasks.py": TASKS}


def run(folder, script):
    folder.generate()
    environment = {**os.environ, "PYTHONPATH": str(folder.root), "HANDLOOM_STORE": "memory://"}
    command = [sys.executable, "-c", script]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.splitlines()


def test_retries_and_direct_calls_behave_as_before_on_a_store(bare):
    direct = """\
        from shop.tasks import broken, flaky

        def start():
            try:
                broken()
            except OSError:
                broken.delay()
                flaky.delay(7)
        """
    bare.write({**FILES, "shop/views.py": direct}).run("adopt", "celery", "--assume-json")
    script = (
        "import asyncio, shop.views; shop.views.start()\n"
        "asyncio.run(shop.views.app.worker(concurrency=1).drain())"
    )
    tries = [f"try {n} of 2" for n in range(3)]
    assert run(bare, script) == ["broken 0", "broken 0", *tries, "done 7"]


ON_THE_FLEET = """\
import threading, django
from django.conf import settings
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}})
import shop.views, shop.tasks
from celery.contrib.testing.worker import start_worker
from django.db import transaction
from shop.celery import app

seen, finished = [], threading.Semaphore(0)
shop.tasks.print = lambda *words: words[0] == "done" and (seen.append(words[1]), finished.release())
app.send_task("shop.tasks.done", [1])
with start_worker(app, perform_ping_check=False):
    assert finished.acquire(timeout=30)
    with transaction.atomic():
        shop.views.start()
    assert finished.acquire(timeout=30)
import sys; print(sorted(seen), file=sys.__stdout__)
"""


def test_jobs_and_old_messages_run_on_celery_after_two_conversions(bare):
    main = """\
        from handloom.django import connect
        from shop.generated import App

        app = connect(App())
        """
    views = "from .tasks import flaky\n\ndef start():\n    flaky.delay(2)\n"
    bare.write({**FILES, "shop/main.py": main, "shop/views.py": views})
    bare.run("adopt", "celery", "shop.tasks.done", "--assume-json", "--engine", "celery")
    bare.run("adopt", "celery")
    assert sorted(bare.handlers()) == ["broken", "done", "flaky"]
    assert run(bare, ON_THE_FLEET) == ["[1, 2]"]


def test_update_state_becomes_progress(bare):
    source = """\
        from celery import shared_task

        @shared_task(bind=True)
        def export(
            self,
            rows: int,
        ):
            self.update_state(state="PROGRESS", meta={"current": 2, "total": rows})
            raise OSError(self.request.id)
        """
    bare.write({"shop/tasks.py": source}).run("adopt", "celery")
    script = (
        "import asyncio; from shop.handloom_app import app\n"
        "handle = app.jobs.export.enqueue_sync(5); asyncio.run(app.worker().drain())\n"
        "progress = handle.progress_sync(); print(int(progress.done), int(progress.total))"
    )
    assert run(bare, script) == ["2 5"]
    assert "    rows: int,\n    *,\n    execution: Injected[Execution],\n" in bare.read(
        "shop/tasks.py"
    )


IDIOMS = """\
from celery import shared_task


@shared_task(bind=True)
def mail(self, to: str, copies: int = None):
    if to == "nobody":
        raise self.retry(exc=KeyError(to))
    print(f'{self.name}', to, self.request.called_directly)


@shared_task
def text(to: str):
    print("text", to)


@shared_task
def ring(to: str):
    print("ring", to)


BY_KIND = {"mail": (mail, "a"), "text": (text, "b")}


def on_commit(callback):
    callback()


def start():
    for kind in ("mail", "text"):
        if kind in BY_KIND:
            task, to = BY_KIND[kind]
            task.delay(to)
    text.s("c").apply_async(queue="default")
    on_commit(text.si("d").delay)


def call():
    ring.delay("e")
"""

MOCKING = """\
from unittest.mock import patch
from shop import tasks

@patch("shop.tasks.ring")
@patch("os.getcwd")
def test_call(cwd, ring):
    tasks.call()
    ring.delay.assert_called_once_with("e")

def test_direct():
    try:
        tasks.mail("nobody")
    except KeyError:
        tasks.mail("f")
"""


def test_tables_signatures_and_mocks_behave_as_before(bare):
    bare.write({"shop/tasks.py": IDIOMS, "shop/tests.py": MOCKING}).run("adopt", "celery")
    assert sorted(bare.handlers()) == ["mail", "ring", "text"]
    script = (
        "from shop import tasks, tests; tests.test_call(); tests.test_direct(); tasks.start()\n"
        "tasks.app.worker(concurrency=1).drain_sync()"
    )
    mails = ["shop.tasks.mail f True", "shop.tasks.mail a False"]
    assert run(bare, script) == [*mails, "text b", "text c", "text d"]
