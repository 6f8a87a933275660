import socket
from collections.abc import Callable
from typing import ClassVar

import attrs


@attrs.frozen
class Endpoint:
    wire: socket.socket


@attrs.define(order=True)
class Rank:
    place: int
    __lt__: ClassVar[Callable[..., bool]]
