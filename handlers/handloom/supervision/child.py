"""A worker process from the outside: what its supervisor knows of it, and can do to it."""

import math
import multiprocessing
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar

from handloom._util.silence import Silence
from handloom._util.threads import in_thread
from handloom.stores.records import ClaimedJob, Settlement
from handloom.supervision import messages, programs
from handloom.supervision.messages import PULSE_INTERVAL, ChildConfig, EndedAttempt, Message
from handloom.supervision.script import Script
from handloom.supervision.supervised import Main, enter


class Child:
    script: ClassVar[Script | None] = None
    """What each process runs first, if a framework's command started the supervisor."""

    def __init__(
        self, main: Main, config: ChildConfig, on_attempts: Callable[[list[EndedAttempt]], None]
    ) -> None:
        self.config = config
        self.store_url: str | None = None
        """Known once it is ready."""
        self.worker_id: str | None = None
        self.healthy = False
        self.retiring = False
        self.finished = False
        self.refusal: int | None = None
        """The exit status that it gave for not being able to serve."""
        self.ends: list[Settlement] | None = None
        """What to record once it is dead, if it has given up."""
        self.kill_at = math.inf
        self.suspects: deque[list[ClaimedJob]] = deque()
        """Jobs that it wants other processes to take over."""
        self._on_attempts = on_attempts
        # Spawned, not forked: a child must import today's source and inherit no locks.
        spawning = multiprocessing.get_context("spawn")
        self._pipe, theirs = spawning.Pipe()
        self.process = spawning.Process(target=enter, args=(main, config, theirs, self.script))
        with theirs:
            self.process.start()
        self._silence = Silence(PULSE_INTERVAL, -math.inf)
        # On a thread, because a process may freeze in the middle of a message.
        self._reading = in_thread("child", self._read)

    def _read(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._take_in(self._pipe.recv())

    def _take_in(self, message: Message) -> None:
        match message:
            case messages.Pulse(healthy, attempts):
                self.healthy = healthy and self.worker_id is not None
                if self.store_url:  # An import may hold the GIL for long.
                    self._silence.end()
                self._on_attempts(attempts)
            case messages.Ready(store_url):
                self.store_url = store_url
                self._silence.end()
            case messages.Serving(worker_id):
                self.worker_id, self.healthy = worker_id, True
            case messages.Suspects(jobs):
                self.suspects.append(jobs)
            case messages.Retiring():
                self.retiring = True
            case messages.GivingUp(ends):
                self.ends = ends
            case messages.Finished():
                self.finished = True
            case messages.CannotServe(status):
                self.refusal = status

    def silence(self) -> float:
        """Return the seconds since its last pulse. They are negative until it is ready."""
        return self._silence.look()

    def stop(self, *, at_once: bool) -> None:
        """Ask by the pipe, since Windows has no signal that leaves a process time to stop."""
        with suppress(OSError):  # It has ended.
            self._pipe.send(at_once)

    def kill_within(self, seconds: float) -> None:
        self.kill_at = min(self.kill_at, time.monotonic() + seconds)

    def kill(self) -> None:
        if self.process.pid:
            programs.kill_with_programs(self.process.pid)
        self.process.kill()  # It may not lead a session yet.

    def close(self) -> None:
        """Read its last messages, and end the programs of any job that died with it."""
        with suppress(TimeoutError):  # A job's fork may hold the pipe open.
            self._reading.result(PULSE_INTERVAL)
        if not self.finished:
            self.kill()
