"""A relay on loopback that delays what passes through it, as a network would."""

import multiprocessing
import queue
import socket
import threading
import time
from contextlib import contextmanager, suppress


def _carry(source, target, seconds):
    """Data waits in line, so that the delay does not limit how much gets through."""

    def deliver():
        with suppress(OSError):
            for due, data in iter(line.get, None):
                time.sleep(max(due - time.monotonic(), 0))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    line = queue.SimpleQueue()
    threading.Thread(target=deliver).start()
    with suppress(OSError):
        while data := source.recv(1 << 16):
            line.put((time.monotonic() + seconds, data))
    line.put(None)


def _serve(listener, port, round_trip):
    while True:
        ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
        for source, target in (ends, ends[::-1]):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_carry, args=(source, target, round_trip / 2)).start()


@contextmanager
def delayed(port, round_trip):
    """Give a port that leads to `port` and back in `round_trip` more seconds."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = (listener, port, round_trip)
        relay = multiprocessing.get_context("spawn").Process(target=_serve, args=arguments)
        relay.start()
        try:
            yield listener.getsockname()[1]
        finally:
            relay.kill()
            relay.join()
