"""A proxy to a test's own PostgreSQL server that can fail as networks and real proxies do."""

import select
import socket
from contextlib import suppress
from threading import Thread
from urllib.parse import urlsplit


class Relay:
    """`url` leads through it to the database at the given one."""

    def __init__(self, url):
        self._port = urlsplit(url).port
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}/", f":{self._server.getsockname()[1]}/")
        self.drop_reply_to = None
        """The next request with these bytes reaches the server, and then its connection breaks."""
        self._clients = set()
        self._muted = set()
        self._mutes_new = False
        Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()
        self.drop()

    def mute(self, *, new_too=False):
        """Keep the open connections open, but pass nothing on any more."""
        self._muted |= self._clients
        self._mutes_new = new_too

    def drop(self):
        """Break the open connections."""
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._server.accept()
                self._clients.add(client)
                if self._mutes_new:
                    self._muted.add(client)
                Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._port)) as far:
            for each in (client, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while True:
                source = select.select([client, far], [], [])[0][0]
                if not (data := source.recv(1 << 20)):
                    return
                if client in self._muted:
                    continue
                (far if source is client else client).sendall(data)
                if source is client and self.drop_reply_to and self.drop_reply_to in data:
                    self.drop_reply_to = None
                    far.recv(1 << 20)
                    return
