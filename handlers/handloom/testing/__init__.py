"""Run an application's jobs in its tests. pytest imports this package at every start."""

from typing import TYPE_CHECKING

from handloom._util.lazy import export_lazily

if TYPE_CHECKING:
    from handloom.jobs.steps import StepRun
    from handloom.testing.harness import Harness
    from handloom.testing.runs import Run
else:
    export_lazily(__name__, {"harness": "Harness", "runs": "Run StepRun"})

__all__ = ["Harness", "Run", "StepRun"]
