from datetime import timedelta
from itertools import pairwise

from handloom import Every
from tests.support.processes import eventually


def test_three_workers_one_of_them_killed_make_exactly_one_job_a_tick(project, store_url):
    command = ("handloom", "worker", "--store", store_url, "--lease", "2s")
    with project.App(store_url) as app:
        workers = [project.start(*command) for _ in range(3)]
        try:
            eventually(lambda: len(app.admin.workers_sync()) == 3)
            app.jobs.tick.add_trigger_sync("every-second", Every("1s"))
            eventually(lambda: len(app.admin.list_sync()) >= 2)
            workers[0].kill()
            eventually(lambda: len(app.admin.list_sync()) >= 4)
        finally:
            for worker in workers:
                worker.kill()
                worker.communicate()
        ticks = sorted(job.tick_at for job in app.admin.list_sync())
    assert {later - earlier for earlier, later in pairwise(ticks)} == {timedelta(seconds=1)}
