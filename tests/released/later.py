"""A later release: today's code with one more migration. `python -m tests.released.later URL`."""

import subprocess
import sys
from unittest.mock import patch

from handloom.stores.operations import schema
from handloom.stores.store import Store
from tests.released.release import FIXTURES, HERE

MIGRATION = FIXTURES / "9000_later.sql"


def migrate(url):
    migrations = {**schema.migrations(), MIGRATION.stem: MIGRATION}
    store = Store(url)
    try:
        with patch.object(schema, "migrations", lambda: migrations):
            return store.migrate_sync()
    finally:
        store.close()


def start_migrating(url):
    command = [sys.executable, "-m", __name__, url]
    return subprocess.Popen(command, cwd=HERE.parents[1], stdout=subprocess.PIPE, text=True)


if __name__ == "__main__":
    print(*migrate(sys.argv[1]))
