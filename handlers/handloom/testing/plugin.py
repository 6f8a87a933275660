"""The pytest fixtures. Every pytest run loads this module, so it imports nothing until used."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import chdir
from functools import wraps
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from handloom.app import BaseApp
    from handloom.testing.harness import Harness


@pytest.fixture
def handloom_app(request: pytest.FixtureRequest) -> BaseApp | type[BaseApp]:
    """The App that `harness` runs. Default: that of the project which the test's file is in."""
    from handloom._util.project import require_project
    from handloom.cli.target import Target

    if "handloom.django.apps" in sys.modules:  # Django's settings may name the App.
        from handloom.django.wiring import project_app

        return project_app()
    with chdir(require_project(request.path.parent).root):
        return Target().load_app()


@pytest.fixture
def handloom_overrides() -> Mapping[Any, object]:
    """The instances that `harness` uses in place of services. Default: none."""
    return {}


@pytest.fixture
def harness(
    request: pytest.FixtureRequest,
    handloom_app: BaseApp | type[BaseApp],
    handloom_overrides: Mapping[Any, object],
) -> Iterator[Harness[Any]]:
    """The project's jobs on an empty store in memory, with a clock that the test moves."""
    from handloom.testing.harness import Harness

    with Harness(handloom_app, overrides=handloom_overrides) as opened:
        if not iscoroutinefunction(test := request.node.obj):
            yield opened
            return

        # Whichever plugin runs the test, only the test itself is sure to be on its loop.
        @wraps(test)
        async def telling_its_loop(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            await opened._loop.adopt_running()
            return await test(*args, **kwargs)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(request.node, "obj", telling_its_loop)
            yield opened
