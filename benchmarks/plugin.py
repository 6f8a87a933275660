"""What the plugin adds to a cold mypy run of the generator's benchmark project.

    python -m benchmarks.plugin [SCALE]

One run differs from the next by about as much as the plugin adds. So the two kinds run at the same
time and meet the same disturbances, and the figure is the median ratio of their processor times.
"""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.generator import MODULES, generate, write_project
from benchmarks.harness import ROUNDS

PAIRS = 4 * ROUNDS - 1
SETTINGS = {"without": "", "with": "plugins = handloom_mypy"}


def start_cold(name: str) -> subprocess.Popen[bytes]:
    shutil.rmtree(name, ignore_errors=True)
    Path(f"{name}.ini").write_text(f"[mypy]\nstrict = True\ncache_dir = {name}\n{SETTINGS[name]}\n")
    options = ["--config-file", f"{name}.ini", "--no-error-summary"]
    return subprocess.Popen([sys.executable, "-m", "mypy", *options, "big"])


def processor_seconds(process: subprocess.Popen[bytes]) -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return usage.ru_utime + usage.ru_stime


def run_pair(index: int) -> dict[str, float]:
    """Each kind starts first in turn."""
    started = {name: start_cold(name) for name in sorted(SETTINGS, reverse=bool(index % 2))}
    return {name: processor_seconds(process) for name, process in started.items()}


def main(scale: float) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_project(Path(folder), round(MODULES * scale))
        generate()
        pairs = [run_pair(index) for index in range(PAIRS)]
    print("\nA cold mypy --strict of the generator's project, and its generated code")
    for name in SETTINGS:
        print(f"  {name} the plugin: {statistics.median(each[name] for each in pairs):.2f} s")
    low, median, high = statistics.quantiles(each["with"] / each["without"] for each in pairs)
    print(f"  ratio (at most 1.10): {median:.3f}, with quartiles of {low:.3f} and {high:.3f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1)
