"""The output is written whole or not at all, and nothing else is touched."""

import os
import shutil

import pytest

EXTRA = "from handloom import job\n@job\nclass Extra:\n    def handle(self) -> None: ...\n"


def stale(shop):
    shop.edit("shop/jobs.py", "user_id", "customer_id")
    return "+", "customer_id"


def missing(shop):
    (shop.root / "shop/generated/contracts.json").unlink()
    return "--- /dev/null", ""


def left_over(shop):
    shutil.copy(shop.root / "shop/generated/__init__.py", shop.root / "shop/generated/old.py")
    return "--- a/shop/generated/old.py", ""


def edited_by_hand(shop):
    name = "shop/generated/__init__.py"
    shop.write({name: shop.read(name) + "mine = 1\n"})
    return "-", "mine = 1"


def newly_declared(shop):
    shop.write({"shop/deep/extra.py": EXTRA})
    return "+", "Extra"


@pytest.mark.parametrize("drift", [stale, missing, left_over, edited_by_hand, newly_declared])
def test_check_prints_a_diff_and_writes_nothing(shop, drift):
    shop.generate()
    assert shop.run("generate", "--check").exit_code == 0
    start, text = drift(shop)
    before = shop.snapshot()
    result = shop.run("generate", "--check")
    assert result.exit_code == 1
    assert any(line.startswith(start) and text in line for line in result.stdout.splitlines())
    assert shop.snapshot() == before
    shop.generate()
    assert shop.run("generate", "--check").exit_code == 0


def test_check_in_a_fresh_checkout_creates_nothing(shop):
    before = shop.snapshot()
    assert shop.run("generate", "--check").exit_code == 1
    assert shop.snapshot() == before


def test_output_checked_out_with_crlf_is_fresh(shop):
    files = shop.generate()
    shop.write({name: data.replace(b"\n", b"\r\n") for name, data in files.items() if data})
    assert shop.run("generate", "--check").exit_code == 0


def test_the_files_of_a_removed_job_go_and_the_users_own_stay(shop):
    own = {"shop/generated/notes.py": b"x = 1\n", "shop/generated/invokers/README": b"mine"}
    before = shop.write(own).generate()
    shop.write({"shop/extra.py": EXTRA}).generate()
    (shop.root / "shop/extra.py").unlink()
    assert shop.generate() == before
    assert own.items() <= before.items()


@pytest.mark.parametrize("name", ["__init__.py", "contracts.json", "invokers"])
def test_a_file_that_we_did_not_write_is_never_overwritten(shop, name):
    before = shop.write({f"shop/generated/{name}": "{}"}).snapshot("shop")
    result = shop.run("generate")
    assert result.exit_code == 1
    assert f"shop/generated/{name}" in result.output
    assert shop.snapshot("shop") == before


@pytest.mark.parametrize("is_first_run", [True, False])
@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt()], ids=repr)
def test_a_failure_while_writing_is_undone(shop, monkeypatch, is_first_run, failure):
    if not is_first_run:
        shop.write({"shop/extra.py": EXTRA}).generate()
        shop.edit("shop/extra.py", "Extra", "Renamed")
    before, replace, calls = shop.snapshot("shop"), os.replace, []

    def fail_the_fourth(source, target):
        calls.append(target)
        if len(calls) == 4:
            raise failure
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail_the_fourth)
    assert shop.run("generate").exit_code == 1
    assert shop.snapshot("shop") == before


@pytest.mark.parametrize("is_stale", [True, False])
def test_what_a_killed_run_put_aside_is_cleared_away(shop, is_stale):
    mine, left = "shop/generated/.handloom-notes/todo", "shop/generated/.handloom-k1ll3d"
    shop.write({mine: "mine"}).generate()
    if is_stale:
        stale(shop)
    after = shop.write({f"{left}/0.new": "", f"{left}/0.old": ""}).generate()
    assert mine in after and left not in after


def test_a_file_that_has_not_changed_is_not_rewritten(shop):
    shop.generate()
    kept = shop.root / "shop/generated/schedulers/send_welcome.py"
    os.utime(kept, (0, 0))
    shop.write({"shop/extra.py": EXTRA}).generate()
    assert kept.stat().st_mtime == 0


def test_bytecode_of_a_replaced_file_is_dropped(shop):
    shop.generate()
    compiled = "shop/generated/schedulers/__pycache__/__init__.cpython-311.pyc"
    assert compiled not in shop.write({compiled: b"old", "shop/extra.py": EXTRA}).generate()


def test_the_bytes_depend_on_neither_the_folder_nor_the_hash_seed(make_project, tmp_path):
    project = make_project({"a.py": EXTRA, "b.py": EXTRA.replace("Extra", "Other")})
    assert project.run("handloom", "generate", env={"PYTHONHASHSEED": "1"}).returncode == 0
    shutil.rmtree(project.root / ".handloom_cache")
    project.root = project.root.rename(tmp_path / "déplacé")
    checked = project.run("handloom", "generate", "--check", env={"PYTHONHASHSEED": "2"})
    assert (checked.returncode, checked.stderr) == (0, "")
