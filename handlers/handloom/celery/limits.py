"""What Celery cannot honour. Each is refused by name, and none is ignored."""

from collections.abc import Mapping

from handloom.dispatch.bindings import JobBinding
from handloom.errors import ConfigError

_HONOURED = frozenset({"delay", "at", "data", "queue", "expires"})
_DEFAULTS: dict[str, object] = {"when": "success", "priority": 0}
_REASONS = {
    "connection": "it cannot join transactions, so enqueue after the commit",
    **dict.fromkeys(["after", "when", "batch", "follow"], "it has none of Handloom's graphs"),
    "priority": "brokers disagree on what priorities mean, so use a queue",
}
NO_STATE = "it keeps no job state"


class CeleryUnsupportedError(ConfigError):
    """A feature needs a Handloom store, and the job goes through Celery."""

    def __init__(self, feature: str, reason: str = NO_STATE) -> None:
        super().__init__(feature, reason)

    def __str__(self) -> str:
        return "Celery cannot honour {}: {}".format(*self.args)


def check_policy(job: JobBinding) -> None:
    policy = job.policy
    declared = {
        "Steps or an Inbox": job.uses_steps,
        "cron=": policy.cron,
        "persist_data=": policy.persist_data,
        "exclusive=": policy.exclusive and not (policy.persist_data or policy.ordered),
        "ordered=": policy.ordered,
        "concurrency=": policy.concurrency,
        "rate=": policy.rate,
        "group_concurrency=": policy.group_concurrency,
        "group_rate=": policy.group_rate,
        "priority=": policy.priority,
        "Queue(concurrency=)": policy.queue.concurrency,
        "Queue(priority=)": policy.queue.priority,
    }
    if features := [feature for feature, value in declared.items() if value]:
        raise CeleryUnsupportedError(
            f"{', '.join(features)} on {job.name}",
            f"{NO_STATE}; leave this job on a store by naming the others in connect(jobs=...)",
        )


def check_options(job: JobBinding, options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if name not in _HONOURED and value is not None and value != _DEFAULTS.get(name):
            raise CeleryUnsupportedError(f"{name}= for {job.name}", _REASONS.get(name, NO_STATE))
