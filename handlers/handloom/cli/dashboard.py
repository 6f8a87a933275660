"""`handloom dashboard`."""

import socket
from importlib.util import find_spec
from ipaddress import ip_address

import click

from handloom._util.text import inert
from handloom.cli.target import Target, pass_target
from handloom.errors import ConfigError


@click.command("dashboard")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8321,
    show_default=True,
    help="0 takes any free one.",
)
@click.option("--read-only", is_flag=True, help="Refuse every change.")
@pass_target
def command(target: Target, host: str, port: int, read_only: bool) -> None:
    """Serve the dashboard, to whoever has the URL that this prints."""
    if not all(map(find_spec, ("starlette", "jinja2", "uvicorn"))):
        raise ConfigError("the dashboard needs its extra; install handloom[dashboard]")
    import uvicorn

    from handloom.dashboard.standalone import Standalone

    with target.open_admin() as admin:
        admin.now_sync()  # A store that cannot be reached fails here, not on the first page.
        with _listen(host, port) as listener:
            dashboard = Standalone(admin, read_only=read_only)
            address, port = listener.getsockname()[:2]
            place = f"[{address}]" if listener.family == socket.AF_INET6 else address
            click.echo(f"Dashboard: http://{place}:{port}/?token={dashboard.token}")
            click.echo(inert(f"Store: {admin.store.description}"))
            if not ip_address(address).is_loopback:
                click.echo("Warning: the token crosses the network unencrypted.", err=True)
            # No access log: it would record the token, and a line for each live update.
            config = uvicorn.Config(
                dashboard, access_log=False, log_level="warning", ws="none", lifespan="off"
            )
            try:
                uvicorn.Server(config).run([listener])
            except KeyboardInterrupt:
                click.echo("Stopped.")


def _listen(host: str, port: int) -> socket.socket:
    """Bind before printing the URL, so that it works as soon as it shows."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigError(
            f"cannot listen on {host}:{port}: {error.strerror}; choose another --port or --host"
        ) from None
    # Connections inherit this. Without it each response waits for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
