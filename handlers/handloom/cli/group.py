"""A click group that knows its verbs by name, and turns our errors into sentences."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from handloom._util.suggestions import did_you_mean
from handloom._util.text import inert
from handloom.errors import HandloomError, StaleCodeError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class Verb(NamedTuple):
    module: str
    """The module whose `command` implements the verb."""
    summary: str
    """Kept here, so that `--help` and completion import no verb."""


class VerbGroup(click.Group):
    def __init__(self, name: str, *, help: str, sections: dict[str, dict[str, Verb]]) -> None:
        super().__init__(name, help=help, context_settings={"help_option_names": ["-h", "--help"]})
        click.version_option(package_name="handloom", message="%(package)s %(version)s")(self)
        self._sections = sections
        self._verbs = {name: verb for verbs in sections.values() for name, verb in verbs.items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._verbs)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._verbs:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"No such command {cmd_name!r}{did_you_mean(cmd_name, self._verbs)}")
        command: click.Command = import_module(self._verbs[cmd_name].module).command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self._verbs))
        for title, verbs in self._sections.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), v.summary) for name, v in verbs.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        verbs = [
            CompletionItem(name, help=verb.summary)
            for name, verb in self._verbs.items()
            if name.startswith(incomplete)
        ]
        return verbs + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HandloomError as error:
            raise as_sentence(error) from error


def as_sentence(error: HandloomError) -> click.ClickException:
    message = str(error)
    if isinstance(error, StaleCodeError):  # Only the generator knows if it could help.
        message = import_module("handloom_codegen.commands.loading").explain_stale(error)
    return click.ClickException(inert(message, multiline=True))
