"""The plugin beside generated code."""

import re
import subprocess
import sys
from pathlib import Path

from tests.support.typecheck import SETTINGS, reports, run_module

JOBS = """
    from dataclasses import dataclass
    from typing import NewType, Protocol
    from handloom import job, service

    class Mailer(Protocol):
        def send(self, to: str) -> None: ...

    @service(provides=Mailer)
    class Smtp:
        def send(self, to: str) -> None: ...

    Region = NewType("Region", str)

    @dataclass
    class Welcome:
        user: int

    class Special(Welcome): ...

    @dataclass
    class Unstored:
        user: int

    @job
    @dataclass
    class SendWelcome:
        mailer: Mailer

        def handle(self, request: Welcome) -> None: ...

    @job
    def notify(welcome: Welcome, /, tz: str = "", *, overrides: dict[str, int] = {}) -> None: ...
"""

CALLER = """\
import json
import sqlite3
from typing import assert_type
from handloom import JobData
from .generated import App
from .jobs import Mailer, Region, Smtp, Special, Unstored, Welcome

app = App(overrides={Mailer: Smtp(), Region: Region("eu")})
App(overrides={Mailer: "not a mailer"})  # handloom-override
App(overrides={Smtp: Smtp})  # handloom-override
app.scope({Region: "eu"})  # handloom-override
app.scope({Mailer: Smtp()}).jobs.send_welcome.enqueue_sync(Welcome(1), delay="10m")
app.jobs.send_welcome.enqueue_sync(json.loads("{}"))  # handloom-any-payload
app.jobs.send_welcome.enqueue_sync(Special(1))  # handloom-subclass
app.jobs.send_welcome.enqueue_sync(Welcome(1), delay="soon")  # handloom-duration
app.jobs.notify.enqueue_sync(Welcome(1), tz="not ours", overrides={"a": 1})
app.jobs.notify.enqueue_sync(Special(1))  # handloom-subclass
app.jobs.notify.enqueue_many_sync([app.jobs.notify.payload(Welcome(1))])
app.jobs.notify.using(delay="soon")  # handloom-duration
app.jobs.notify.using(expires="soon")  # handloom-duration
app.jobs.notify.using(unique="a", debounce="soon")  # handloom-duration
app.worker(lease="a while")  # handloom-duration
JobData().read("all", list[Welcome])
JobData().read("all", list[Unstored])  # handloom-data-read
JobData().read("db", sqlite3.Connection | None)  # handloom-data-read
assert_type(app.scope().get(Mailer), Mailer)
assert_type(app.scope().get(Region), Region)
assert_type(JobData().read("all", list[int], "none"), list[int] | str)
assert_type(JobData().read("one", int | None), int | None)
assert_type(JobData().try_read("one", Welcome), Welcome | None)
"""


STEPS = """\
import datetime as dt
import random
import time
from dataclasses import dataclass
from datetime import datetime
from uuid import NAMESPACE_URL, uuid4, uuid5
from handloom import Execution, Inbox, Injected, job, step
from .generated import Steps

@dataclass
class Note:
    text: str

@dataclass
class Vote:
    yes: bool

@step
async def save(text: str, tz: str = "") -> str:
    return text + str(uuid4())

@step
class Post:
    def handle(self, request: Note) -> None: ...

@job
async def run(steps: Injected[Steps], execution: Injected[Execution]) -> None:
    await steps.save(str(uuid4()))  # handloom-replay
    await steps.save("a", tz=f"{datetime.now():%Z}")  # handloom-replay
    await steps.save(dt.date.today().isoformat())  # handloom-replay
    await steps.save(str(execution.now()))  # handloom-replay
    steps.post(Note(random.choice("ab")))  # handloom-replay
    began = time.time()  # handloom-replay
    text = f"at {began}"
    await steps.save(await steps.save(text))
    await steps.save(str(uuid4()))  #type: ignore[handloom-replay]
    unused, seeded = uuid4(), random.Random(7)
    replaced = str(uuid4())
    replaced = await steps.save(str(seeded.random()), tz="not ours")
    await steps.save(replaced + str(uuid5(NAMESPACE_URL, "a")))
    await steps.sleep(random.random())
    await steps.sleep("a while")  # handloom-duration

@job
async def poll(votes: Injected[Inbox[Vote]]) -> None: ...
"""


def test_only_the_wrong_calls_to_a_freshly_generated_app_are_reported(make_project):
    payloads = Path(__file__).with_name("payloads.py")
    callers = {"caller.py": CALLER, "runs.py": STEPS}
    project = make_project({"jobs.py": JOBS, "payloads.py": payloads, **callers})
    project.generate()
    with (project.root / "pyproject.toml").open("a") as settings:
        settings.write(SETTINGS)
    expected = [
        (f"{project.package}/{name}", number, line.partition("# ")[2])
        for name, source in callers.items()
        for number, line in enumerate(source.splitlines(), 1)
        if "# " in line
    ]

    def check():
        found = reports(run_module(project.root, "mypy", "--strict", project.package))
        return [(each.path, each.line, each.code) for each in found]

    assert check() == expected

    # Now the payloads come from mypy's cache, and must still agree with contracts.json.
    project.write({"later.py": LATER})
    project.generate()
    check()
    project.write({"later.py": LATER + "\n    # Edited.\n"})
    assert check() == expected

    project.edit("runs.py", "text: str\n", "text: str | None\n")
    project.edit("runs.py", "yes: bool", "yes: int")
    project.edit("runs.py", 'tz: str = "") -> str', 'tz: str = "", n: int = 0) -> str')
    lines = STEPS.splitlines()
    stale = [lines[line - 1] for _, line, code in check() if code == "handloom-stale"]
    assert [re.findall(r"\w+ (\w+)[(:]", line)[0] for line in stale] == ["save", "Post", "poll"]


LATER = """
    from handloom import job
    from .payloads import Everything

    @job
    class Later:
        def handle(self, request: list[Everything]) -> None: ...
"""


def test_a_misspelt_setting_stops_mypy_with_a_suggestion(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.handloom]\npackges = ["shop"]\n' + SETTINGS)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "-c", "pass"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "did you mean 'packages'?  [handloom-config]" in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
