"""The details of mypy that the plugin relies on, each by name, so that a change is easy to find."""

import ast
from pathlib import Path

import handloom_mypy
from tests.support.typecheck import run_module

PUBLIC = {
    "mypy.errorcodes",
    "mypy.errors",
    "mypy.nodes",
    "mypy.options",
    "mypy.plugin",
    "mypy.types",
}

FILES = {
    "mypy.ini": f"[mypy]\nplugins = {Path(__file__).with_name('canary.py')}\n",
    "distant.py": "size = 1\n",
    "between.py": "import distant\n",
    "ignored.py": "# mypy: ignore-errors\nfrom library import watch\nwatch(0)\n",
    "library.py": """\
from dataclasses import dataclass
import between

def watch(target: object) -> type: return int

@dataclass(order=True)
class Point:
    def __lt__(self, other: object) -> bool: return True  # type: ignore
""",
    "user.py": """\
from dataclasses import dataclass
from library import Point, watch

@dataclass
@watch
class Local:
    size: int
    def own(self) -> None: ...

watch(Point())
""",
}
SEEN_IN_USER = {
    "decorator NameExpr 5",
    "functions 0",
    "inferred library.Point",
    "parts CallExpr NameExpr",
    r"hidden 'caf\xe9\x00'",
    "replaced True",
    "written own",
}


def test_mypys_internals_behave_as_the_plugin_assumes(tmp_path):
    def run():
        files = ["ignored.py", "user.py"]
        return set(run_module(tmp_path, "mypy", "--no-error-summary", *files).splitlines())

    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    assert run() == {"analysed library", "ignored ignored", *SEEN_IN_USER}
    assert run() == set()

    # The added dependency has its users checked again, and the library comes from the cache.
    (tmp_path / "distant.py").write_text("size = 'large'\n")
    assert run() == {"ignored ignored", *SEEN_IN_USER}


def test_only_one_module_imports_mypys_internals():
    importers = set()
    for path in Path(handloom_mypy.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                modules = {".".join(f"{prefix}{each.name}".split(".")[:2]) for each in node.names}
                if any(each.startswith("mypy.") for each in modules - PUBLIC):
                    importers.add(path.name)
    assert importers == {"internals.py"}
