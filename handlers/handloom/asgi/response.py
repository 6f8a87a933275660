"""Finding the message that completes a response, while it can still become a 500."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any, TypeAlias

Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]
Application: TypeAlias = Callable[..., Awaitable[None]]


class Response:
    """Passes a response on, and leaves the message that completes it to `on_end`."""

    def __init__(self, send: Send, on_end: Send) -> None:
        self.status = 200
        self._send = send
        self._on_end = on_end
        self._held_start: Message | None = None
        self._bytes_left = float("inf")

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            headers = message["headers"] = list(message.get("headers", ()))
            lengths = [value for name, value in headers if name.lower() == b"content-length"]
            # With no length this is a stream, whose first chunk may be long in coming.
            if lengths or self.status in (204, 304):
                self._held_start, self._bytes_left = message, int(lengths[0]) if lengths else 0
                return
        elif message["type"] in ("http.response.body", "http.response.pathsend"):
            self._bytes_left -= len(message.get("body", b""))
            if not (message.get("more_body") and self._bytes_left > 0):
                await self._on_end(message)
                return
        await self.pass_on(message)

    async def pass_on(self, message: Message) -> None:
        start, self._held_start = self._held_start, None
        if start:
            await self._send(start)
        await self._send(message)
