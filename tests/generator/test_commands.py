"""`generate --watch`, `explain`, and the ways into pre-commit and GitHub Actions."""

import os
import shlex
import signal
from pathlib import Path

import pytest
import yaml

from tests.generator.conftest import JOBS

PIPELINE = """
    import enum, attrs
    from typing import Annotated
    from handloom import *

    @service(lifetime="singleton")
    class Smtp: ...

    @service
    @attrs.define
    class Mailer:
        smtp: Smtp

    class TenantContext(ContextExtractor[str], key="tenant"):
        def capture(self) -> str | None: ...
        def restore(self, snapshot: str) -> None: ...

    class Audit[Request, Response](Behavior[Request, Response]):
        async def handle(self, request: Request, next: Next[Request, Response]) -> Response: ...

    class Tone(enum.Enum):
        WARM = "warm"

    @attrs.frozen
    class Welcome:
        user_id: Annotated[int, RenamedFrom("user")]
        tone: Tone | None = None

    @job(aliases=["greet"], queue="mail")
    @uses_context(TenantContext, required=True)
    @uses_behaviors(Audit)
    @attrs.define
    class SendWelcome:
        mailer: Mailer
        async def handle(self, request: Welcome) -> str: ...
"""

EXPLANATION = """\
send-welcome: async job at shop/jobs.py:33
  SendWelcome.handle(Welcome) -> str
  queue: mail
  aliases: greet

Pipeline, outermost first
  extractor  shop.jobs.TenantContext
  behavior   shop.jobs.Audit
  handler    shop.jobs.SendWelcome

Dependencies
  SendWelcome
    mailer: Mailer <- shop.jobs.Mailer (scoped)
      smtp: Smtp <- shop.jobs.Smtp (singleton)

Context
  tenant: str, required, by TenantContext

Wire shape
  payload: shop.jobs.Welcome
  result: str
  context.tenant: str
  shop.jobs.Tone
    WARM = 'warm'
  shop.jobs.Welcome
    user_id: int (formerly user)
    tone: shop.jobs.Tone | None (optional)
"""


@pytest.mark.parametrize("name", ["send-welcome", "send_welcome", "greet", "SendWelcome"])
def test_explain_shows_pipeline_dependencies_context_and_wire_shape(bare, name):
    before = bare.write({"shop/jobs.py": PIPELINE}).snapshot()
    assert bare.run("explain", name).stdout == EXPLANATION
    assert bare.snapshot() == before


def test_explain_suggests_a_name(shop):
    result = shop.run("explain", "send-welcom")
    assert result.exit_code == 1
    assert "did you mean 'send-welcome'?" in result.stderr


def test_paths_are_given_from_the_folder_in_which_the_command_runs(shop):
    shop.edit("shop/jobs.py", "def handle", "def handel")
    os.chdir(shop.root / "shop")
    (error,) = shop.errors()
    assert error.startswith("jobs.py:12:1: error: ")


def test_github_actions_gets_an_annotation_for_each_finding_and_stale_file(shop, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(shop.root.parent))
    stale = shop.run("generate", "--check").stdout
    assert "\n::error file=project/shop/generated/contracts.json,title=handloom-stale::" in stale

    shop.edit("shop/jobs.py", "@job", "@job(timeout='5%')")
    plain, annotation = shop.errors()
    assert "'5%'" in plain
    place = "file=project/shop/jobs.py,line=11,col=2,title=handloom-duration"
    assert annotation.startswith(f"::error {place}::")
    assert "'5%25'" in annotation


def test_the_pre_commit_hooks_run_as_defined(make_project):
    project = make_project({"jobs.py": JOBS})
    project.edit("jobs.py", "user_id", "customer_id")
    hooks = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    entries = {hook["id"]: shlex.split(hook["entry"]) for hook in hooks}
    order = ["handloom-check", "handloom-generate", "handloom-check"]
    assert [project.run(*entries[hook]).returncode for hook in order] == [1, 0, 0]


def test_check_and_watch_together_are_a_wrong_use(shop):
    assert shop.run("generate", "--check", "--watch").exit_code == 2


def test_watch_regenerates_after_each_edit_and_outlives_errors(make_project):
    project = make_project({"jobs.py": JOBS})
    contracts = project.root / project.package / "generated/contracts.json"
    with project.start("handloom", "generate", "--watch") as watcher:

        def wait_for(text):
            assert any(text in line for line in watcher.stdout)

        try:
            wait_for("Wrote")
            project.edit("jobs.py", "user_id: int", "user_id: = int")
            wait_for("[handloom-syntax]")
            project.edit("jobs.py", "user_id: = int", "customer_id: int")
            wait_for("Wrote")
            assert "customer_id" in contracts.read_text()
            watcher.send_signal(signal.SIGINT)
            assert watcher.wait() == 0
        finally:
            watcher.kill()
