"""Django's settings are global, so its tests run under its own runner, in the example project."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from handloom_codegen.generate import generate

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("django") / "site"
    shutil.copytree(HERE.parents[1] / "examples/django_app", root)
    shutil.copy(HERE / "django_cases.py", root / "tickets/cases.py")
    generate(root)
    return root


def python(site, *arguments, settings=""):
    (site / "changed.py").write_text(f"from mysite.settings import *\n{settings}")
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
    ran = python(site, "manage.py", "test", "tickets.cases", settings=settings)
    assert ran.returncode == 0, ran.stderr
    assert "Ran 9 tests" in ran.stderr
    assert not list(site.glob("*.db"))


def test_a_test_database_in_memory_has_a_store_in_memory(site):
    (site / "in_memory.py").write_text(
        "from django.test import TestCase\n"
        "from mysite.main import app\n"
        "class Case(TestCase):\n"
        "    def test(self):\n"
        "        app.jobs.create_ticket.enqueue_sync('a')\n"
        "        assert app.admin.counts_sync()['pending'] == 1\n"
    )
    ran = python(site, "manage.py", "test", "in_memory", "tickets.cases.WithAHarness")
    assert ran.returncode == 0, ran.stderr
    assert not list(site.glob("*.db"))


def test_any_program_can_import_the_app(site):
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
