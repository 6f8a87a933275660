"""Whether the calling code runs on an event loop."""

import asyncio


def in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
