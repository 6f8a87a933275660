from handloom import Backoff, Injected, JobDetails, Queue, Retry, job

seen: list[object] = []


@job
async def plain(value: str) -> None:
    seen.append(value)


@job(expires="5m", backoff=Backoff.fixed("1h"))
class SendCode:
    def __init__(self, details: JobDetails) -> None:
        self.attempt = details.attempt

    def handle(self, request: str) -> None:
        seen.append(request)
        if request == "flaky" and self.attempt == 1:
            raise Retry


@job(ordered=True, backoff=Backoff.fixed("1m"))
def deliver(value: str, details: Injected[JobDetails]) -> None:
    seen.append(value)
    if value == "flaky" and details.attempt == 1:
        raise Retry


@job(group_rate="2/m")
async def paced(value: str) -> None:
    seen.append(value)


@job(group_concurrency=1, concurrency=1, rate="1/h", queue=Queue("narrow", concurrency=1))
async def limited(value: str) -> None: ...
