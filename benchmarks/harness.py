"""What every benchmark shares: interleaved rounds, medians, and a throw-away project."""

import gc
import importlib
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROUNDS = int(os.environ.get("ROUNDS", "3"))
"""The most rounds that any comparison has."""


def compare(
    title: str,
    contestants: Mapping[str, Callable[[], float]],
    *,
    unit: str,
    rounds: int = ROUNDS,
) -> dict[str, float]:
    """Run the contestants in turn, round after round, and print each one's median.

    Each returns its own figure. A unit that ends in "/s" is a rate, and any other a cost. The
    ratio says how many times better the first contestant did.
    """
    figures: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(min(rounds, ROUNDS)):
        for name, run in contestants.items():
            gc.collect()
            figures[name].append(run())
    medians = {name: statistics.median(values) for name, values in figures.items()}
    first = next(iter(medians.values()))
    print(f"\n{title}")
    for name, median in medians.items():
        ratio = first / median if unit.endswith("/s") else median / first
        digits = 0 if median >= 100 else 2
        spread = f"{min(figures[name]):,.{digits}f} to {max(figures[name]):,.{digits}f}"
        print(f"  {name:<44}{median:>12,.{digits}f} {unit:<10}{ratio:>7.2f}x  {spread}", flush=True)
    return medians


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cpu_seconds(pid: int) -> float:
    """The processor time that a process's live threads have used."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


@contextmanager
def empty_store(cluster: Any) -> Iterator[str]:
    """Give the URL of a new database in this PostgreSQL cluster, or with none of an SQLite file."""
    if cluster:
        yield (url := cluster.create_database())
        cluster.drop_database(url)
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/jobs.db"


@contextmanager
def generated_project(package: str, source: str, **settings: list[str]) -> Iterator[Path]:
    """Generate for one module, `<package>.jobs`, and make `<package>.generated` importable."""
    from handloom_codegen.generate import generate

    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / package).mkdir()
        (root / package / "__init__.py").touch()
        (root / package / "jobs.py").write_text(source, "utf-8")
        lines = ["[tool.handloom]", f'packages = ["{package}"]', f'output = "{package}/generated"']
        lines += [f"{name} = {values}" for name, values in settings.items()]
        (root / "pyproject.toml").write_text("\n".join(lines))
        generate(root)
        sys.path.insert(0, folder)
        importlib.invalidate_caches()
        try:
            yield root
        finally:
            sys.path.remove(folder)
