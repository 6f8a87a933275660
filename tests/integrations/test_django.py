"""Django's settings are global, so its tests run under its own runner, in the example project."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from handloom_codegen.contracts import document
from handloom_codegen.contracts.compat import breaks_between
from handloom_codegen.generate import generate
from tests.support.ports import free_port

HERE = Path(__file__).parent

MORE_SETTINGS = """
INSTALLED_APPS += [f"django.contrib.{app}" for app in "admin auth contenttypes sessions".split()]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
TEMPLATES[0]["OPTIONS"] = {"context_processors": ["django.contrib.auth.context_processors.auth"]}
SILENCED_SYSTEM_CHECKS = [f"admin.{kind}{400 + n}" for kind in "EW" for n in range(12)]
STATIC_URL = "/static/"
TASKS = {
    "default": {"BACKEND": "handloom.django.TaskBackend", "QUEUES": ["default", "mail"]},
    "patient": {
        "BACKEND": "handloom.django.TaskBackend",
        "OPTIONS": {"max_attempts": 2, "backoff": lambda *_: 0},
    },
}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("django") / "site"
    shutil.copytree(HERE.parents[1] / "examples/django_app", root)
    shutil.copy(HERE / "django_cases.py", root / "tickets/cases.py")
    shutil.copy(HERE / "django_task_cases.py", root / "tickets/task_cases.py")
    with (root / "tickets/models.py").open("a") as models:
        models.write("\nfrom mysite.main import app\n")
    generate(root)
    return root


def python(site, *arguments, settings=""):
    (site / "changed.py").write_text(f"from mysite.settings import *\n{MORE_SETTINGS}\n{settings}")
    environment = {**os.environ, "DJANGO_SETTINGS_MODULE": "changed"}
    environment.pop("PGDATABASE", None)
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(command, cwd=site, env=environment, capture_output=True, text=True)


def test_the_cases_pass_and_the_test_database_is_dropped(site, store_url):
    if store_url.startswith("sqlite"):
        settings = "DATABASES['default']['TEST'] = {'NAME': 'test.db'}"
    else:
        given = conninfo_to_dict(store_url)
        database = {key.upper().removeprefix("DB"): value for key, value in given.items()}
        database |= {"ENGINE": "django.db.backends.postgresql", "PASSWORD": "p@ss/ w&rd%"}
        database["OPTIONS"] = {"server_side_binding": True, "assume_role": given["user"]}
        settings = f"DATABASES = {{'default': {database}}}"
    ran = python(
        site, "manage.py", "test", "tickets.cases", "tickets.task_cases", settings=settings
    )
    assert ran.returncode == 0, ran.stderr
    assert "Ran 25 tests" in ran.stderr
    assert not list(site.glob("*.db"))


def test_a_test_database_in_memory_has_a_store_in_memory_that_starts_each_test_empty(site):
    (site / "in_memory.py").write_text(
        "from django.test import TestCase, TransactionTestCase\n"
        "from mysite.main import app\n"
        "def test(self):\n"
        "    app.jobs.create_ticket.enqueue_sync('a')\n"
        "    assert app.admin.counts_sync()['pending'] == 1\n"
        "class RolledBack(TestCase): test_one = test_two = test\n"
        "class Flushed(TransactionTestCase): test_one = test_two = test\n"
    )
    ran = python(site, "manage.py", "test", "in_memory", "tickets.cases.WithAHarness")
    assert ran.returncode == 0, ran.stderr
    assert not list(site.glob("*.db"))


def test_jobs_that_stay_on_the_store_beside_celery_follow_a_tests_transaction(site):
    (site / "beside_celery.py").write_text(
        "from celery import Celery\n"
        "from django.test import TestCase\n"
        "from handloom.celery import take_over\n"
        "from mysite.main import app\n"
        "take_over(app, Celery(broker='memory://'), {'tickets.tasks.route': 'route-ticket'})\n"
        "def test(self):\n"
        "    app.jobs.create_ticket.enqueue_sync('a')\n"
        "    assert app.admin.counts_sync()['pending'] == 1\n"
        "class RolledBack(TestCase): test_one = test_two = test\n"
    )
    ran = python(site, "manage.py", "test", "beside_celery")
    assert ran.returncode == 0, ran.stderr


def test_a_test_with_no_test_database_never_reaches_the_real_one(site):
    (site / "no_database.py").write_text(
        "import unittest\n"
        "from mysite.main import app\n"
        "class Plain(unittest.TestCase):\n"
        "    def test(self):\n"
        "        assert app.admin.list_sync() == []\n"
        "        app.jobs.create_ticket.enqueue_sync('a')\n"
    )
    real = "DATABASES['default']['NAME'] = 'real.sqlite3'"
    assert python(site, "manage.py", "test", "no_database", settings=real).returncode == 0
    ran = python(site, "-m", "pytest", "no_database.py", settings=real)
    assert 'use the "django_db" mark' in ran.stdout
    assert (site / "real.sqlite3").stat().st_size == 0


