"""Enqueueing from each kind of gunicorn worker, with an app that was opened before the fork."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from tests.support.relay import Relay

SITE = """
import os, sqlite3, time
from {package}.generated import App

app = App()
app.admin.counts_sync()

def site(environ, start_response):
    if environ["PATH_INFO"] == "/locking":
        own = sqlite3.connect(os.environ["HANDLOOM_STORE"].removeprefix("sqlite:///"))
        app.jobs.greet.enqueue_sync("inside", connection=own)
        start_response("200 OK", [])
        yield b"locked"
        time.sleep(0.3)
        own.commit()
        return
    handle = app.jobs.greet.enqueue_sync("hello")
    try:
        handle.result_sync(timeout=0.01)
    except TimeoutError:
        start_response("200 OK", [])
        yield b"stored"
"""


@contextmanager
def gunicorn(project, url, *options):
    (project.root / "site_under_test.py").write_text(SITE.format(package=project.package))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        server = project.start(
            *("gunicorn", "site_under_test:site", "--preload", "--no-control-socket", *options),
            *("--bind", f"fd://{listening.fileno()}", "--graceful-timeout", "1"),
            env={"HANDLOOM_STORE": url},
            pass_fds=[listening.fileno()],
        )
        address = f"http://127.0.0.1:{listening.getsockname()[1]}"
        try:
            with httpx.Client(base_url=address, timeout=30, trust_env=False) as client:
                yield client
        finally:
            server.terminate()
            server.communicate()


@pytest.mark.parametrize("kind", ["sync", "gthread --threads 4", "gevent"])
def test_requests_enqueue_before_and_after_a_dropped_connection(project, postgres_url, kind):
    with (
        Relay(postgres_url) as relay,
        gunicorn(project, relay.url, "--worker-class", *kind.split()) as client,
        ThreadPoolExecutor(4) as pool,
    ):
        for _ in range(2):
            assert {each.text for each in pool.map(client.get, ["/"] * 4)} == {"stored"}
            relay.drop()
    with project.App(postgres_url) as app:
        assert app.admin.counts_sync()["pending"] == 8


def test_a_greenlet_that_waits_for_sqlites_lock_lets_its_holder_finish(project, sqlite_url):
    with (
        gunicorn(project, sqlite_url, "--worker-class", "gevent") as client,
        client.stream("GET", "/locking"),
    ):
        assert client.get("/").text == "stored"
