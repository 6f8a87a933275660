"""The exceptions with which a job, or a middleware around it, steers what happens next."""

from handloom._util.durations import Duration, to_seconds


class Signal(Exception):
    """Base of the steering exceptions, so that a middleware can let them all pass."""


class Retry(Signal):
    """Fail this attempt and try again `after` a given time, or after the job's usual backoff.

    It spends an attempt, so on the last one the job ends `failed`. Neither `retry_on` nor
    `no_retry_on` applies to it.
    """

    def __init__(
        self, after: Duration | None = None, *, reason: str = "asked for another attempt"
    ) -> None:
        super().__init__(reason)
        self.after = None if after is None else to_seconds(after)


class Snooze(Signal):
    """Put the job back, to run `after` a given time. It spends no attempt and is no failure."""

    def __init__(self, after: Duration) -> None:
        super().__init__(after)
        self.after = to_seconds(after)


class Abort(Signal):
    """End the job as `failed` now, whatever attempts it has left."""


class RefireNow(Signal):
    """Run the job again at once, in the same slot and attempt, with a new scope.

    Past the worker's `max_refires` it counts as an ordinary failure.
    """


class Unschedule(Signal):
    """End this job normally and remove its trigger, or with `all_triggers` all of the job's."""

    def __init__(self, *, all_triggers: bool = False) -> None:
        super().__init__()
        self.all_triggers = all_triggers
