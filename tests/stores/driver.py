"""Drives a store as producers and workers do, one step at a time."""

from handloom._util.ids import new_id
from handloom.declarations.policy import JobPolicy
from handloom.stores.engine.queries import composed, single
from handloom.stores.operations.inspecting.jobs import history
from handloom.stores.records import NewJob, ServedJob, Settlement, WorkerProfile
from handloom.stores.session import Session


def new_job(name="job", payload="{}", **options):
    return NewJob(new_id(), payload, name, **options)


def ids(jobs):
    return [job.id for job in jobs]


class Worker:
    def __init__(self, session):
        self.session = session

    def exchange(self, slots=100, ahead=0):
        return self.session.exchange_sync([], [], slots, ahead)

    def claim(self, slots=100, ahead=0):
        return self.exchange(slots, ahead).jobs

    def succeed(self, *jobs):
        return self.session.exchange_sync(jobs, [], 0).lost

    def settle(self, job, verdict, **details):
        return self.session.exchange_sync([], [Settlement(job, verdict, **details)], 0).lost

    def run_one_by_one(self, at_most=100):
        """Return the jobs in the order in which a worker with one slot is given them."""
        done = []
        while len(done) < at_most and (jobs := self.claim(1)):
            self.succeed(*jobs)
            done += jobs
        return done

    def renew(self, *held):
        return self.session.renew(held).result()

    def maintain(self, *retention):
        return self.session.chores.maintain(*retention)

    def has_work(self):
        return self.session.has_work().result()


class Driver:
    def __init__(self, store):
        self.store = store
        self.run = store.run_sync
        self._workers = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self._workers:
            worker.session.abandon()
        self.store.close()

    def add(self, name="job", **options):
        return self.add_many(1, name, **options)[0]

    def add_many(self, count, name="job", **options):
        return self.store.insert_sync([new_job(name, **options) for _ in range(count)])

    def worker(self, jobs=None, *, contract="v1", queues=None, lease=30, **policy):
        """A worker that serves `jobs` (names with their options), or else just "job"."""
        served = [
            ServedJob(name, contract, JobPolicy(**options))
            for name, options in (jobs or {"job": policy}).items()
        ]
        self._workers.append(Worker(Session(self.store, WorkerProfile(served, queues, lease))))
        return self._workers[-1]

    def query(self, sql, **parameters):
        return self.run(single, composed(sql)(**parameters))

    def get(self, id, column="state"):
        rows = self.query(f"SELECT {column} FROM handloom_jobs WHERE id = :id", id=id)
        return rows[0][0] if rows else None

    def subscribe(self, wake):
        return self.store.subscribe(wake, self.store.executor.sibling())

    def count(self):
        return self.store.read_sync(single, composed("SELECT count(*) FROM handloom_jobs")())[0][0]

    def history(self, id):
        return self.store.read_sync(history, id)[0]
