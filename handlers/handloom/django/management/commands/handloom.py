"""`manage.py handloom worker`, and the command's other verbs."""

import argparse
import os
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from handloom.cli import main
from handloom.django.wiring import app_reference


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
        # A test drains with `call_command`, and another process would open the real database.
        in_this_process = "--drain" in arguments and not self._is_typed
        defaults = {"worker": {"processes": 0}} if in_this_process else None
        try:
            main(arguments, prog_name="manage.py handloom", default_map=defaults)
        except SystemExit as end:
            if end.code:
                status = end.code if isinstance(end.code, int) else 1
                raise CommandError("handloom did not succeed", returncode=status) from None
