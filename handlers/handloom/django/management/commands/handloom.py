"""`manage.py handloom worker`, and the command's other verbs."""

import argparse
import os
import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import connections

from handloom.cli import main
from handloom.django.wiring import app_reference
from handloom.supervision import script
from handloom.supervision.child import Child


class Command(BaseCommand):
    help = "Runs a verb of the handloom command, such as worker or jobs, on this project's App."
    # They import every view, which `generate` must be able to do without.
    requires_system_checks = ()
    _is_typed = False

    def run_from_argv(self, argv: list[str]) -> None:
        self._is_typed = True
        super().run_from_argv(argv)

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("arguments", nargs=argparse.REMAINDER, metavar="VERB ...")

    def handle(self, *_: Any, **options: Any) -> None:
        # Through the environment, which the processes of `worker` inherit.
        os.environ["HANDLOOM_APP"] = app_reference()
        # manage.py has acted on these already, wherever they stand.
        djangos = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        djangos.add_argument("--settings")
        djangos.add_argument("--pythonpath")
        arguments = djangos.parse_known_args(options["arguments"])[1]
        if self._is_typed and _is_supervisor(arguments):
            if script.is_waiting():
                script.resume()
                return
            Child.script = script.running_script()
            # On Windows, `exec` ends the process that a service manager watches.
            if sys.platform != "win32":
                _start_afresh(arguments)
        # A test drains with `call_command`, and another process would open the real database.
        in_this_process = "--drain" in arguments and not self._is_typed
        defaults = {"worker": {"processes": 0}} if in_this_process else None
        try:
            main(arguments, prog_name="manage.py handloom", default_map=defaults)
        except SystemExit as end:
            if end.code:
                status = end.code if isinstance(end.code, int) else 1
                raise CommandError("handloom did not succeed", returncode=status) from None


def _is_supervisor(arguments: list[str]) -> bool:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--processes", nargs="?")
    return arguments[:1] == ["worker"] and parser.parse_known_args(arguments)[0].processes != "0"


def _start_afresh(arguments: list[str]) -> None:
    """Become a process that has not loaded the site, and so holds none of its ports or threads."""
    connections.close_all()
    sys.stdout.flush()
    program = (
        f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; "
        f"from handloom.supervision.child import Child, Script; Child.script = {Child.script!a}; "
        "from handloom.cli import main; main(sys.argv[2:], prog_name='manage.py handloom')"
    )
    os.execv(sys.executable, [sys.executable, "-c", program, "handloom", *arguments])
