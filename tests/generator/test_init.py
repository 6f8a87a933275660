"""`handloom init` adds to an existing project and disturbs nothing."""

import os
import subprocess
import sys
import tomllib
import zipfile

import pytest
from hatchling.build import build_wheel

from tests.generator.conftest import JOBS

PROJECT = """\
# Keep this comment.
[project]
name    = "My-Shop"   # and this spacing
version = '1.0'
"""


def tools(folder):
    return tomllib.loads(folder.read("pyproject.toml").removeprefix("\ufeff"))["tool"]


@pytest.mark.parametrize(
    ("files", "packages", "output"),
    [
        (["my_shop/__init__.py", "tests/__init__.py"], ["my_shop"], "my_shop/generated"),
        (["src/my_shop/__init__.py", "tools/x.py"], ["my_shop"], "src/my_shop/generated"),
        (["app/__init__.py", "alembic/env.py"], ["app"], "app/generated"),
        (["app/main.py"], ["app"], "app/generated"),
        (["src/acme/shop/__init__.py"], ["acme.shop"], "src/acme/shop/generated"),
        (["blog/__init__.py", "my_shop/__init__.py"], ["my_shop", "blog"], "my_shop/generated"),
        (["blog/__init__.py", "web/__init__.py", "web/wsgi.py"], ["web", "blog"], "web/generated"),
        (["apps/orders/__init__.py"], ["apps"], "apps/generated"),
        (["apps/orders/__init__.py", "config/__init__.py"], ["config", "apps"], "config/generated"),
        (["app/__init__.py", "sdk/setup.py", "sdk/a/__init__.py"], ["app"], "app/generated"),
        (["my_shop.py"], ["my_shop"], "generated"),
    ],
)  # fmt: skip
def test_the_layout_is_detected(folder, files, packages, output):
    folder.write({"pyproject.toml": PROJECT, **dict.fromkeys(files, "")})
    assert folder.run("init").exit_code == 0
    assert tools(folder)["handloom"] == {"packages": packages, "output": output}
    assert folder.run("generate").exit_code == 0


@pytest.mark.parametrize(
    "text",
    [PROJECT, PROJECT.rstrip(), PROJECT.replace("\n", "\r\n"), f"\ufeff{PROJECT}"],
    ids=["plain", "no last newline", "crlf", "bom"],
)
def test_what_the_file_held_is_kept_byte_for_byte(folder, text):
    folder.write({"pyproject.toml": text.encode(), "my_shop/__init__.py": ""})
    os.chdir("my_shop")
    folder.run("init")
    after = folder.read("pyproject.toml")
    assert after.startswith(text)
    assert after.count("\r\n") == (after.count("\n") if "\r" in text else 0)
    assert tools(folder)["mypy"] == {"plugins": ["handloom_mypy"]}
    assert folder.run("init").exit_code == 0
    assert folder.read("pyproject.toml") == after


def test_mixed_line_ends_stay_as_they_were(folder):
    head, tail = "[tool.mypy]\r\nstrict = true\n", "[project]\nname = 'my-shop'\r\n"
    folder.write({"pyproject.toml": (head + tail).encode(), "my_shop/__init__.py": ""}).run("init")
    assert folder.read("pyproject.toml").startswith(f'{head}plugins = ["handloom_mypy"]\r\n{tail}')


@pytest.mark.parametrize(
    ("table", "plugins"),
    [
        ("[tool.mypy]\nstrict = true  # yes\n\n[tool.ruff]\n", ["handloom_mypy"]),
        ("[tool.mypy]\nplugins = [\n  'a',  # first\n]\n", ["a", "handloom_mypy"]),
        ("[tool.mypy]\nplugins = ['handloom_mypy']\n", ["handloom_mypy"]),
        ("[[tool.mypy.overrides]]\nmodule = 'a'\n", ["handloom_mypy"]),
        ("[tool.mypy]\n[tool.ruff]\n[[tool.mypy.overrides]]\nmodule = 'a'\n", ["handloom_mypy"]),
        ("[tool.ruff]\n[build-system]\n[tool.mypy]\nstrict = true\n", ["handloom_mypy"]),
    ],
)
def test_the_plugin_joins_the_settings_that_mypy_has(folder, table, plugins):
    folder.write({"pyproject.toml": PROJECT + table, "my_shop/__init__.py": ""}).run("init")
    assert tools(folder)["mypy"]["plugins"] == plugins
    after = iter(folder.read("pyproject.toml").splitlines())
    assert all(line in after for line in (PROJECT + table).splitlines())


