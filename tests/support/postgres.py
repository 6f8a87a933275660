"""Throw-away PostgreSQL clusters, made from the installed binaries, and the fixtures for stores.

Each pytest process has one shared cluster, in which every test gets a database of its own. A test
that stops or restarts the server asks for `private_cluster`.
"""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import psycopg
import pytest

from handloom.stores.operations import schema
from handloom.stores.store import Store
from tests.support.ports import free_port
from tests.support.processes import find_program

# PostgreSQL and PgBouncer refuse to run as root.
_ACCOUNT = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}


class Cluster:
    """A running server. Unless it is `durable`, it neither waits for the disk nor vacuums."""

    def __init__(self, *, durable=False):
        initdb = find_program("initdb", "postgresql")
        self.folder = Path(tempfile.mkdtemp(prefix="handloom-postgres-"))
        if _ACCOUNT:
            shutil.chown(self.folder, **_ACCOUNT)
        self.port = free_port()
        self._durable = durable
        self._databases = count(1)
        options = ["--no-sync", "--auth=trust", "--username=handloom", "--encoding=UTF8"]
        command = [initdb, *options, "--locale=C", "data"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **_ACCOUNT)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def url(self, database="postgres", port=None):
        return f"postgresql://handloom@127.0.0.1:{port or self.port}/{database}"

    def execute(self, sql, parameters=None):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else None

    def create_database(self, template="template1"):
        """Return the URL of a new database, which is empty unless its template is not."""
        name = f"test_{next(self._databases)}"
        self._admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def drop_database(self, url):
        self._admin.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def start(self):
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": self.folder,
            "fsync": self._durable,
            # Its visit, once a minute, would change the plans and the work that tests count.
            "autovacuum": self._durable,
            "max_connections": 400,
            "max_prepared_transactions": 4,
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        command = [find_program("postgres", "postgresql"), "-D", "data", *options]
        self._server = self._serve(command, self.url())
        self._admin = psycopg.connect(self.url(), autocommit=True)

    def stop(self, *, crash=False):
        """Shut down fast or, with `crash`, so abruptly that the next start has to recover."""
        self._admin.close()
        self._server.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._server.wait()

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        self.start()

    @contextmanager
    def pooler(self, url):
        """Give the URL of the same database behind PgBouncer in transaction mode."""
        program, port = find_program("pgbouncer", "pgbouncer"), free_port()
        settings = self.folder / f"pgbouncer-{port}.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=handloom\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n"
            "server_round_robin = 1\n"
        )
        pooled = self.url(url.rpartition("/")[2], port)
        process = self._serve([program, settings], pooled)
        try:
            yield pooled
        finally:
            process.kill()
            process.wait()

    def _serve(self, command, url):
        log = self.folder / "log"
        with log.open("a") as output:
            process = subprocess.Popen(
                command, cwd=self.folder, stdout=output, stderr=output, **_ACCOUNT
            )
        while process.poll() is None:
            try:
                psycopg.connect(url).close()
            except psycopg.OperationalError:
                time.sleep(0.02)
            else:
                return process
        raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as shared:
        yield shared


@pytest.fixture
def private_cluster():
    with Cluster() as private:
        yield private


@pytest.fixture
def postgres_url(cluster):
    url = cluster.create_database()
    yield url
    cluster.drop_database(url)


@pytest.fixture
def pgbouncer_url(cluster, postgres_url):
    with cluster.pooler(postgres_url) as url:
        yield url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/jobs.db"


@pytest.fixture(scope="session")
def migrated_template(cluster):
    url = cluster.create_database()
    with closing(Store(url)) as store:
        store.run_sync(schema.require_current)
    return url.rpartition("/")[2]


@pytest.fixture
def migrated_postgres_url(cluster, migrated_template):
    """Copying the tables costs half as much as making them."""
    url = cluster.create_database(migrated_template)
    yield url
    cluster.drop_database(url)


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request):
    """The URL of a store with no jobs, once for each kind."""
    name = "sqlite_url" if request.param == "sqlite" else "migrated_postgres_url"
    return request.getfixturevalue(name)


@pytest.fixture(params=["sqlite", "postgres"])
def new_store_url(request):
    """The same, but sure to have no tables yet."""
    return request.getfixturevalue(f"{request.param}_url")
