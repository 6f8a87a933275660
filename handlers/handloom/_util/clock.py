"""A clock that tests move by hand. An app without one goes by its database's time."""

import time
from datetime import UTC, datetime

from handloom._util.durations import Duration, to_seconds
from handloom._util.moments import is_aware
from handloom.errors import ConfigError


class ManualClock:
    """Stands still until it is advanced. It starts at `start`, or else at the real time."""

    def __init__(self, start: datetime | None = None) -> None:
        if start is not None and not is_aware(start):
            raise ConfigError(f"a clock needs a start with a time zone, not {start}")
        self._time = float(int(time.time())) if start is None else start.timestamp()

    def time(self) -> float:
        """Seconds since the epoch."""
        return self._time

    def now(self) -> datetime:
        return datetime.fromtimestamp(self._time, UTC)

    def advance(self, by: Duration) -> None:
        self._time += to_seconds(by)
