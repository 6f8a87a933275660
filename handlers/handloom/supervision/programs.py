"""The programs that a worker process's jobs have started."""

import os
import signal
import sys
import time
from collections.abc import Container
from contextlib import suppress

import psutil

CLOCK_SLACK = 1.1
"""Linux counts a process's start from a boot time that it gives in whole seconds."""


def lead_new_session() -> None:
    """Let the programs be found after this process has died, and keep Ctrl-C from them."""
    if sys.platform != "win32":
        os.setsid()


def any_younger_than(seconds: float) -> bool:
    since = time.time() - seconds - CLOCK_SLACK
    for program in _started_by(os.getpid()):
        with suppress(psutil.NoSuchProcess):
            if program.create_time() >= since and program.status() != psutil.STATUS_ZOMBIE:
                return True
    return False


def kill_with_programs(pid: int) -> None:
    """Kill a worker process, which may be dead or the caller, and all that it has started."""
    for program in _started_by(pid):
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            program.kill()
    with suppress(ProcessLookupError, PermissionError, psutil.NoSuchProcess):
        if sys.platform == "win32":
            psutil.Process(pid).kill()
        else:
            os.killpg(pid, signal.SIGKILL)


def reap_orphans(own: Container[int | None]) -> None:
    """Process 1 of a container adopts each orphan, which stays a zombie until it is waited for."""
    if sys.platform == "linux" and os.getpid() == 1:
        with suppress(ChildProcessError):
            # Look before taking, since multiprocessing needs the statuses of its `own` processes.
            while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if ended.si_pid in own:
                    return
                os.waitpid(ended.si_pid, 0)


def _started_by(pid: int) -> set[psutil.Process]:
    """Return its descendants, and those in its session that have lost their parent."""
    found: set[psutil.Process] = set()
    with suppress(psutil.NoSuchProcess):
        found.update(psutil.Process(pid).children(recursive=True))
    if sys.platform != "win32":
        for other in psutil.pids():
            with suppress(OSError, psutil.NoSuchProcess):
                if other not in (0, pid) and os.getsid(other) == pid:
                    found.add(psutil.Process(other))
    return found
