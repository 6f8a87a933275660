"""The generator's commands on a large project, against one libcst parse of its every file.

    python -m benchmarks.generator [SCALE]

At scale 1 the project has 100,000 lines in 500 modules, a fifth of which hold 1,000 handlers.
commands are timed as whole processes; the parse is timed without starting Python or importing it.
A producer's first enqueue is then timed there, and in a project of ten handlers.

Last, a copy of sympy, as installed, is given eight jobs, to show a cold check of real code.

Every figure includes imports, so run this where Python has or may write bytecode, as it does by
default. With PYTHONDONTWRITEBYTECODE and uncompiled packages, each process compiles all it imports.
"""

import contextlib
import importlib.util
import itertools
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import compare, seconds

MODULES = 500
LINES_PER_MODULE = 200
HANDLERS_PER_MODULE = 10

HEADER = '''\
"""A module of the benchmark's project."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

import attrs
'''

SHARED = """
from handloom import Behavior, ContextExtractor, service

@service(lifetime="singleton")
class Database: ...

@service
@attrs.define
class Tenant:
    id: str | None = None

@attrs.define
class TenantContext(ContextExtractor[str], key="tenant"):
    tenant: Tenant
    def capture(self) -> str | None: return self.tenant.id
    def restore(self, snapshot: str) -> None: self.tenant.id = snapshot

@attrs.frozen
class Line:
    sku: str
    quantity: int
"""

IMPORTS = """
from handloom import handler, job, uses_context
from big.shared import Database, Line, Tenant, TenantContext
"""

HANDLER = """
@attrs.frozen
class Request{n}:
    id: UUID
    note: str
    lines: list[Line]
    at: datetime | None = None

{markers}
@attrs.define
class Step{n}:
    database: Database
    tenant: Tenant

    async def handle(self, request: Request{n}) -> int:
        total = sum(line.quantity for line in request.lines)
        return total if self.tenant.id else 0
"""
MARKERS = ("@handler", '@job(max_attempts=5, timeout="2m")\n@uses_context(TenantContext)')

FILLER = '''
@dataclass
class Account{n}:
    id: UUID
    opened: datetime
    balance: int = 0

    @property
    def is_overdrawn(self) -> bool:
        return self.balance < 0

def settle{n}(accounts: list[Account{n}], fee: int = {n}) -> dict[str, int]:
    """Charge each overdrawn account."""
    charged = {{}}
    for account in accounts:
        if account.is_overdrawn and fee > 0:
            account.balance -= fee
            charged[str(account.id)] = account.balance
    return charged
'''

PARSE = """
import libcst, pathlib, sys, time
files = [p.read_bytes() for p in pathlib.Path("big").rglob("*.py") if "generated" not in p.parts]
start = time.perf_counter()
for source in files:
    libcst.parse_module(source)
print(time.perf_counter() - start)
"""


ENQUEUE = """
import time, uuid
start = time.perf_counter()
from big.generated import App
from big.part0.module0 import Request1
from big.shared import Line
with App("memory://") as app:
    app.jobs.step1.enqueue_sync(Request1(uuid.uuid4(), "note", [Line("sku", 1)]))
    print(time.perf_counter() - start)
"""


REAL_JOB = """
import attrs
from handloom import job

@attrs.frozen
class Problem{n}:
    formula: str

@job
def solve{n}(problem: Problem{n}) -> str:
    return problem.formula
"""
REAL_PARTS = ("calculus", "core", "integrals", "matrices", "polys", "printing", "series", "solvers")

AST_PARSE = """
import ast, pathlib, time
files = [p.read_bytes() for p in pathlib.Path("sympy").rglob("*.py")]
start = time.perf_counter()
for source in files:
    ast.parse(source)
print(time.perf_counter() - start)
"""


