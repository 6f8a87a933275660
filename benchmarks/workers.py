"""Worker processes for any of the queues, and the way by which their jobs report back."""

import multiprocessing
import os
import struct
import time
from contextlib import ExitStack

import uvloop

_REPORT = struct.Struct("d")
# A plain fork would copy Awa's runtime without its threads.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["benchmarks.queues", "handloom.app", "handloom.worker.worker"])
_pipe = None


def report(since=0.0):
    """In a job: tell the benchmark the time, or how long it has been `since` another."""
    os.write(_pipe.fileno(), _REPORT.pack(time.monotonic() - since))


def _serve(kind, url, options, pipe):
    async def serve():
        queue = kind(url, **options)
        await queue.connect()
        await queue.serve()

    global _pipe
    _pipe = pipe
    uvloop.run(serve())


class Workers(ExitStack):
    """Processes that serve a queue, on uvloop as pgqueuer advises."""

    def __init__(self, queue, count=1):
        super().__init__()
        self._reports, pipe = map(self.enter_context, _processes.Pipe(duplex=False))
        arguments = (type(queue), queue.url, queue.options, pipe)
        self.processes = [_processes.Process(target=_serve, args=arguments) for _ in range(count)]
        for process in self.processes:
            process.start()
            self.callback(process.join)
            self.callback(process.kill)
        pipe.close()  # So that a wait for a report ends if they all die.

    def next_report(self):
        return _REPORT.unpack(os.read(self._reports.fileno(), _REPORT.size))[0]

    def reports_so_far(self):
        reports = []
        while self._reports.poll():
            data = os.read(self._reports.fileno(), 4096 * _REPORT.size)
            if not data:
                raise EOFError("the workers have died")
            reports += [each for (each,) in _REPORT.iter_unpack(data)]
        return reports
