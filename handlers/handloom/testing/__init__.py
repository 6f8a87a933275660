"""Run an application's jobs in its tests. pytest imports this package at every start."""

from typing import TYPE_CHECKING

from handloom._util.lazy import lazy_exports

if TYPE_CHECKING:
    from handloom.testing.harness import Harness
    from handloom.testing.runs import Run
else:
    __getattr__ = lazy_exports(__name__, {"harness": "Harness", "runs": "Run"})

__all__ = ["Harness", "Run"]
