"""Keeps several worker processes running."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from handloom.worker.process import CANNOT_SERVE, on_stop_signals

log = logging.getLogger("handloom.worker")

LOOK_INTERVAL = 0.1
"""How soon the supervisor notices a stop or a change of source. Exits wake it at once."""

RESTART_INTERVAL = 0.5
"""The least time between two starts in one place, so that a crash loop leaves the CPU alone."""


class Supervisor:
    """Runs `serve(index)` in several processes, and starts again any that dies.

    `serve` must be picklable. A process that exits with `CANNOT_SERVE` would only do so again,
    and one that exits with 0 while `draining` has finished; neither is replaced.
    """

    def __init__(self, serve: Callable[[int], None], processes: int, *, draining: bool) -> None:
        self._serve = serve
        self._processes = processes
        self._draining = draining
        self._children: dict[int, BaseProcess] = {}
        self._started_at: dict[int, float] = {}
        self._stopping = False
        self._failed = False

    def run(self) -> int:
        """Supervise until told to stop or no process is left, and return an exit status."""
        with on_stop_signals(self._stop):
            self._start_all()
            while self._children and not (self._stopping or self._failed):
                self._replace_the_dead()
            self._end_all()
        return int(self._failed)

    def run_reloading(self, changes: Iterator[object]) -> int:
        """Supervise until told to stop, starting afresh whenever `changes` yields a true value."""
        with on_stop_signals(self._stop):
            self._start_all()
            while not self._stopping:
                if next(changes):
                    log.info("Source changed; restarting")
                    self._end_all()
                    self._start_all()
                self._replace_the_dead()
            self._end_all()
        return 0

    def _stop(self) -> None:
        if self._stopping:  # the second signal cuts the grace period short
            self._signal_all()
        self._stopping = True

    def _start_all(self) -> None:
        for index in range(self._processes):
            self._start(index)

    def _start(self, index: int) -> None:
        # Spawned, not forked: a child must import today's source and inherit no locks.
        child = multiprocessing.get_context("spawn").Process(
            target=_serve_supervised, args=(self._serve, index)
        )
        child.start()
        self._children[index], self._started_at[index] = child, time.monotonic()

    def _replace_the_dead(self) -> None:
        wait([c.sentinel for c in self._children.values() if c.is_alive()], LOOK_INTERVAL)
        for index, child in list(self._children.items()):
            if child.is_alive() or self._stopping:
                continue
            if child.exitcode == CANNOT_SERVE or (child.exitcode == 0 and self._draining):
                self._failed |= child.exitcode == CANNOT_SERVE
                del self._children[index]
            elif time.monotonic() - self._started_at[index] >= RESTART_INTERVAL:
                log.warning(
                    "Process %s ended with status %s; replacing it", child.pid, child.exitcode
                )
                self._start(index)

    def _signal_all(self) -> None:
        for child in self._children.values():
            child.terminate()

    def _end_all(self) -> None:
        self._signal_all()
        for child in self._children.values():
            child.join()
        self._children.clear()


def _serve_supervised(serve: Callable[[int], None], index: int) -> None:
    # Ctrl-C reaches the whole process group. Heeding it as well as the supervisor's SIGTERM
    # would count as the second signal.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    serve(index)


def _stop_when_orphaned() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
