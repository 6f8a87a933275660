"""Keeps several worker processes running."""

import logging
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait

from handloom.worker.process import CANNOT_SERVE, ENDED, on_stop_signals

log = logging.getLogger("handloom.worker")

LOOK_INTERVAL = 0.1
"""How soon the supervisor notices a stop or a change of source. Exits wake it at once."""

RESTART_INTERVAL = 0.5
"""The least time between two starts in one place, so that a crash loop leaves the CPU alone."""

PULSE_INTERVAL = 0.5

LEAST_SILENCE = 3.0
"""However short the lease, a busy machine can keep a healthy process quiet for a while."""


class Supervisor:
    """Runs `serve(index)` in several processes, and starts again any that dies.

    `serve` must be picklable. A process that exits with `CANNOT_SERVE` would only do so again,
    and one whose `serve` returns while `draining` is done; neither is replaced. One in which no
    thread has run for a whole `lease` is killed, as its jobs are about to run elsewhere.
    """

    def __init__(
        self, serve: Callable[[int], None], processes: int, *, draining: bool, lease: float
    ) -> None:
        self._serve = serve
        self._processes = processes
        self._draining = draining
        self._longest_silence = max(lease, LEAST_SILENCE)
        self._children: dict[int, _Child] = {}
        self._stopping = False
        self._failed = False

    def run(self, on_ready: Callable[[], None]) -> int:
        """Supervise until told to stop or no process is left, and return an exit status."""
        with on_stop_signals(self._stop):
            on_ready()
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
        if not self._stopping:
            self._children = {index: _Child(self._serve, index) for index in range(self._processes)}

    def _watch(self) -> bool:
        """Wait a moment, kill the children that have seized up, and say whether any was alive."""
        alive = [child for child in self._children.values() if child.process.is_alive()]
        if wait([child.process.sentinel for child in alive], LOOK_INTERVAL):
            time.sleep(LOOK_INTERVAL / 10)  # a process closes its files a little before it ends
        for child in alive:
            if child.silence() > self._longest_silence:
                log.warning("Process %s does not respond; killing it", child.process.pid)
                child.process.kill()
        return bool(alive)

    def _replace_the_dead(self) -> None:
        self._watch()
        for index, child in list(self._children.items()):
            pid, status = child.process.pid, child.process.exitcode
            if status is None or self._stopping:
                continue
            if status == CANNOT_SERVE or (status == ENDED and self._draining):
                self._failed |= status == CANNOT_SERVE
                del self._children[index]
            elif time.monotonic() - child.started_at >= RESTART_INTERVAL:
                log.warning("Process %s ended with status %s; replacing it", pid, status)
                self._children[index] = _Child(self._serve, index)

    def _signal_all(self) -> None:
        for child in self._children.values():
            child.process.terminate()

    def _end_all(self) -> None:
        if self._stopping:
            log.info("Stopping")
        self._signal_all()
        while self._watch():
            pass
        self._children = {}


class _Child:
    def __init__(self, serve: Callable[[int], None], index: int) -> None:
        # Spawned, not forked: a child must import today's source and inherit no locks.
        spawning = multiprocessing.get_context("spawn")
        self._pulses, pulse = spawning.Pipe(duplex=False)
        self.process = spawning.Process(target=_serve_supervised, args=(serve, index, pulse))
        with pulse:
            self.process.start()
        self.started_at = self._looked_at = time.monotonic()
        self._silence = -math.inf

    def silence(self) -> float:
        """Return the seconds since its last pulse. They are negative until its first."""
        before, self._looked_at = self._looked_at, time.monotonic()
        # A long gap between looks means that the supervisor was suspended too.
        self._silence += min(self._looked_at - before, PULSE_INTERVAL)
        try:
            while self._pulses.poll():
                self._pulses.recv_bytes()
                self._silence = 0
        except EOFError:  # it is exiting
            return 0
        return self._silence


def _serve_supervised(serve: Callable[[int], None], index: int, pulse: Connection) -> None:
    # Ctrl-C reaches the whole process group, and it is the supervisor's to pass on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.set_inheritable(pulse.fileno(), False)
    threading.Thread(target=_beat_until_orphaned, args=(pulse,), daemon=True).start()
    serve(index)
    sys.exit(ENDED)


def _beat_until_orphaned(pulse: Connection) -> None:
    try:
        while True:
            pulse.send_bytes(b"")
            time.sleep(PULSE_INTERVAL)
    except BrokenPipeError:
        os.kill(os.getpid(), signal.SIGTERM)
