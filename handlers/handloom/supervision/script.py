"""Worker processes that begin by running a script, such as Django's manage.py."""

import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_waiting: list[Callable[[], None]] = []


class Script(NamedTuple):
    """The program that was run to start a worker, and may have set things up on its way."""

    path: str
    module: str | None
    """Its name, if it was run with `python -m`."""
    argv: list[str]

    def run_around(self, serve: Callable[[], None]) -> None:
        """Run it again, and have `serve` called where it reaches `resume`."""
        _waiting.append(serve)
        sys.argv = self.argv
        if self.module:
            runpy.run_module(self.module, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(self.path, run_name="__main__")


def running_script() -> Script | None:
    main = sys.modules["__main__"]
    path = getattr(main, "__file__", "")
    if main.__spec__:
        return Script(path, main.__spec__.name, sys.argv)
    return Script(path, None, sys.argv) if Path(path).is_file() else None


def is_waiting() -> bool:
    """Tell whether this is a worker process whose script has yet to reach `resume`."""
    return bool(_waiting)


def resume() -> None:
    _waiting.pop()()
