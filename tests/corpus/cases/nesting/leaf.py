import socket

import attrs


@attrs.frozen
class Endpoint:
    wire: socket.socket
