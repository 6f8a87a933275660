"""Handloom as a new user meets it: installed into a fresh environment, outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.projects import BIN

ROOT = Path(__file__).parents[2]

MISTAKES = """\
from shop.generated import App


async def mistakes(app: App) -> None:
    await app.jobs.send_welcome.enqueue("not a Welcome")
    await app.jobs.send_welcome.enqueue()
    await app.jobs.tidy.enqueue("takes none")
"""


def run(*command, cwd=None, check=True):
    # uv installs no bytecode, so the first process compiles for those that follow.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    ran = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert not (check and ran.returncode), ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def new_project(folder, requirement):
    run(BIN / "uv", "venv", "--python", sys.executable, folder / "env")
    install = ["pip", "install", "--python", folder / "env", "-c", ROOT / "constraints.txt"]
    run(BIN / "uv", *install, requirement)
    project = folder / "project"
    shutil.copytree(Path(__file__).with_name("sample"), project / "shop")
    (project / "pyproject.toml").write_text('[project]\nname = "shop"\nversion = "1"\n')
    for verb in ("init", "generate"):
        run(folder / "env/bin/handloom", verb, cwd=project)
    return project


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory, wheel):
    return new_project(tmp_path_factory.mktemp("user"), f"handloom[mypy] @ {wheel.as_uri()}")


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    return new_project(tmp_path_factory.mktemp("user"), f"git+{ROOT.as_uri()}")


def test_the_wheel_holds_three_typed_packages(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    packages = {name.partition("/")[0] for name in names if ".dist-info" not in name}
    assert packages == {"handloom", "handloom_codegen", "handloom_mypy"}
    assert {f"{package}/py.typed" for package in packages} <= set(names)


@pytest.mark.parametrize("installed", ["from_wheel", "from_git"])
def test_a_job_enqueued_by_one_process_is_run_by_another(request, installed):
    project = request.getfixturevalue(installed)
    programs = project.parent / "env/bin"
    assert run(programs / "python", "-m", "shop.main", cwd=project) == "scheduled\n"
    assert "acme sends v2 on attempt 1" in run(
        programs / "handloom", "worker", "--drain", cwd=project
    )


def test_the_example_passes_strict_mypy_with_the_plugin(from_wheel):
    assert "handloom_mypy" in (from_wheel / "pyproject.toml").read_text()
    assert "Success" in run(from_wheel.parent / "env/bin/mypy", "--strict", "shop", cwd=from_wheel)


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_with_no_plugin_a_checker_flags_each_misused_payload_and_nothing_else(from_wheel, checker):
    (from_wheel / "mistakes.py").write_text(MISTAKES)
    programs = from_wheel.parent / "env/bin"
    command = {
        "mypy": [programs / "mypy", "--strict", "--config-file="],
        "pyright": [BIN / "pyright", "--pythonpath", programs / "python"],
    }[checker]
    report = run(*command, "shop", "mistakes.py", cwd=from_wheel, check=False)
    errors = [line.strip().split(":")[:2] for line in report.splitlines() if " error: " in line]
    found = {(Path(path).name, int(line)) for path, line in errors}
    assert found == {("mistakes.py", 5), ("mistakes.py", 6), ("mistakes.py", 7)}, report


def test_producers_and_workers_load_no_build_tool_and_no_unused_extra(from_wheel):
    script = (
        "import sys; from shop.generated import App; app = App('memory://');"
        "app.jobs.tidy.enqueue_sync(); app.worker().drain_sync(); print(*sys.modules)"
    )
    loaded = set(run(from_wheel.parent / "env/bin/python", "-c", script, cwd=from_wheel).split())
    assert "shop.jobs" in loaded
    assert not loaded & {"libcst", "mypy", "handloom_codegen", "cattrs", "rich", "dateutil"}
