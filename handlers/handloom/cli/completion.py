"""`handloom completion`."""

import click
from click.shell_completion import shell_complete


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete verbs, options and job names.

    \b
    bash, in ~/.bashrc:    eval "$(handloom completion bash)"
    zsh, in ~/.zshrc:      eval "$(handloom completion zsh)"
    fish, in config.fish:  handloom completion fish | source
    """
    shell_complete(ctx.find_root().command, {}, "handloom", "_HANDLOOM_COMPLETE", f"{shell}_source")
