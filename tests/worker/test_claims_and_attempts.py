"""A claim and an attempt are not one to one: a job may refire, or be claimed again once lost."""

import asyncio
import math
import threading

from handloom import RefireNow
from handloom.stores.operations import leases
from handloom.stores.session import Session
from tests.worker.conftest import Stage, eventually


async def test_a_refire_is_no_late_start_of_a_job_with_a_rate(scripted, monkeypatch):
    refires = []

    def body(execution):
        refires.append(execution.refire_count)
        if len(refires) == 1:
            raise RefireNow

    # The first run takes for ever, as far as its count against the rate is concerned.
    readings = iter([-math.inf, math.inf])
    monkeypatch.setattr("handloom.worker.late_starts.monotonic", lambda: next(readings, -math.inf))
    stage = Stage(scripted, "memory://")
    async with stage.app:
        record = await stage.play(body, job="rated", worker={"lease": "1h"})
    assert (record.state, refires) == ("succeeded", [0, 1])


async def test_a_lost_claim_does_not_interrupt_the_next_claim_of_its_job(stage, monkeypatch):
    runs, renewals, may_end = [], [], threading.Event()
    renew = Session.renew

    def noting(session, held):
        renewals.append(len(held))
        return renew(session, held)

    def body(execution):
        runs.append(execution)
        may_end.wait()

    monkeypatch.setattr(Session, "renew", noting)
    monkeypatch.setattr("handloom.worker.lease_keeper.LONGEST_RENEWAL_INTERVAL", 0.01)
    handle = await stage.enqueue(body, job="on_thread")
    draining = asyncio.create_task(stage.app.worker(lease="1h").drain())
    try:
        await eventually(lambda: runs)
        [worker] = await stage.app.admin.workers()
        await stage.app._wiring.storage.store.run(lambda: leases.hand_back(worker.id, crashed=True))
        # A renewal is asked for only once the answer to the one before has been acted on.
        await eventually(lambda: len(runs) == 2 and renewals.count(2) >= 2)
        assert [run.cancellation.reason for run in runs] == ["lease lost", None]
    finally:
        may_end.set()
        await draining
    assert (await stage.app.admin.get(handle.id)).state == "succeeded"
