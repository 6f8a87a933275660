"""Servers and workers in processes of their own."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


def find_program(name, package):
    """Skip the test if the program is not installed, but fail in CI, where it must be."""
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: float(p.parent.name))
    folders = [*map(str, reversed(versions)), os.environ.get("PATH", ""), "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if found is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{name} is not installed; on Debian or Ubuntu: apt-get install {package}")
    return found


def eventually(check):
    """Return what `check` returns, once that is true."""
    deadline = time.monotonic() + 90
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


@contextmanager
def running(command, log, *, port=None, **options):
    """Run a program with its output in a file, and wait until it listens on `port`."""
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)

    def listens():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        if port:
            eventually(listens)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()
