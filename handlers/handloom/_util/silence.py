"""For how long something has not answered, while whoever waits for it was able to look."""

from time import monotonic


class Silence:
    """A gap between looks counts up to `longest_gap`, since the watcher may have been paused."""

    def __init__(self, longest_gap: float, seconds: float = 0) -> None:
        self.seconds = seconds
        self._longest_gap = longest_gap
        self._looked_at = monotonic()

    def look(self) -> float:
        """Add the time since the last look, and return the seconds of silence."""
        before, self._looked_at = self._looked_at, monotonic()
        self.seconds += min(self._looked_at - before, self._longest_gap)
        return self.seconds

    def end(self) -> None:
        self.seconds = 0
