"""`handloom jobs`."""

import click

from handloom.cli.jobs.change import cancel, delete, restart, retry, run
from handloom.cli.jobs.read import counts, failures, list_jobs, show

command = click.Group(
    "jobs",
    [list_jobs, show, counts, failures, retry, restart, run, cancel, delete],
    help="See what jobs did, and repair what failed.",
)
