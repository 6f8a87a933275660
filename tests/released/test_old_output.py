"""Code that the first release generated asks to be generated again, which mends it."""

import shutil

from tests.released.release import Depot

IMPORTS = """
import importlib
from handloom import StaleCodeError

for name in ["", ".app", ".invokers", ".schedulers", ".serializers"]:
    try:
        importlib.import_module("depot.generated" + name)
    except StaleCodeError as error:
        print(error)
"""


def test_old_output_says_to_generate_again_and_then_works(released, tmp_path):
    shutil.copytree(released.root, tmp_path, dirs_exist_ok=True)
    project = Depot(tmp_path)
    worker = ["handloom", "worker", "--drain", "--store", "sqlite:///jobs.db"]

    errors = project.output("python", "-c", IMPORTS).splitlines()
    assert ["handloom generate" in error for error in errors] == [True] * 5
    refused = project.run(*worker)
    assert refused.returncode != 0 and "handloom generate" in refused.stderr
    assert "Traceback" not in refused.stderr and "ImportError" not in refused.stderr

    project.output("handloom", "generate")
    assert project.output("python", "-c", IMPORTS) == ""
    project.output(*worker)
