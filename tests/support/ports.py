"""Ports for the servers that tests start."""

import atexit
import socket

# The system hands out none of these by itself, to a connection or to a server that asks for any.
_CANDIDATES = iter(range(20_000, 32_768))


def free_port():
    """Return a port that stays this process's own, also while its server starts or restarts.

    Other runners learn that it is taken from a UDP socket with the same number, which leaves the
    TCP port free.
    """
    for port in _CANDIDATES:
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            atexit.register(claim.close)
            return port
    raise RuntimeError("no port is free")
