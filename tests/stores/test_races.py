"""Two things at once, with each held at the point where it could harm the other."""

import os
from concurrent.futures import ThreadPoolExecutor, wait

from handloom.stores.operations import inserting
from handloom.stores.store import Store
from tests.stores.driver import Driver, new_job


def test_a_repeated_insert_that_its_first_try_overtakes_succeeds(postgres_url):
    jobs = [new_job(group_key="a"), new_job(group_key="b")]
    with Driver(Store(postgres_url)) as db, Driver(Store(postgres_url)) as first_try:

        class Repeat(inserting.Insertion):
            in_doubt, shares_commit = True, False

            def start(self):
                operation = super().start()
                rows = yield next(operation)
                if not rows:  # It has looked for its jobs, and they arrive only now.
                    first_try.store.insert_sync(jobs)
                try:
                    while True:
                        rows = yield operation.send(rows)
                except StopIteration as stop:
                    return stop.value

        assert db.store.executor.run_sync(Repeat(jobs)) == [job.id for job in jobs]
        assert db.count() == 2


def test_a_new_file_is_not_opened_until_its_maker_has_closed_it(tmp_path, monkeypatch):
    """Closing any descriptor of a file drops all the locks that the process has on it."""
    path, close, opening, was_opened = tmp_path / "jobs.db", os.close, [], []
    maker, other = (Store(f"sqlite:///{path}").database for _ in range(2))

    def close_late(descriptor):
        if not opening and path.exists() and os.path.samestat(os.fstat(descriptor), path.stat()):
            opening.append(pool.submit(other.connect, create=True))
            was_opened.append(bool(wait(opening, 0.2).done))  # Waiting longer changes nothing.
        close(descriptor)

    with ThreadPoolExecutor() as pool, monkeypatch.context() as patch:
        patch.setattr(os, "close", close_late)
        patch.setattr("handloom.stores.backends.sqlite.database.SqliteConnection", lambda *_: None)
        maker.connect(create=True)
        opening[0].result()
    assert was_opened == [False]
