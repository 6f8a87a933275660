"""A message in a worker's hands, and what happens to it when a process dies."""

import logging
import os
import threading
import time
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from celery import exceptions
from celery.worker.request import Request

from handloom.celery.visibility import keep_invisible

log = logging.getLogger("handloom.worker")

_ACK_WAIT = 10
"""Most seconds that a job on its last chance waits for the worker to acknowledge its message."""

_in_this_process: WeakValueDictionary[tuple[int, str], "Delivery"] = WeakValueDictionary()


class Delivery(Request):
    """Lives in the worker's main process, and so outlasts a pool process that is killed.

    Left alone, Celery drops a job at its hard time limit, and requeues one that crashes for ever.
    """

    _is_recovered = False
    _remove_copy: Callable[[], None] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        keep_invisible(self)

    def on_accepted(self, pid: Any, time_accepted: float) -> None:
        super().on_accepted(pid, time_accepted)
        task: Any = self.task
        if pid == os.getpid():
            _in_this_process[pid, self.id] = self
        elif not self.delivery_info["redelivered"] and task.consumer.is_last_chance(*self.args):
            self.acknowledge_early()

    def acknowledge_early(self) -> None:
        """Swap the message for a copy that no worker takes, so that no crash brings it back."""
        task: Any = self.task
        try:
            self._remove_copy = task.consumer.keep_copy(*self.args)
        except Exception:
            log.exception("%s %s cannot be set aside, so a crash repeats it", task.name, self.id)
        else:
            super().acknowledge()

    def acknowledge(self) -> None:
        super().acknowledge()
        remove, self._remove_copy = self._remove_copy, None
        try:
            if remove:
                remove()
        except Exception:  # Raised here, it would end the worker.
            log.exception("%s has ended, but its copy is still in the broker", self.id)

    def on_timeout(self, soft: bool, timeout: float) -> None:
        if not soft:
            self._recover(exceptions.TimeLimitExceeded(timeout))
        super().on_timeout(soft, timeout)

    def on_failure(
        self, exc_info: Any, send_failed_event: bool = True, return_ok: bool = False
    ) -> None:
        error = getattr(exc_info.exception, "exc", exc_info.exception)  # The pool may wrap it.
        killed = isinstance(error, exceptions.WorkerLostError | exceptions.TimeLimitExceeded)
        if killed and not return_ok:  # With `return_ok`, the task itself raised it.
            self._recover(error)
        super().on_failure(exc_info, send_failed_event, return_ok)

    def _recover(self, error: Exception) -> None:
        if self._is_recovered:  # A hard time limit is reported both as a timeout and as a failure.
            return
        self._is_recovered = True
        task: Any = self.task
        try:
            task.consumer.recover(*self.args, error)
        except Exception:
            log.exception("%s %s goes back to the broker as it came", task.name, self.id)
            self.reject(requeue=True)
        else:
            self.acknowledge()


def acknowledge_early(job_id: str) -> None:
    """On a pool with no processes of its own, return once the broker has been told."""
    delivery: Any = _in_this_process.get((os.getpid(), job_id))
    if delivery is None:
        return
    if threading.current_thread() is threading.main_thread():
        # On the solo pool, the loop that would send the acknowledgement is waiting for this task.
        delivery._on_ack = delivery.message.ack_log_error
    delivery.acknowledge_early()
    deadline = time.monotonic() + _ACK_WAIT
    while delivery.acknowledged and not delivery.message.acknowledged:
        if time.monotonic() > deadline:
            return
        time.sleep(0.02)
