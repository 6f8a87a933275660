import os
from typing import Final

from handloom import Backoff, Cron, Queue, handler, job

TIMEOUT = "two minutes"
NAME: Final = "options.by-constant"
MAIL = Queue("mail", concurrency=2)
CLOGGED = Queue("clogged", concurrency=0)


class Work:
    def handle(self) -> None: ...


class Names:
    NIGHTLY = "options.nightly"


# expect[cron]: 61 * * * *
@job(cron="61 * * * *")
class BadCron(Work): ...


# expect[cron]: never fire
@job(cron="0 0 30 2 *")
class NeverFires(Work): ...


# expect[cron]: expected 6 fields
@job(cron=Cron.quartz("0 12 * * ?"))
class BadCronObject(Work): ...


# expect[timezone]: Europe/Olso
@job(cron="@daily", tz="Europe/Olso")
class BadZone(Work): ...


# expect[duration]: 'two minutes' is not a duration
@job(timeout=TIMEOUT)
class BadTimeout(Work): ...


# expect[duration]: 'soon' is not a duration
@job(expires="soon")
class BadExpiry(Work): ...


# expect[policy]: '5 a second' is not a rate
@job(group_rate="5 a second", ordered=True)
class BadGroupRate(Work): ...


# expect[policy]: group_concurrency should be a whole number from 1
@job(group_concurrency=0)
class BadGroupConcurrency(Work): ...


# expect[duration]: between zero
@job(timeout=-1)
class NegativeTimeout(Work): ...


# expect[duration]: '5 parsecs'
@job(
    max_attempts=2,
    backoff=Backoff.exponential("1s", cap="5 parsecs"),
)
class BadBackoff(Work): ...


# expect[policy]: max_attempts should be a whole number from 1
@job(max_attempts=0)
class NoAttempts(Work): ...


# expect[policy]: is not a rate
@job(rate="fast")
class BadRate(Work): ...


# expect[policy]: concurrency
@job(queue=CLOGGED)
class BadQueue(Work): ...


# expect[policy]: did you mean 'max_attempts'
@job(max_atempts=2)
class MisspeltOption(Work): ...


# expect[name]: 'send mail'
@job(name="send mail")
class SpaceInName(Work): ...


# expect[name]: '' cannot name
@handler(name="")
class EmptyName(Work): ...


# expect[name]: '2fa'
@job(name="2fa")
class DigitFirst(Work): ...


@handler(name="options.one")
# expect[name]: named both
@job(name="options.other")
class TwoNames(Work): ...


# expect[static]: name= must be readable
@job(name=os.environ["NAME"])
class ComputedName(Work): ...


@job(queue=f"{NAME}-queue", priority=-1, retry_on=(OSError,))
class SoundWithComputedQueue(Work): ...


# expect[name]: cannot name a queue
@job(queue=5)
class NumberedQueue(Work): ...


# expect[policy]: priority should be a whole number
@job(priority="high")
class WordedPriority(Work): ...


# expect[policy]: retry_on should list exception classes
@job(retry_on="OSError")
class RetriesOnText(Work): ...


# expect[policy]: @job has no option schedule
@job(schedule="@hourly")
class Scheduled(Work): ...


# expect[declaration]: @handler has no option queue
@handler(queue="mail")
class QueuedHandler(Work): ...


@job(max_attempts=2)
# expect[declaration]: @job twice
@job(timeout="1m")
class Twice(Work): ...


# expect[cron-input]: fires with no input
@job(cron="@hourly")
class CronWithInput:
    def handle(self, request: int) -> None: ...


@job(cron="@hourly")  # type: ignore[handloom-cron-input]
class CronWithConfiguredInput:
    def handle(self, request: int) -> None: ...


@job(name=NAME, queue=MAIL, tags=["mail", NAME], max_attempts=int(os.environ["ATTEMPTS"]))
class SoundWithExpressions(Work): ...


@handler
@job(name=Names.NIGHTLY, cron="0 3 * * *", tz="Europe/Oslo", timeout=90, rate="5/30s")
class SoundWithLiterals(Work): ...


@job(name="import", cron=None, aliases=["tasks:import"])
class SoundWithKeywordName(Work): ...
