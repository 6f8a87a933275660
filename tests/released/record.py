"""Makes the fixtures with the first release's code: `python -m tests.released.record`.

They stand for what users have stored. Record them again only to add a case, never to mend a test.
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.released.release import FIXTURES, ReleasedDepot
from tests.support.databases import connect, kind_of
from tests.support.postgres import Cluster
from tests.support.processes import find_program


def dump(url):
    if kind_of(url) == "sqlite":
        with connect(url) as connection:
            return "\n".join(connection.iterdump()) + "\n"
    command = [find_program("pg_dump", "postgresql"), "--inserts", "--no-owner", url]
    text = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    # Comments, psql's own commands and settings differ from one version of the server to the next.
    return re.sub(r"(?m)^(--.*|\\(un)?restrict .*|SET .*|SELECT pg_catalog\..*|)\n", "", text)


def record(folder, postgres_url):
    depot = ReleasedDepot(folder)

    def save(name, text):
        (FIXTURES / name).parent.mkdir(exist_ok=True)
        (FIXTURES / name).write_text(text.replace(str(folder), "/srv"), "utf-8")

    shutil.copy(depot.root / "depot/generated/contracts.json", FIXTURES)
    save("celery.json", depot.output("python", "fill.py", "celery"))
    for url in (f"sqlite:///{folder}/jobs.db", postgres_url):
        kind = kind_of(url)
        save(f"{kind}/ids.json", depot.output("python", "fill.py", "jobs", url))
        depot.output("python", "fill.py", "crash", url)
        save(f"{kind}/listing.jsonl", depot.output("python", "listing.py", url))
        save(f"{kind}/store.sql", dump(url))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
        record(Path(folder), cluster.create_database())
