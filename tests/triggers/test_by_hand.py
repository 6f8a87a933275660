"""A trigger that an operator runs makes the same job as its ticks do."""

from datetime import timedelta

from handloom import Every
from handloom.stores.engine.queries import composed, single
from handloom.testing import Harness

JOBS = """
    import attrs
    from handloom import Inbox, Injected, job

    @attrs.frozen
    class Approval: ...

    @job(expires="5m")
    def code() -> None: ...

    @job(ordered=True, cron="0 3 * * *")
    def nightly() -> None: ...

    @job
    def plain() -> None: ...

    @job
    def waits(inbox: Injected[Inbox[Approval]]) -> None: ...
"""


def test_a_first_run_expires_and_is_kept_from_old_workers(make_project, store_url):
    project = make_project({"jobs.py": JOBS}).generate()
    with Harness(project.App, store=store_url) as harness:
        app = harness.app
        for name in ("code", "plain", "waits"):
            getattr(app.jobs, name).add_trigger_sync("daily", Every("1d"))
        code, *_ = [app.admin.triggers.run_sync(x, "daily") for x in ("code", "plain", "waits")]
        harness.clock.advance(timedelta(minutes=6))
        harness.drain_sync()
        app.admin.triggers.run_sync("nightly", "@cron")

        rows = composed("SELECT name, place IS NOT NULL FROM handloom_jobs")
        in_line = dict(app._wiring.storage.store.read_sync(single, rows()))
        assert in_line == {"code@2": False, "nightly@2": True, "plain": False, "waits@2": False}
        assert app.admin.get_sync(code).state == "skipped"
