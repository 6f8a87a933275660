from datetime import timedelta

import pytest

from handloom import Backoff, ConfigError, Queue, compose, handler, job, service, uses_context


@pytest.mark.parametrize(
    "decorator",
    [handler, handler(), job, job(name="x"), service, service(), uses_context(), compose(job)],
)
def test_a_decorator_returns_the_class_itself(decorator):
    class Target:
        pass

    assert decorator(Target) is Target


@pytest.mark.parametrize(
    ("duration", "seconds"),
    [
        ("90s", 90),
        ("1h30m", 5400),
        ("1h 30m", 5400),
        ("250ms", 0.25),
        (2, 2),
        (timedelta(1), 86400),
    ],
)
def test_durations(duration, seconds):
    assert Backoff.fixed(duration)(1) == seconds


@pytest.mark.parametrize("duration", ["", "10", "soon", "1x", "-1s", -1, True, float("nan"), 1e300])
def test_what_is_no_duration_is_refused(duration):
    with pytest.raises(ConfigError, match="duration"):
        Backoff.fixed(duration)


def test_exponential_backoff_doubles_up_to_its_cap():
    backoff = Backoff.exponential("1s", cap="5s", jitter=0)
    assert [backoff(attempt) for attempt in (1, 2, 3, 4, 10_000)] == [1, 2, 4, 5, 5]


def test_jitter_only_shortens_a_wait():
    waits = {Backoff.exponential(8, jitter=0.5)(1) for _ in range(50)}
    assert len(waits) > 1
    assert all(4 <= wait <= 8 for wait in waits)


@pytest.mark.parametrize(
    "options",
    [
        {"max_attempts": 0},
        {"timeout": 0},
        {"concurrency": "2"},
        {"rate": "fast"},
        {"no_retry_on": [int]},
        {"overlap": "never"},
    ],
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        job(**options)


def test_a_queues_options_are_checked():
    with pytest.raises(ConfigError, match="concurrency"):
        Queue("mail", concurrency=0)
    with pytest.raises(ConfigError, match="priority should be a whole number"):
        Queue("mail", priority="high")
