"""Servers and workers in processes of their own."""

import socket
import subprocess
import time
from contextlib import contextmanager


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