def test_no_test_reaches_a_store_that_is_named_even_one_that_is_open(site):
    (site / "named_store.py").write_text(
        "from django.test import SimpleTestCase, TestCase, TransactionTestCase\n"
        "from mysite.main import app\n"
        "def test(self):\n"
        "    assert app.admin.list_sync() == []\n"
        "    app.jobs.create_ticket.enqueue_sync('test')\n"
        "    assert len(app.admin.list_sync()) == 1\n"
        "class RolledBack(TestCase): test_one = test_two = test\n"
        "class Flushed(TransactionTestCase): test_one = test_two = test\n"
        "class Simple(SimpleTestCase):\n"
        "    def test(self): self.assertRaisesRegex(AssertionError, 'not allowed', test, self)\n"
    )
    program = (
        "from django.core.management import call_command\n"
        "from mysite.main import app\n"
        "app.jobs.create_ticket.enqueue_sync('real')\n"
        "call_command('test', 'named_store')"
    )
    named = "import os; os.environ['HANDLOOM_STORE'] = 'sqlite:///named.sqlite3'"
    ran = python(site, "-c", program, settings=named)
    assert (ran.returncode, "Ran 5 tests" in ran.stderr) == (0, True), ran.stderr
    with closing(sqlite3.connect(site / "named.sqlite3")) as real:
        assert real.execute("SELECT payload FROM handloom_jobs").fetchall() == [('"real"',)]


def test_workers_get_all_the_set_up_of_manage_py_and_their_supervisor_keeps_no_port(site):
    (site / "set_up.py").write_text(
        "import builtins, socket\n"
        "from django.core.management import execute_from_command_line\n"
        "def main():\n"
        "    builtins.set_up = True\n"
        f"    with socket.create_server(('127.0.0.1', {free_port()})):\n"
        "        execute_from_command_line()\n"
        "if __name__ == '__main__': main()\n"
    )
    settings = "assert set_up; DATABASES['default']['NAME'] = 'worker.sqlite3'"
    ran = python(site, "set_up.py", "handloom", "worker", "--drain", settings=settings)
    assert (ran.returncode, "Handloom worker" in ran.stdout) == (0, True), ran.stderr


def test_any_program_can_import_the_app_although_the_models_do_too(site):
    program = (
        "from mysite.main import app\n"
        "print(app.jobs.route_ticket.serializer, app._wiring.storage.url)"
    )
    ran = python(site, "-c", program)
    assert f"sqlite:///{site.resolve()}/tickets.db" in ran.stdout, ran.stderr


def test_an_app_that_is_not_connected_stops_django_from_starting(site):
    (site / "plain.py").write_text("from mysite.generated import App\napp = App()")
    ran = python(site, "manage.py", "check", settings="HANDLOOM_APP = 'plain:app'")
    assert "plain:app is not connected to Django" in ran.stderr


def test_the_harness_fixture_borrows_the_app_that_the_settings_name(site):
    (site / "named.py").write_text(
        "from handloom.django import connect\n"
        "from mysite.generated import App\n"
        "app = connect(App())\n"
        "def test(harness):\n"
        "    assert harness.app is app\n"
    )
    ran = python(site, "-m", "pytest", "named.py", settings="HANDLOOM_APP = 'named:app'")
    assert ran.returncode == 0, ran.stdout


def test_the_generator_finds_tasks_however_the_decorator_is_imported(make_project):
    files = {
        "compat.py": "from django.tasks import task as background",
        "one.py": """
            import django_tasks
            from celery import task
            from django import tasks
            from . import compat
            from .compat import *

            @django_tasks.task
            def a(): ...
            @tasks.task(priority=1)
            @other
            async def b(): ...
            @compat.background
            def c(): ...
            @background()
            def d(): ...
            @task
            def celerys(): ...
            @other
            @background
            def wrapped(): ...
            if other():
                @background
                def conditional(): ...
        """,
    }
    project = make_project(files).generate()
    found = project.module("generated.django_tasks").TASKS
    assert found == [f"{project.package}.one.{name}" for name in "abcd"]

    [stored] = project.root.rglob("contracts.json")
    before = document.loads(stored.read_text(), "before")
    project.edit("one.py", "def a()", "def renamed()")
    project.generate()
    breaks = breaks_between(before, document.loads(stored.read_text(), "after"))
    assert [each.name for each in breaks] == [f"{project.package}.one.a"]
