"""However mypy is run, an edit far from a job gives the diagnostics of a cold run."""

import pytest

from handloom_codegen.diagnostics import BuildError
from tests.support.typecheck import SETTINGS, ours, run_module

# Each job has a module of its own, so that checking one again cannot hide that another was not.
FILES = {
    "leaf.py": """
        from dataclasses import dataclass

        @dataclass
        class Leaf:
            size: int
    """,
    "middle.py": """
        from dataclasses import dataclass
        from .leaf import Leaf

        @dataclass
        class Middle:
            leaves: list[Leaf]
    """,
    "nested_job.py": """
        from handloom import job
        from .middle import Middle

        @job
        class Nested:
            def handle(self, request: Middle) -> None: ...
    """,
    "caller.py": """
        from handloom import Scheduler
        from .middle import Middle

        def send(scheduler: Scheduler[Middle]) -> None:
            scheduler.enqueue_sync(Middle([]))
    """,
    "constants.py": 'SCHEDULE = "0 3 * * *"\n',
    # With no call and no class, this module gives mypy no cause to run any of the usual hooks.
    "aliases.py": "from . import constants\nNIGHTLY = constants.SCHEDULE\n",
    "markers.py": """
        from handloom import compose, job
        from . import aliases

        nightly = compose(job(cron=aliases.NIGHTLY))
    """,
    "marked_job.py": """
        from .markers import nightly

        @nightly
        class Marked:
            def handle(self) -> None: ...
    """,
    "extractors.py": """
        from handloom import ContextExtractor

        class Base(ContextExtractor[str], key="tenant"):
            def capture(self) -> str | None: ...
            def restore(self, snapshot: str) -> None: ...
    """,
    "context.py": """
        from .extractors import Base

        class Tenant(Base): ...
    """,
    "context_job.py": """
        from handloom import job, uses_context
        from .context import Tenant

        @job
        @uses_context(Tenant)
        class InContext:
            def handle(self) -> None: ...
    """,
    "pipeline.py": """
        from handloom import Behavior, SyncNext

        class Audit(Behavior[bytes, None]):
            def handle_sync(self, request: bytes, next: SyncNext[bytes, None]) -> None: ...
    """,
    "wrapped.py": """
        from handloom import handler

        @handler
        class Wrapped:
            def handle(self, request: bytes) -> None: ...
    """,
    "money.py": "class Money: ...\n",
    "hooks.py": """
        from handloom import converter
        from .money import Money

        @converter.register_unstructure_hook
        def write(value: Money) -> str: return ""

        @converter.register_structure_hook
        def read(data: str, _: type) -> Money: return Money()
    """,
    "hooked_job.py": """
        from handloom import job
        from .money import Money

        @job
        class Hooked:
            def handle(self, request: Money) -> None: ...
    """,
}

FAULTS = [
    ("leaf.py", "size: int", "size: complex", "nested_job.py", "unstorable"),
    ("constants.py", "0 3 *", "0 33 *", "marked_job.py", "cron"),
    ("extractors.py", '"tenant"', '""', "context_job.py", "context-key"),
    ("pipeline.py", "def handle_sync", "def handle_it", "wrapped.py", "behavior"),
]

COMMANDS = {
    "incremental": ["mypy"],
    "parallel": ["mypy", "--num-workers", "2"],
    "daemon": ["mypy.dmypy", "run", "--timeout", "120", "--"],
}


@pytest.fixture
def project(make_project):
    project = make_project(FILES, behaviors=["pipeline.Audit"]).generate()
    with (project.root / "pyproject.toml").open("a") as settings:
        settings.write(SETTINGS)
    yield project
    if (project.root / ".dmypy.json").exists():
        run_module(project.root, "mypy.dmypy", "stop")


@pytest.mark.parametrize("mode", COMMANDS)
def test_edits_elsewhere_reach_the_declarations_that_they_bear_on(project, mode):
    def check():
        return ours(run_module(project.root, *COMMANDS[mode], project.package))

    def summary(reports):
        return {(each.path.partition("/")[2], each.code.partition("-")[2]) for each in reports}

    assert check() == []

    for name, old, new, _, _ in FAULTS:
        project.edit(name, old, new)
    found = check()
    assert summary(found) == {(module, code) for *_, module, code in FAULTS}
    with pytest.raises(BuildError) as raised:
        project.generate()
    assert found == ours(str(raised.value))
    assert check() == found

    for name, old, new, _, _ in FAULTS:
        project.edit(name, new, old)
    project.edit("leaf.py", "size: int", "size: int\n    added: str")
    assert summary(check()) == {("nested_job.py", "stale"), ("caller.py", "stale")}

    project.generate()
    assert check() == []

    project.write({"hooks.py": ""})
    assert summary(check()) == {("hooked_job.py", "unstorable")}

    project.write({"hooks.py": FILES["hooks.py"]})
    assert check() == []


def test_a_lone_surrogate_is_read_back_from_the_cache(tmp_path):
    """Only mypy's older parser keeps one; the other replaces it."""
    (tmp_path / "pyproject.toml").write_text(SETTINGS)
    (tmp_path / "names.py").write_text('QUEUE = "\\udc80"')
    run_module(tmp_path, "mypy", "--no-native-parser", "names.py")
    (tmp_path / "jobs.py").write_text(
        "import handloom, names\n"
        "@handloom.job(queue=names.QUEUE)\n"
        "class Odd:\n"
        "    def handle(self) -> None: ..."
    )
    [report] = ours(run_module(tmp_path, "mypy", "--no-native-parser", "jobs.py"))
    assert "'\\udc80' cannot name a queue" in report.message
