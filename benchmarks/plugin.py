"""What the plugin adds to a cold mypy run of the generator's benchmark project.

    python -m benchmarks.plugin

The figure is processor time, which other work on the machine disturbs less than the clock.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.generator import generate, write_project
from benchmarks.harness import compare


def cold_mypy(settings: str) -> float:
    shutil.rmtree(".mypy_cache", ignore_errors=True)
    Path("mypy.ini").write_text(f"[mypy]\nstrict = True\n{settings}\n")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "mypy", "--no-error-summary", "big"], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder))
        os.chdir(folder)
        generate()
        compare(
            "A cold mypy --strict of 100,000 lines with 1,000 handlers, and their generated code",
            {
                "without the plugin": lambda: cold_mypy(""),
                "with the plugin (at most 1.05)": lambda: cold_mypy("plugins = handloom_mypy"),
            },
            unit="s",
        )
        os.chdir(os.pardir)


if __name__ == "__main__":
    main()
