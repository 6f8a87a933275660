"""What mypy and pyright say of generated schedulers, with no plugin."""

import re
import sys

import pytest

CALLS = """
from typing import assert_type

from handloom import Every, JobData, JobHandle, Scheduler

from .generated import App
from .jobs import Area, Named, Side


async def calls(app: App) -> None:
    measure, report = app.jobs.measure, app.jobs.report
    handle = assert_type(await measure.enqueue(Side(1), delay="1m"), JobHandle[Area])
    assert_type(await handle.result(), Area)
    assert_type(report.enqueue_sync(data={"days": 7}).result_sync(), int)
    assert_type(await measure.parent_results(), list[Area])
    handles = await measure.enqueue_many([Side(1)], unique=lambda side: str(side.length))
    async with app.batch() as batch:
        await report.enqueue(after=handles, batch=batch, data=JobData(anything=1))
    await report.enqueue(after=[handle, batch], when="complete")
    await measure.add_trigger("often", Every("1m"), input=Side(1))
    general: Scheduler[Side] = measure
    await general.enqueue(Side(1), data=JobData())

    await measure.enqueue(Named("a"))  # wrong
    measure.enqueue_sync(Named("a"))  # wrong
    await measure.enqueue_many([Named("a")])  # wrong
    await measure.enqueue()  # wrong
    await report.enqueue(Side(1))  # wrong
    await report.enqueue(data={"days": "x"})  # wrong
    await report.enqueue(data={"dayz": 1})  # wrong
    await measure.enqueue(Side(1), data={"days": 1})  # wrong
    await measure.enqueue(Side(1), dely="1m")  # wrong
    await measure.enqueue(Side(1), after=handle, when="always")  # wrong
    await measure.add_trigger("often", Every("1m"), input=Named("a"))  # wrong
    report.configure_sync(data={"days": "x"})  # wrong
    await report.configure(input=Side(1))  # wrong
"""


@pytest.mark.parametrize(
    "command",
    [
        ["mypy", "--strict", "--follow-imports=silent"],
        ["python", "-m", "pyright", "--pythonpath", sys.executable],
    ],
    ids=["mypy", "pyright"],
)
@pytest.mark.usefixtures("warm_mypy")
def test_exactly_the_wrong_calls_are_type_errors(project, command):
    project.write({"calls.py": CALLS})
    output = project.run(*command, f"{project.package}/calls.py").stdout
    flagged = {int(line) for line in re.findall(r"calls\.py:(\d+):.* error", output)}
    wrong = {at for at, line in enumerate(CALLS.splitlines(), 1) if line.endswith("# wrong")}
    assert flagged == wrong, output