def write_project(root: Path, modules: int = MODULES) -> None:
    numbers = itertools.count()
    files = {"big/__init__.py": "", "big/shared.py": HEADER + SHARED}
    for index in range(modules):
        text = HEADER
        if index % 5 == 0:
            text += IMPORTS
            for n in itertools.islice(numbers, HANDLERS_PER_MODULE):
                text += HANDLER.format(n=n, markers=MARKERS[n % 2])
        while text.count("\n") < LINES_PER_MODULE - 10:
            text += FILLER.format(n=next(numbers))
        files[f"big/part{index // 50}/__init__.py"] = ""
        files[f"big/part{index // 50}/module{index}.py"] = text
    files["pyproject.toml"] = '[tool.handloom]\npackages = ["big"]\noutput = "big/generated"\n'
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def generate(*options: str) -> float:
    command = [sys.executable, "-m", "handloom", "generate", *options]
    return seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))


def timed(script: str, folder: str = ".") -> float:
    return float(subprocess.check_output([sys.executable, "-c", script], cwd=folder))


def cold() -> float:
    for folder in (".handloom_cache", "big/generated"):
        shutil.rmtree(folder, ignore_errors=True)
    return generate()


def after_edit(old: str, new: str) -> float:
    module = Path("big/part0/module0.py")
    module.write_text(module.read_text().replace(old, new))
    return generate()


def compare_first_enqueue(modules: int) -> None:
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        for folder, size in ((small, 5), (large, modules)):
            write_project(Path(folder), size)
            with contextlib.chdir(folder):
                generate()
            timed(ENQUEUE, folder)  # Leaves the bytecode that a deployed project has.
        compare(
            "Importing App and enqueueing one job",
            {
                "ten handlers": lambda: timed(ENQUEUE, small) * 1000,
                "every handler (at most 1.5)": lambda: timed(ENQUEUE, large) * 1000,
            },
            unit="ms",
            rounds=15,
        )


def compare_on_real_code() -> None:
    spec = importlib.util.find_spec("sympy")
    assert spec and spec.origin, "install benchmarks/requirements.txt"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(Path(spec.origin).parent, "sympy", ignore=shutil.ignore_patterns("*.pyc"))
        lines = sum(path.read_bytes().count(b"\n") for path in Path("sympy").rglob("*.py"))
        for n, part in enumerate(REAL_PARTS):
            Path("sympy", part, "jobs.py").write_text(REAL_JOB.format(n=n))
        Path("pyproject.toml").write_text('[tool.handloom]\npackages = ["sympy"]\n')
        generate()
        shutil.rmtree(".handloom_cache")  # A check never writes it, so each is cold.
        compare(
            f"Generator on sympy: {lines:,} lines, {len(REAL_PARTS)} jobs",
            {
                "ast.parse of every file": lambda: timed(AST_PARSE),
                "cold --check (at most 1.0)": lambda: generate("--check"),
            },
            unit="s",
            rounds=3,
        )


def main(scale: int) -> None:
    edits = itertools.count()
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder), MODULES * scale)
        os.chdir(folder)
        lines = sum(path.read_text().count("\n") for path in Path("big").rglob("*.py"))
        compare(
            f"Generator: {lines:,} lines, {MODULES * scale // 5 * HANDLERS_PER_MODULE:,} handlers",
            {
                "libcst parse of every file": lambda: timed(PARSE),
                "cold generate (at most 1.0)": cold,
                "edit of a function's body (at most 0.25)": lambda: after_edit(
                    "total = ", "total = 1 + "
                ),
                "edit of payloads (at most 0.25)": lambda: after_edit(
                    "    note: str", f"    field{next(edits)}: int\n    note: str"
                ),
                "a new handler (at most 0.25)": lambda: after_edit(
                    IMPORTS, IMPORTS + HANDLER.format(n=f"New{next(edits)}", markers=MARKERS[1])
                ),
                "unchanged --check (at most 0.1)": lambda: generate("--check"),
            },
            unit="s",
            rounds=5 if scale == 1 else 1,
        )
        os.chdir(os.pardir)
    # Linux counts this in kilobytes.
    print(f"  peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024} MB")
    compare_first_enqueue(MODULES * scale)
    compare_on_real_code()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