def test_mypy_settings_kept_elsewhere_are_not_hidden(folder):
    folder.write({"setup.py": "", "setup.cfg": "[mypy]\n", "shop/__init__.py": ""})
    assert "add `plugins = handloom_mypy` to setup.cfg" in folder.run("init").stdout
    assert list(tools(folder)) == ["handloom"]


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({}, "--package"),
        ({"backend/manage.py": "", "backend/a/__init__.py": "", "b/x.py": ""}, "this in backend/"),
        ({"apps/api/pyproject.toml": "", "apps/api/a/__init__.py": ""}, "run this in apps/api/"),
        ({"a/__init__.py": "", "b/__init__.py": ""}, "--package a --package b"),
        ({"a/__init__.py": "", "a/generated/__init__.py": "protobuf = 1"}, "--output"),
        ({"a/__init__.py": "", "pyproject.toml": "[project"}, "cannot read"),
        ({"a/__init__.py": "", "pyproject.toml": "tool = {a = 1}"}, "add this to it"),
    ],
)
def test_it_asks_instead_of_guessing(folder, files, advice):
    before = folder.write({"pyproject.toml": PROJECT, **files}).snapshot()
    result = folder.run("init")
    assert result.exit_code == 1
    assert advice in result.stderr
    assert folder.snapshot() == before


def test_a_package_may_be_given_by_its_path(folder):
    folder.write({"pyproject.toml": PROJECT, "lib/shop/__init__.py": ""})
    folder.run("init", "--package", "lib/shop", "--output", "lib/shop/wiring")
    expected = {"packages": ["shop"], "roots": ["lib"], "output": "lib/shop/wiring"}
    assert tools(folder)["handloom"] == expected


def test_it_says_so_if_git_would_ignore_the_output(folder):
    subprocess.run(["git", "init", "--quiet"], check=True)
    folder.write({".gitignore": "generated/\n", "shop/__init__.py": ""})
    assert "Git ignores shop/generated" in folder.run("init").stdout


@pytest.mark.parametrize("package", ["my_shop", "src/my_shop"])
def test_the_users_wheel_includes_the_output(folder, package):
    files = {f"{package}/__init__.py": "", f"{package}/jobs.py": JOBS}
    folder.write({"pyproject.toml": PROJECT, **files}).run("init")
    folder.run("generate")
    shipped = zipfile.ZipFile(f"dist/{build_wheel('dist')}").namelist()
    written = {name for name, data in folder.snapshot(f"{package}/generated").items() if data}
    assert set() < {name.removeprefix("src/") for name in written} <= set(shipped)


def test_setuptools_is_told_of_the_output_if_it_has_a_list_of_packages(folder):
    listed = "[tool.setuptools]\npackages = ['my_shop']\n"
    folder.write({"pyproject.toml": PROJECT + listed, "my_shop/__init__.py": ""}).run("init")
    assert tools(folder)["setuptools"]["package-data"] == {"my_shop": ["generated/**/*"]}


def test_apps_that_are_imported_by_their_own_names_make_their_folder_a_root(folder):
    files = {"apps/mail/__init__.py": "", "apps/orders/__init__.py": "from mail import send"}
    folder.write({"pyproject.toml": PROJECT, "config/__init__.py": "", **files}).run("init")
    settings = tools(folder)["handloom"]
    assert (settings["packages"], settings["roots"]) == (
        ["config", "mail", "orders"],
        [".", "apps"],
    )


def test_git_learns_that_the_output_is_generated(folder):
    subprocess.run(["git", "init", "--quiet"], check=True)
    folder.write({".gitattributes": b"a text\r\nb text", "my lib/shop/__init__.py": ""})
    folder.run("init", "--package", "my lib/shop")
    paths = ["my lib/shop/generated/invokers/a.py", "my lib/shop/jobs.py"]
    found = subprocess.check_output(["git", "check-attr", "linguist-generated", *paths], text=True)
    assert [line.split()[-1] for line in found.splitlines()] == ["true", "unspecified"]
    assert folder.read(".gitattributes").startswith("a text\r\nb text\r\n")


def test_git_ignores_the_default_store(folder):
    subprocess.run(["git", "init", "--quiet"], check=True)
    folder.write({".gitignore": b".env", "shop/__init__.py": ""})
    folder.run("init")
    paths = [".env", "handloom.db", "handloom.db-wal"]
    assert subprocess.check_output(["git", "check-ignore", *paths], text=True).split() == paths


def test_a_django_project_runs_a_job_once_its_settings_have_what_init_printed(folder):
    def python(*arguments):
        environment = {k: v for k, v in os.environ.items() if k != "DJANGO_SETTINGS_MODULE"}
        return subprocess.check_output([sys.executable, *arguments], text=True, env=environment)

    python("-m", "django", "startproject", "web", ".")
    job = """
        from django.contrib.auth.models import User
        from handloom import job

        @job
        def greet() -> None:
            print("hello,", User.__name__)
    """
    printed = folder.write({"web/main.py": "mine = 1", "web/jobs.py": job}).run("init").stdout
    added = [line.strip() for line in printed.splitlines() if line.startswith("    ")]
    folder.write({"web/settings.py": "\n".join([folder.read("web/settings.py"), *added])})
    folder.run("generate")
    python("-m", "handloom", "enqueue", "greet")
    assert "hello, User" in python("manage.py", "handloom", "worker", "--drain")
    assert folder.read("web/main.py") == "mine = 1"


def test_generate_says_when_it_finds_no_declaration(bare):
    assert all("Found no declaration in shop" in bare.run("generate").stderr for _ in range(2))
    assert not bare.write({"shop/jobs.py": JOBS}).run("generate").stderr
